"""`motewatch demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


@app.command()
def demo(
    data: Annotated[list[Path] | None, Option(help="A labelled table, in place of a simulation.")] = None,
    label: Annotated[str | None, Option(help="Its column of classes, unless it has a usual name.")] = None,
    attack: Annotated[str | None, Option(help="The attack that the first model never sees.")] = None,
    board: Annotated[str, Option(help="qemu-m0, qemu-m3, qemu-m4 or qemu-rv32.")] = "qemu-m0",
    console: Annotated[bool, Option("--console", help="Leave the console running afterwards.")] = False,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="[default: a free local port]")] = None,
) -> None:
    """Show the whole loop on an emulated board: train, flash, stream, label, retrain and update."""
    from motewatch.addresses import parse_address
    from motewatch.demo import Demo, simulated_script, table_script
    from motewatch.tables import read_table
    from motewatch.terminal import printable

    address = parse_address(listen or "0", 8750) if console or listen else None
    script = table_script(read_table(data), label, attack) if data else simulated_script(attack)
    typer.echo(
        f"The records come from {printable(data[0].name) if data else 'a simulated LEACH network'}. "
        "The demo works in a temporary site."
    )
    Demo(script, board, typer.echo).run(address)
