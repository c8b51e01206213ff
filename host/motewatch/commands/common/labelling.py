"""Each job of `motewatch label`, with its outcome as JSON values and as text."""

from pathlib import Path
from typing import Any, NamedTuple

import typer

from motewatch.errors import UserError
from motewatch.files import check_outputs
from motewatch.labelling.queue import ranked, waiting
from motewatch.labelling.sheets import read_sheet, write_sheet
from motewatch.labelling.time_span import parse_span
from motewatch.records.classes import label_key
from motewatch.site import Site, labels
from motewatch.site.records import Span
from motewatch.terminal import printable, table_text, time_text


class Outcome(NamedTuple):
    data: Any
    text: str


def span_of(nodes: list[int], head: int | None, since: str | None, until: str | None) -> Span:

    return Span(tuple(nodes), head, *parse_span(since, until))


def list_records(site: Site, limit: int, span: Span, labelled_too: bool) -> Outcome:
    records, summary = waiting(site, limit, span, labelled_too), labels.summary(site)
    classes = ", ".join(f"{count:,} {name}" for name, count in summary["by_class"].items())
    total = printable(f"Labels so far: {classes or 'none'}.")
    if not records:
        return Outcome(records, f"No record waits for a label. {total}")
    rows = [
        [r["id"], time_text(r["time"]), r["head"], *_shown(r), r["reason"], r["label"] or ""] for r in records
    ]
    titles = ["Record", "Time", "Head", "Node", "Guess", "Margin", "Reason", "Label" if labelled_too else ""]
    hint = "`motewatch label -i` shows the values of each, and asks for its class."
    return Outcome(records, f"{table_text(titles, rows)}\n\n{total}\n{hint}")


def _shown(record: dict[str, Any]) -> list[str]:
    margin = "-" if record["margin"] is None else f"{record['margin'] / 256:.2f}"
    return ["-" if record["node"] is None else str(record["node"]), record["verdict"] or "-", margin]


def give(site: Site, name: str, records: list[int] | None, span: Span) -> Outcome:
    if records:
        return _labelled(labels.label_records(site, dict.fromkeys(records, name)))
    return _labelled(labels.label_span(site, name, span), f" of {span}")


def _labelled(result: dict[str, Any], which: str = "") -> Outcome:
    text = f"Labelled {result['labelled']:,} record{'s' * (result['labelled'] != 1)}{which}"
    text += f", as batch {result['batch']}." if result["batch"] else "."
    text += f" {result['kept']:,} had a label already, and keep it." if result["kept"] else ""
    return Outcome(result, "\n".join([text, *result["notes"]]))


def export(site: Site, path: Path, limit: int, span: Span, labelled_too: bool) -> Outcome:

    check_outputs([path], site.folder.glob("*"))
    if path.is_file() and path.stat().st_size:
        raise UserError(f"{path} exists, and may hold labels that are not imported yet. Choose another name.")
    if not (records := ranked(site, limit, span, labelled_too)):
        raise UserError("No record waits for a label, so there is nothing to export.")
    write_sheet(site, records, path)
    text = (
        f"Wrote {len(records):,} records. Fill in `label`, then run `motewatch label --import` on the file."
    )
    return Outcome({"records": len(records)}, text)


def take_sheet(site: Site, path: Path) -> Outcome:
    return _labelled(read_sheet(site, path))


def list_batches(site: Site, limit: int) -> Outcome:
    batches = labels.batches(site, limit)
    rows = [
        [
            batch["id"],
            time_text(batch["time"]),
            ", ".join(f"{count:,} {name}" for name, count in batch["classes"].items()),
            f"{batch['contradicts']:,}",
            batch["description"] + (" (undone)" if batch["undone"] else ""),
        ]
        for batch in batches
    ]
    titles = ["Batch", "Time", "Labels", "Unlike the guess", "What"]
    return Outcome(batches, table_text(titles, rows) if rows else "Nothing is labelled yet.")


def undo(site: Site, which: str) -> Outcome:
    which = which.strip().lower()
    if which != "last" and not (which.isdecimal() and len(which) < 18):
        raise UserError("--undo takes a batch's number, or `last`. `motewatch label --batches` lists them.")
    batch = labels.undo(site, None if which == "last" else int(which))
    text = f"Undid batch {batch['id']}: {batch['labels']:,} labels, {batch['description']}."
    return Outcome(batch, printable(text))


def ask(site: Site, limit: int, span: Span) -> Outcome:
    """Each answer is stored at once. An empty one skips, so no guess becomes a label unasked."""
    records = waiting(site, limit, span)
    typer.echo("Type a class, or enough of its start. Enter skips, u undoes the last and q stops.", err=True)
    answered: list[tuple[int, int]] = []  # a place in `records`, and its batch
    place = 0
    while place < len(records) and (answer := _question(site, records[place])).lower() != "q":
        try:
            if answer.lower() == "u":
                if answered:
                    place, batch = answered.pop()
                    labels.undo(site, batch)
                continue
            if answer:
                name = _completed(answer, labels.summary(site)["classes"])
                if batch := labels.label_records(site, {records[place]["id"]: name})["batch"]:
                    answered.append((place, batch))
            place += 1
        except UserError as error:
            typer.echo(printable(str(error)), err=True)
    count = len(answered)
    return Outcome({"labelled": count}, f"Labelled {count:,} record{'s' * (count != 1)}.")


def _question(site: Site, record: dict[str, Any]) -> str:
    node, guess, margin = _shown(record)
    values = "  ".join(f"{name}={'' if value is None else value}" for name, value in record["values"].items())
    about = (
        f"Record {record['id']}, node {node}, {time_text(record['time'])}. Guess: {guess}, margin {margin}."
    )
    typer.echo(f"\n{printable(about)}\n{printable(values)}", err=True)
    try:
        classes = printable(", ".join(labels.known_classes(site)) or "Class")
        return typer.prompt(classes, "", show_default=False, err=True).strip()
    except typer.Abort:
        return "q"


def _completed(answer: str, classes: list[str]) -> str:
    key = label_key(answer)
    matches = [name for name in classes if label_key(name).startswith(key)]
    if key in map(label_key, matches):
        return answer
    if len(matches) > 1:
        raise UserError(f"That could be {' or '.join(matches)}. Type more of it.")
    if not matches and not typer.confirm(f"Is {printable(answer)} a new class?", err=True):
        raise UserError("Nothing was labelled.")
    return matches[0] if matches else answer
