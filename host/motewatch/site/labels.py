"""Labels. Each act of labelling is a batch, which can be undone."""

import difflib
import json
import sqlite3
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from motewatch.errors import UserError
from motewatch.records.classes import MAX_CLASSES, NAME_BYTES, label_key
from motewatch.site import Site, catalog
from motewatch.site.drills import Drill
from motewatch.site.records import Span


class Labelled(NamedTuple):
    record: int
    layout: int
    packed: bytes
    label: str
    batch: int
    side: int  # 1 if it is held out, 0 if it is trained on, and -1 until that is settled


def known_classes(site: Site) -> list[str]:
    """The classes of the site's models and labels, each in its first spelling."""
    # A rule set's last class, "unknown", is a verdict that no row has.
    models = catalog.versions(site)[::-1]
    names = [name for model in models for name in model.training.get("class_rows", model.classes)]
    names += site.column("SELECT DISTINCT label FROM labels")
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(label_key(name), name)
    return list(spellings.values())


def summary(site: Site) -> dict[str, Any]:
    by_class = dict(
        site.db.execute("SELECT label, count(*) FROM labels GROUP BY label ORDER BY 2 DESC").fetchall()
    )
    return {
        "labelled": sum(by_class.values()),
        "untrained": untrained(site),
        "by_class": by_class,
        "classes": known_classes(site) or ["Normal"],
        "normal": next((model.normal for model in catalog.versions(site)), "Normal"),
    }


def untrained(site: Site) -> int:
    """How many labels have come since the last retraining read them."""
    query = "SELECT count(*) FROM labels WHERE time > (SELECT coalesce(max(time), 0) FROM retrainings)"
    return site.value(query)


def last_labelled(site: Site) -> float | None:
    return site.value("SELECT max(time) FROM labels")


def undone_batches(site: Site) -> list[int]:
    return site.column("SELECT id FROM batches WHERE undone")


def labelled(site: Site) -> list[Labelled]:
    return site.rows(
        Labelled,
        "SELECT id AS record, layout, packed, label, coalesce(batch, 0) AS batch, coalesce(held_out, -1) AS side"
        " FROM labels JOIN records ON id = labels.record LEFT JOIN splits ON id = splits.record"
        " ORDER BY labels.record",
    )


def keep_sides(site: Site, sides: Mapping[int, int]) -> None:
    with site.transaction() as db:
        db.executemany("INSERT INTO splits SELECT id, ?2 FROM records WHERE id = ?1", sides.items())


def note_retraining(site: Site, began: float) -> int:
    """Return its serial number."""
    return site.value("INSERT INTO retrainings (time) VALUES (?) RETURNING id", (began,))


def label_records(site: Site, wanted: Mapping[int, str], description: str = "one by one") -> dict[str, Any]:
    """Label records by their numbers, in place of any label that they have."""
    with site.transaction() as db:
        found = db.execute(
            "SELECT records.id, label FROM json_each(?) JOIN records ON records.id = value"
            " LEFT JOIN labels ON record = records.id",
            (json.dumps(list(wanted)),),
        )
        present = dict(found.fetchall())
        if missing := [record for record in wanted if record not in present]:
            raise UserError(
                f"The site has no record {missing[0]}, so nothing was labelled. `motewatch label` lists them."
            )
        spellings, notes = _spell(site, wanted.values())
        changes = {record: spellings[name] for record, name in wanted.items()}
        changes = {record: name for record, name in changes.items() if name != present[record]}
        return _add_batch(db, changes, description) | {"kept": len(wanted) - len(changes), "notes": notes}


def label_span(site: Site, name: str, span: Span) -> dict[str, Any]:
    """Label the records of a span. Only one that names its nodes replaces labels, and never a drill's."""
    condition, parameters = span.condition()
    with site.transaction() as db:
        spellings, notes = _spell(site, [name])
        rows = db.execute(
            f"SELECT id, label, source FROM records LEFT JOIN labels ON record = id WHERE {condition}",
            parameters,
        ).fetchall()
        if not rows:
            raise UserError(f"No record has come up for {span}. `motewatch label` lists those that have.")
        changes = {
            record: spellings[name]
            for record, label, source in rows
            if label is None or (span.nodes and source != "drill" and label != spellings[name])
        }
        return _add_batch(db, changes, str(span)) | {"kept": len(rows) - len(changes), "notes": notes}


def label_drilled(site: Site, record: int, drill: Drill) -> None:
    """All the records of one drill are one batch. Call inside a transaction."""
    db = site.db
    db.execute(
        "INSERT OR IGNORE INTO batches (time, source, description, drill) VALUES (?, 'drill', ?, ?)",
        (time.time(), f"drill of node {drill.node}", drill.id),
    )
    batch, undone = db.execute("SELECT id, undone FROM batches WHERE drill = ?", (drill.id,)).fetchone()
    if not undone:
        known = {label_key(name): name for name in known_classes(site)}
        _write(db, batch, {record: known.get(label_key(drill.attack), drill.attack)}, "drill")


def batches(site: Site, limit: int = 50, only: int | None = None) -> list[dict[str, Any]]:
    """Newest first. `contradicts` counts the labels that differ from the verdict of the head."""
    found = []
    query = "SELECT id, time, source, description, undone FROM batches WHERE id = coalesce(?, id)"
    for batch in site.db.execute(f"{query} ORDER BY id DESC LIMIT ?", (only, limit)).fetchall():
        counts = site.db.execute(
            "SELECT label, count(*), count(nullif(verdict, label)) FROM labellings"
            " JOIN records ON id = record WHERE batch = ? GROUP BY label ORDER BY 2 DESC",
            (batch["id"],),
        ).fetchall()
        classes, contradicts = {row[0]: row[1] for row in counts}, sum(row[2] for row in counts)
        found.append(
            {**batch, "labels": sum(classes.values()), "classes": classes, "contradicts": contradicts}
        )
    return found


def undo(site: Site, batch: int | None = None) -> dict[str, Any]:
    """Give a batch's records the labels that they would have without it. By default, the operator's last."""
    with site.transaction() as db:
        if batch is None:
            latest = "SELECT max(id) FROM batches WHERE undone IS NULL AND source = 'operator'"
            if not (batch := site.value(latest)):
                raise UserError("There is no batch of labels to undo.")
        marking = "UPDATE batches SET undone = ? WHERE id = ? AND undone IS NULL"
        if not db.execute(marking, (time.time(), batch)).rowcount:
            raise UserError(f"No batch {batch} is in force. `motewatch label --batches` lists them.")
        db.execute("DELETE FROM labels WHERE batch = ?", (batch,))
        db.execute(
            "INSERT OR IGNORE INTO labels SELECT record, label, source, ?, max(batch)"
            " FROM labellings JOIN batches ON id = batch WHERE undone IS NULL"
            " AND record IN (SELECT record FROM labellings WHERE batch = ?) GROUP BY record",
            (time.time(), batch),
        )
        return batches(site, 1, batch)[0]


def _spell(site: Site, names: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """The class of each name, and a note on each class that is new."""
    known = {label_key(name): name for name in known_classes(site)}
    spellings, notes = {}, []
    for typed in dict.fromkeys(names):
        name, key = " ".join(typed.split()), label_key(typed)
        if key not in known:
            if not key or not name.isprintable() or len(name.encode()) > NAME_BYTES:
                raise UserError(
                    f"{name[:60]!r} cannot be a class. Give a name of at most {NAME_BYTES} bytes."
                )
            if len(known) >= MAX_CLASSES:
                raise UserError(f"A site has at most {MAX_CLASSES} classes, so nothing was labelled.")
            near = difflib.get_close_matches(key, known, 1, 0.75)
            hint = f" If you meant {known[near[0]]}, run `motewatch label --undo last`." if near else ""
            notes.append(f"{name} is a new class.{hint}")
            known[key] = name
        spellings[typed] = known[key]
    return spellings, notes


def _add_batch(db: sqlite3.Connection, changes: Mapping[int, str], description: str) -> dict[str, Any]:
    if not changes:
        return {"batch": None, "labelled": 0}
    adding = "INSERT INTO batches (time, source, description) VALUES (?, 'operator', ?) RETURNING id"
    batch = db.execute(adding, (time.time(), description)).fetchone()[0]
    _write(db, batch, changes, "operator")
    return {"batch": batch, "labelled": len(changes)}


def _write(db: sqlite3.Connection, batch: int, changes: Mapping[Any, str], source: str) -> None:
    now = time.time()
    db.executemany(
        "INSERT INTO labellings VALUES (?, ?, ?)", [(batch, *change) for change in changes.items()]
    )
    db.executemany(
        "INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?, ?)",
        [(*change, source, now, batch) for change in changes.items()],
    )
