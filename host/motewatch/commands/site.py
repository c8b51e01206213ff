"""Reading a site, with or without its sink."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from motewatch.commands.common.arguments import (
    DEFAULT_SITE,
    STDOUT,
    AsJson,
    Output,
    SiteFolder,
    show,
)
from motewatch.files import check_outputs
from motewatch.site import Site

app = typer.Typer()


@app.command()
def status(
    site: SiteFolder = DEFAULT_SITE,
    as_json: AsJson = False,
) -> None:
    """Show the situation: attacks, silent nodes and the health of each head."""
    from motewatch.commands.common.status_text import situation_text
    from motewatch.site.situation import situation

    found = situation(Site(site, to_read=True))
    show(found, as_json, situation_text)


@app.command()
def backup(
    folder: Annotated[Path, Argument(help="A new folder, which becomes a whole site.")],
    site: SiteFolder = DEFAULT_SITE,
) -> None:
    """Copy the site, key included. The sink may keep running."""
    from motewatch.site.backup import back_up

    back_up(Site(site, to_read=True), folder)
    typer.echo(f"Copied {site} to {folder}. It holds the master key, so keep it private.")


@app.command()
def dump(
    table: Annotated[str, Argument(help="Such as alerts, records, readings or timeline.")],
    output: Output = STDOUT,
    site: SiteFolder = DEFAULT_SITE,
) -> None:
    """Write one of the site's tables as CSV or Parquet. The sink may keep running."""
    from motewatch.feeds.dump import dump_table

    opened = Site(site, to_read=True)
    check_outputs([output], [path for path in site.iterdir() if path.suffix not in (".csv", ".parquet")])
    dump_table(opened, table, output)
