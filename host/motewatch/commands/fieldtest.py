from pathlib import Path
from typing import Annotated

import typer

from motewatch.arguments import say

app = typer.Typer()


@app.command("field-test")
def field_test(
    model: Annotated[Path | None, typer.Argument(help="[default: trained on other simulated runs]")] = None,
    nodes: Annotated[int, typer.Option(min=20, max=2000)] = 100,
    heads: Annotated[int, typer.Option(min=1, max=16)] = 3,
    rounds: Annotated[int, typer.Option(min=15, max=100_000)] = 40,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    board: str = "qemu-m0",
    heap: Annotated[int, typer.Option(help="In KB.")] = 48,
    site: Annotated[Path | None, typer.Option(help="A new folder, to keep the site in.")] = None,
) -> None:
    """Run a simulated network through emulated heads and a sink, and show whom they catch."""
    import tempfile

    from motewatch.errors import UserError
    from motewatch.fieldtest.report import outcome_text
    from motewatch.fieldtest.run import run_field_test
    from motewatch.fieldtest.scenario import make_scenario, training_rows
    from motewatch.models import load_model
    from motewatch.site import Site
    from motewatch.situation import situation
    from motewatch.situation_text import situation_text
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
