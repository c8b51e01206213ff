import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import (
    DEFAULT_SITE,
    AsJson,
    SiteFolder,
)
from motewatch.errors import UserError
from motewatch.site import Site
from motewatch.site.records import Span

app = typer.Typer()

_MOST = 2**62


@app.command()
def label(
    name: Annotated[
        str | None, Argument(metavar="[CLASS]", help="The class to give. Without one, records are listed.")
    ] = None,
    site: SiteFolder = DEFAULT_SITE,
    record: Annotated[
        list[int] | None, Option(min=1, max=_MOST, help="A record's number. Repeatable.")
    ] = None,
    node: Annotated[list[int] | None, Option(min=0, max=_MOST, help="Only this node. Repeatable.")] = None,
    head: Annotated[int | None, Option(min=0, max=_MOST, help="Only what this head sent up.")] = None,
    since: Annotated[
        str | None, Option("--from", "--since", metavar="TIME", help="14:00, 2h ago, 2024-01-31 14:00")
    ] = None,
    until: Annotated[str | None, Option("--until", "--to", metavar="TIME", help="[default: now]")] = None,
    everything: Annotated[
        bool, Option("--all", help="With a class: every unlabelled record. Else: list labelled ones too.")
    ] = False,
    limit: Annotated[int | None, Option(min=1, max=_MOST, help="[default: 20, or all for --export]")] = None,
    interactive: Annotated[
        bool, Option("--interactive", "-i", help="Ask about each record in turn.")
    ] = False,
    export: Annotated[Path | None, Option("--export", "-o", help="Write the records to a table.")] = None,
    sheet: Annotated[Path | None, Option("--import", help="Read that table back, with its labels.")] = None,
    batches: Annotated[bool, Option("--batches", help="List the batches of labels.")] = False,
    undo: Annotated[str | None, Option(metavar="BATCH", help="Undo a batch: its number, or last.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the records that heads sent up, most informative first, and label them."""
    from motewatch.commands.common import labelling

    if sum(job not in (None, False) for job in (name, interactive, export, sheet, batches, undo)) > 1:
        raise UserError("Give only one of a class, --interactive, --export, --import, --batches and --undo.")
    opened, span = Site(site), labelling.span_of(node or [], head, since, until)
    is_narrowed = span != Span()
    if record and (name is None or is_narrowed):
        raise UserError("--record takes a class and no span, as in `motewatch label Normal --record 12`.")
    if is_narrowed and (sheet or batches or undo is not None):
        raise UserError("--node, --head, --from and --until do not go with --import, --batches or --undo.")
    if name is not None and (limit or not (record or is_narrowed or everything)):
        raise UserError("Say which records to label: --record, --node, --from and --until, or --all.")
    if name is not None:
        result = labelling.give(opened, name, record, span)
    elif sheet:
        result = labelling.take_sheet(opened, sheet)
    elif undo is not None:
        result = labelling.undo(opened, undo)
    elif batches:
        result = labelling.list_batches(opened, limit or 50)
    elif export:
        result = labelling.export(opened, export, limit or _MOST, span, everything)
    elif interactive:
        result = labelling.ask(opened, limit or 200, span)
    else:
        result = labelling.list_records(opened, limit or 20, span, everything)
    typer.echo(json.dumps(result.data, indent=2) if as_json else result.text, err=export is not None)
