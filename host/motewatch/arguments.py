"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_SITE = Path("motewatch-site")

SiteFolder = Annotated[Path, typer.Option("--site", envvar="MOTEWATCH_SITE", help="The site's folder.")]
OnePort = Annotated[str | None, typer.Option("--port", help="The board's serial port. [default: search]")]


def say(text: str) -> None:
    """Progress goes to standard error."""
    typer.echo(text, err=True)
