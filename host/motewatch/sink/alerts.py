"""Folding what heads say of a node into one alert for each spell of trouble."""

import json
import sqlite3
from collections import Counter
from typing import NamedTuple

FOLD_SECONDS = 3600  # trouble that comes back within this time is the same spell
_JITTER = 60  # seconds by which the sink's idea of a head's time may move between two parcels


class Origin(NamedTuple):
    """Where and when a parcel was made."""

    head: int
    model: int
    time: float
    time_is_exact: bool
    mark: int  # orders the head's parcels, across lanes
    offset: float  # turns the head's age into a time


def raise_alert(db: sqlite3.Connection, origin: Origin, node: int, source: str, kind: str) -> int | None:
    """Return the alert's id if it is a new one."""
    latest = db.execute(
        "SELECT id, last_seen FROM alerts WHERE node = ? AND head = ? AND source = ? ORDER BY id DESC LIMIT 1",
        (node, origin.head, source),
    ).fetchone()
    if latest and origin.time - latest["last_seen"] <= FOLD_SECONDS:
        db.execute(
            "UPDATE alerts SET raised = raised + 1, ended = NULL, last_seen = max(last_seen, ?), mark = ?"
            " WHERE id = ?",
            (origin.time, origin.mark, latest["id"]),
        )
        return None
    if latest:
        db.execute("UPDATE alerts SET ended = coalesce(ended, last_seen) WHERE id = ?", (latest["id"],))
    return db.execute(
        "INSERT INTO alerts (head, node, source, kind, model, began, time_is_exact, last_seen, mark)"
        " VALUES (:head, :node, :source, :kind, :model, :time, :time_is_exact, :time, :mark)",
        {**origin._asdict(), "node": node, "source": source, "kind": kind},
    ).lastrowid


def confirm(db: sqlite3.Connection, origin: Origin, node: int, source: str, kind: str, verdicts: int) -> None:
    """A window says that the trouble lasts. After an outage, later alerts are here before this window."""
    spell = db.execute(
        "SELECT id, verdicts FROM alerts WHERE node = ? AND head = ? AND source = ? AND began <= ?"
        " ORDER BY id DESC LIMIT 1",
        (node, origin.head, source, origin.time + _JITTER),
    ).fetchone()
    if not spell:
        # Its own parcel was lost from a full queue.
        if opened := raise_alert(db, origin, node, source, kind):
            db.execute("UPDATE alerts SET confirmed = 1 WHERE id = ?", (opened,))
        return
    counts = Counter(json.loads(spell["verdicts"])) + Counter({kind: verdicts})
    db.execute(
        "UPDATE alerts SET last_seen = max(last_seen, :time), ended = max(ended, :time), confirmed = 1,"
        " verdicts = :verdicts, kind = :kind WHERE id = :id",
        {
            "time": origin.time,
            "verdicts": json.dumps(counts),
            "kind": counts.most_common(1)[0][0] if counts else kind,
            "id": spell["id"],
        },
    )


def close_window(db: sqlite3.Connection, origin: Origin) -> None:
    """End the head's alerts that were raised before this window closed, and that it did not confirm."""
    db.execute(
        "UPDATE alerts SET ended = iif(confirmed OR mark > :mark, NULL, max(:time, last_seen)), confirmed = 0"
        " WHERE head = :head AND ended IS NULL",
        origin._asdict(),
    )
