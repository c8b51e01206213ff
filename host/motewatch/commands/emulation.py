"""Trying Motewatch without hardware."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.addresses import parse_address
from motewatch.commands.common.arguments import Label, say
from motewatch.errors import UserError
from motewatch.site import Site
from motewatch.terminal import printable

app = typer.Typer()
QEMU_BOARDS = "qemu-m0, qemu-m3, qemu-m4, qemu-rv32 or qemu-xtensa."


@app.command()
def emulate(
    board: Annotated[str, Option(help=f"rp2040 (a whole Pico), {QEMU_BOARDS}")] = "qemu-m0",
    heap: Annotated[int | None, Option(metavar="KB", help="MicroPython's heap. [default: 64]")] = None,
    storage: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the board's flash and identity in this file.")
    ] = None,
    flash: Annotated[
        int | None, Option(metavar="KB", help="A new board's filesystem. [default: 1024]")
    ] = None,
    uarts: Annotated[int, Option(help="Give UARTs 1 to N a port each, printed after the first.")] = 0,
    first_tick: Annotated[
        int, Option(metavar="MS", help="ticks_ms() at reset. -5000 is five seconds before the wrap.")
    ] = 0,
    micropython: Annotated[
        Path | None, Option(metavar="FOLDER", help="Build from this source, and fetch none.")
    ] = None,
) -> None:
    """Run an emulated MicroPython board until stopped. The first line of output is its port."""
    import signal
    from contextlib import suppress

    from motewatch.emulator import Emulator

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        Emulator(
            board, heap, storage, uarts=uarts, flash_kb=flash, first_tick_ms=first_tick, source=micropython
        ) as emulator,
    ):
        typer.echo("\n".join([emulator.port, *emulator.uart_ports]))
        typer.echo(f"{board} {emulator.unique_id.hex()} is running. Ctrl-C stops it.", err=True)
        emulator.wait_for_power_cut()
        raise UserError(f"The emulator stopped. {emulator.power_cut()}")


@app.command()
def demo(
    data: Annotated[list[Path] | None, Option(help="A labelled table, in place of a simulation.")] = None,
    label: Label = None,
    attack: Annotated[str | None, Option(help="The attack that the first model never sees.")] = None,
    board: Annotated[str, Option(help=QEMU_BOARDS)] = "qemu-m0",
    console: Annotated[bool, Option("--console", help="Leave the console running afterwards.")] = False,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="[default: a free local port]")] = None,
) -> None:
    """Show the whole loop on an emulated board: train, flash, stream, label, retrain and update."""
    from motewatch.commands.common.demo import Demo, simulated_script, table_script
    from motewatch.tables import read_table

    address = parse_address(listen or "0", 8750) if console or listen else None
    script = table_script(read_table(data), label, attack) if data else simulated_script(attack)
    typer.echo(
        f"The records come from {printable(data[0].name) if data else 'a simulated LEACH network'}. "
        "The demo works in a temporary site."
    )
    Demo(script, board, typer.echo).run(address)


@app.command("field-test")
def field_test(
    model: Annotated[Path | None, Argument(help="[default: trained on other simulated runs]")] = None,
    nodes: Annotated[int, Option(min=20, max=2000)] = 100,
    heads: Annotated[int, Option(min=1, max=16)] = 3,
    rounds: Annotated[int, Option(min=15, max=100_000)] = 40,
    seed: Annotated[int, Option(min=0)] = 0,
    board: str = "qemu-m0",
    heap: Annotated[int, Option(help="In KB.")] = 48,
    site: Annotated[Path | None, Option(help="A new folder, to keep the site in.")] = None,
) -> None:
    """Run a simulated network through emulated heads and a sink, and show whom they catch."""
    import tempfile

    from motewatch.commands.common.status_text import situation_text
    from motewatch.fieldtest.report import outcome_text
    from motewatch.fieldtest.run import run_field_test
    from motewatch.fieldtest.scenario import make_scenario, training_rows
    from motewatch.models import load_model
    from motewatch.site.situation import situation
    from motewatch.tables import read_table
    from motewatch.training import Options
    from motewatch.training.report import showing_progress
    from motewatch.training.study import train_on_table

    if site and site.exists():
        raise UserError(f"{site} exists already. A field test makes a site of its own: name a new folder.")
    scenario = make_scenario(nodes, heads, rounds, seed)
    if model:
        detector = load_model(model)
    else:
        with showing_progress("Training") as progress:
            detector = train_on_table(
                read_table(training_rows(scenario)), Options(seed=seed), progress=progress
            ).model
    say(f"{nodes} simulated nodes report to {heads} emulated heads for {rounds} rounds.")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        showing_progress("Running") as progress,
    ):
        opened = Site(site or Path(scratch, "site"), create=True)
        outcome = run_field_test(opened, scenario, detector, board, heap, progress)
        typer.echo(f"{situation_text(situation(opened))}\n\n{outcome_text(scenario, outcome)}")
