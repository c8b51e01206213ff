"""`motewatch retrain`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from motewatch.arguments import DEFAULT_SITE, SiteFolder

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
    label: Annotated[str | None, Option(help="Their column of classes, unless it has a usual name.")] = None,
    labels_only: Annotated[bool, Option("--labels-only", help="Leave the original data out.")] = False,
    model: Annotated[str | None, Option(help="As for `train`. [default: the deployed kind]")] = None,
    seed: int | None = None,
    effort: Annotated[float | None, Option(help="Multiplies the length of training.")] = None,
    normal: Annotated[str | None, Option(help="The class that is no attack.")] = None,
    check: Annotated[
        bool, Option("--check", help=f"Exit with {NOT_PROMOTED} if it is not promoted.")
    ] = False,
    listing: Annotated[bool, Option("--list", help="List the versions, and train nothing.")] = False,
    show: Annotated[int | None, Option(min=1, max=65535, help="Show this version's comparison.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Train on the original data and the site's labels. Promote the result if no class is worse."""
    import json

    from motewatch.loop import versions
    from motewatch.site import Site

    opened = Site(site)
    if listing:
        found = versions.listing(opened)
        typer.echo(json.dumps(found, indent=2) if as_json else versions.listing_text(found))
        return
    if show:
        version = versions.describe(opened, show)
    else:
        from motewatch.loop import retraining
        from motewatch.loop.material import Sources
        from motewatch.tables import read_table
        from motewatch.training.report import showing_progress

        sources = Sources(
            read_table(data) if data else None, read_table(test) if test else None, label, labels_only
        )
        with showing_progress("Retraining") as progress:
            version = retraining.retrain(
                opened, sources, retraining.Choices(model, seed, effort, normal), progress
            )
    typer.echo(json.dumps(version, indent=2) if as_json else versions.version_text(version))
    if check and not version["promoted"]:
        raise typer.Exit(NOT_PROMOTED)
