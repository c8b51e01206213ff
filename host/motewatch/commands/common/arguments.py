"""Options that several commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_SITE, STDOUT = Path("motewatch-site"), Path("-")

SiteFolder = Annotated[Path, typer.Option("--site", envvar="MOTEWATCH_SITE", help="The site's folder.")]
OnePort = Annotated[str | None, typer.Option("--port", help="The board's serial port. [default: search]")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="CSV or Parquet; - is standard output.")]
ModelFile = Annotated[Path, typer.Argument(help="A model file.")]
Tables = Annotated[list[Path], typer.Argument(help="Tables with the model's columns.")]
Label = Annotated[str | None, typer.Option(help="The column of classes, unless it has a usual name.")]
Normal = Annotated[str | None, typer.Option(help="The class that is no attack, unless it has a usual name.")]
DayFirst = Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")]


def show(found: Any, as_json: bool, text: Callable[[Any], str]) -> None:
    """Data goes to standard output."""
    typer.echo(json.dumps(found, indent=2) if as_json else text(found))


def say(text: str) -> None:
    """Progress goes to standard error."""
    typer.echo(text, err=True)
