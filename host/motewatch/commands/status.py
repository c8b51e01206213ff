from pathlib import Path
from typing import Annotated

import typer

from motewatch.arguments import DEFAULT_SITE, SiteFolder

app = typer.Typer()


@app.command()
def status(
    site: SiteFolder = DEFAULT_SITE,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the situation: attacks, silent nodes and the health of each head."""
    import json

    from motewatch.site import Site
    from motewatch.situation import situation
    from motewatch.situation_text import situation_text

    found = situation(Site(site))
    typer.echo(json.dumps(found, indent=2) if as_json else situation_text(found))


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder, which becomes a whole site.")],
    site: SiteFolder = DEFAULT_SITE,
) -> None:
    """Copy the site, key included. The sink may keep running."""
    from motewatch.site import Site
    from motewatch.site.backup import back_up

    back_up(Site(site), folder)
    typer.echo(f"Copied {site} to {folder}. It holds the master key, so keep it private.")
