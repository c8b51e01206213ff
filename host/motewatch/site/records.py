"""The records that heads sent up."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mote.text import text_code
from motewatch.site import Site, catalog
from motewatch.site.database import all_of
from motewatch.terminal import time_text

_LABELLED = "SELECT records.*, label FROM records LEFT JOIN labels ON record = id"
_MODELS_FOR_TEXTS = 3


class Record(NamedTuple):
    """A row of `records`, and its label."""

    head: int
    node: int | None
    peer: int | None
    time: float
    model: int
    verdict: str | None
    margin: int | None
    reason: str
    layout: int
    packed: bytes
    id: int = 0
    label: str | None = None


@dataclass(frozen=True)
class Span:
    """Some of the site's records. What is left out does not narrow them."""

    nodes: Sequence[int] = ()
    head: int | None = None
    since: float | None = None
    until: float | None = None

    def condition(self) -> tuple[str, list[Any]]:
        """SQL about `records`, and its parameters."""
        nodes = json.dumps(self.nodes) if self.nodes else None
        tests = {
            "records.node IN (SELECT value FROM json_each(?))": nodes,
            "records.head = ?": self.head,
            "records.time >= ?": self.since,
            "records.time <= ?": self.until,
        }
        return all_of(tests)

    def __str__(self) -> str:
        words = [f"node {', '.join(map(str, self.nodes))}" if self.nodes else "every node"]
        words += [f"of head {self.head}"] if self.head is not None else []
        words += [f"from {time_text(self.since)}"] if self.since is not None else []
        words += [f"until {time_text(self.until)}"] if self.until is not None else []
        return " ".join(words)


def add(site: Site, record: Record) -> int:
    added = site.db.execute(
        "INSERT INTO records (head, node, peer, time, model, verdict, margin, reason, layout, packed)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        record[:-2],
    )
    return added.lastrowid or 0  # RETURNING is slower


def restore(site: Site, record: Record) -> None:
    """Put back, under its old number, one that retention has dropped."""
    site.db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (record.id, *record[:-2]))


def find(site: Site, number: int | None) -> Record | None:
    return site.row(Record, f"{_LABELLED} WHERE id = ?", (number,))


def newest(site: Site, span: Span, limit: int = -1, labelled_too: bool = True) -> list[Record]:
    condition, parameters = span.condition()
    # Each has an index in this order.
    order = "records.time DESC, id DESC" if len(span.nodes) == 1 else "id DESC"
    query = f"{_LABELLED} WHERE {condition} AND (? OR label IS NULL) ORDER BY {order} LIMIT ?"
    return site.rows(Record, query, [*parameters, labelled_too, limit])


def known_texts(site: Site) -> dict[int, str]:
    """Heads send a text as its code, and the models know the texts that they were trained on."""
    if not any(column.is_text for layout in catalog.layouts(site).values() for column in layout):
        return {}
    kept = [version.number for version in catalog.versions(site) if version.file]
    models = [catalog.get_model(site, version) for version in kept[:_MODELS_FOR_TEXTS]]
    return {
        text_code(text): text for model in models for column in model.columns for text in column.categories
    }


def to_json(site: Site, records: Sequence[Record]) -> list[dict[str, Any]]:
    """With `values` by name, in place of `layout` and `packed`."""
    from motewatch.records.values import named_values, unpack_records  # which loads NumPy

    layouts, texts = catalog.layouts(site), known_texts(site)
    found = [{"id": record.id, **record._asdict()} for record in records]
    for record in found:
        columns = layouts[record.pop("layout")]
        record["values"] = named_values(
            columns, unpack_records([record.pop("packed")], len(columns))[0], texts
        )
    return found
