from typing import Annotated

import typer

from motewatch.arguments import DEFAULT_SITE, SiteFolder

app = typer.Typer()


@app.command()
def doctor(
    port: Annotated[str | None, typer.Option(help="Test the board on this port too.")] = None,
    site: SiteFolder = DEFAULT_SITE,
) -> None:
    """Say what this machine lacks, and test a board: known answers, timing, link and radio."""
    from itertools import chain

    from motewatch.doctor import FAIL, check_board, check_machine
    from motewatch.terminal import printable

    has_failed = False
    for state, topic, detail in chain(check_machine(site), check_board(port, site) if port else ()):
        typer.echo(f"{state:<7} {topic:<14} {printable(detail)}")
        has_failed |= state == FAIL
    raise typer.Exit(int(has_failed))
