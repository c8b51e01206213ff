from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from motewatch.commands.common.arguments import (
    DEFAULT_SITE,
    AsJson,
    Label,
    Normal,
    SiteFolder,
    show,
)
from motewatch.site import Site, catalog

app = typer.Typer()

NOT_PROMOTED = 3


@app.command()
def retrain(
    site: SiteFolder = DEFAULT_SITE,
    data: Annotated[
        list[Path] | None, Option(help="The deployed model's training table. The site keeps a copy.")
    ] = None,
    test: Annotated[
        list[Path] | None, Option(help="Labelled rows that the deployed model never saw.")
    ] = None,
    label: Label = None,
    labels_only: Annotated[bool, Option("--labels-only", help="Leave the original data out.")] = False,
    model: Annotated[str | None, Option(help="As for `train`. [default: the deployed kind]")] = None,
    seed: int | None = None,
    effort: Annotated[float | None, Option(help="Multiplies the length of training.")] = None,
    normal: Normal = None,
    check: Annotated[
        bool, Option("--check", help=f"Exit with {NOT_PROMOTED} if it is not promoted.")
    ] = False,
    listing: Annotated[bool, Option("--list", help="List the versions, and train nothing.")] = False,
    number: Annotated[
        int | None, Option("--show", min=1, max=65535, help="Show this version's comparison.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train on the original data and the site's labels. Promote the result if no class is worse."""
    from motewatch.retraining import report

    opened = Site(site)
    if listing:
        show([version.to_json() for version in catalog.versions(opened)], as_json, report.listing_text)
        return
    if number:
        version = catalog.get_version(opened, number).to_json()
    else:
        from motewatch.retraining import candidate
        from motewatch.retraining.training_set import Sources
        from motewatch.tables import read_table
        from motewatch.training.report import showing_progress

        sources = Sources(
            read_table(data) if data else None, read_table(test) if test else None, label, labels_only
        )
        with showing_progress("Retraining") as progress:
            version = candidate.retrain(
                opened, sources, candidate.Choices(model, seed, effort, normal), progress
            )
    show(version, as_json, report.version_text)
    if check and not version["promoted"]:
        raise typer.Exit(NOT_PROMOTED)
