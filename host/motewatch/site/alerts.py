"""Alerts: one for each spell of trouble, into which what heads say of a node is folded."""

import json
import time
from collections import Counter
from typing import Any, Literal, NamedTuple

from motewatch.site import Site
from motewatch.site.database import all_of
from motewatch.site.uploads import Origin

FOLD_SECONDS = 3600  # trouble that comes back within this time is the same spell
_JITTER = 60  # seconds by which the sink's idea of a head's time may move between two parcels


_NAMED = "SELECT alerts.*, name FROM alerts {} LEFT JOIN boards USING (node)"
_STATES = {"all": "TRUE", "open": "ended IS NULL", "unacknowledged": "acknowledged IS NULL"}
State = Literal["all", "open", "unacknowledged"]


class Alert(NamedTuple):
    """A row of `alerts`, and its node's name."""

    id: int
    head: int
    node: int
    name: str | None
    source: str
    kind: str
    model: int
    began: float
    time_is_exact: bool
    last_seen: float
    ended: float | None
    raised: int
    verdicts: dict[str, int]
    record: int | None
    acknowledged: float | None

    @property
    def is_attack(self) -> bool:
        return self.source in ("model", "witness")


def _alert(mark: int, confirmed: int, verdicts: str, time_is_exact: int, **fields: Any) -> Alert:
    return Alert(verdicts=json.loads(verdicts), time_is_exact=bool(time_is_exact), **fields)


def find(
    site: Site,
    state: State = "all",
    *,
    node: int | None = None,
    head: int | None = None,
    after: int | None = None,
    before: int | None = None,
    limit: int = -1,
) -> list[Alert]:
    """Newest first. With `after`, oldest first, so that a reader can follow on from the last id it saw."""
    condition, values = all_of(
        {"alerts.node = ?": node, "alerts.head = ?": head, "id > ?": after, "id < ?": before}
    )
    table = _NAMED.format("INDEXED BY open_alerts" if state == "open" else "")
    order = "DESC" if after is None else "ASC"
    query = f"{table} WHERE {_STATES[state]} AND {condition} ORDER BY id {order} LIMIT ?"
    return site.rows(_alert, query, [*values, limit])


def get(site: Site, number: int) -> Alert | None:
    return next(iter(find(site, after=number - 1, before=number + 1)), None)


def acknowledge(site: Site, ids: list[int], is_seen: bool) -> int:
    """Return how many changed."""
    return site.db.execute(
        "UPDATE alerts SET acknowledged = ?1"
        " WHERE id IN (SELECT value FROM json_each(?2)) AND (acknowledged IS NULL) != (?1 IS NULL)",
        (time.time() if is_seen else None, json.dumps(ids)),
    ).rowcount


def change_mark(site: Site) -> str:
    """It differs once an alert has opened, ended or been acknowledged."""
    query = (
        "SELECT (SELECT max(id) FROM alerts), sum(id), count(acknowledged) FROM alerts INDEXED BY open_alerts"
    )
    return "-".join(str(number or 0) for number in site.db.execute(f"{query} WHERE ended IS NULL").fetchone())


def last_fed(site: Site, feed: str) -> int:
    return site.value("SELECT alert FROM feeds WHERE name = ?", (feed,)) or 0


def note_fed(site: Site, feed: str, alert: int) -> None:
    site.db.execute("REPLACE INTO feeds VALUES (?, ?)", (feed, alert))


def attach_record(site: Site, alert: int, record: int) -> None:
    site.db.execute("UPDATE alerts SET record = ? WHERE id = ?", (record, alert))


def withdraw(site: Site, alert: int) -> None:
    site.db.execute("UPDATE alerts SET ended = last_seen WHERE id = ?", (alert,))


def raise_alert(site: Site, origin: Origin, node: int, source: str, kind: str) -> int | None:
    """Return the alert's id if it is a new one."""
    latest = site.db.execute(
        "SELECT id, last_seen FROM alerts WHERE node = ? AND head = ? AND source = ? ORDER BY id DESC LIMIT 1",
        (node, origin.head, source),
    ).fetchone()
    if latest and origin.time - latest["last_seen"] <= FOLD_SECONDS:
        site.db.execute(
            "UPDATE alerts SET raised = raised + 1, ended = NULL, last_seen = max(last_seen, ?), mark = ?"
            " WHERE id = ?",
            (origin.time, origin.mark, latest["id"]),
        )
        return None
    if latest:
        site.db.execute("UPDATE alerts SET ended = coalesce(ended, last_seen) WHERE id = ?", (latest["id"],))
    return site.db.execute(
        "INSERT INTO alerts (head, node, source, kind, model, began, time_is_exact, last_seen, mark)"
        " VALUES (:head, :node, :source, :kind, :model, :time, :time_is_exact, :time, :mark)",
        {**origin._asdict(), "node": node, "source": source, "kind": kind},
    ).lastrowid


def confirm(site: Site, origin: Origin, node: int, source: str, kind: str, verdicts: int) -> None:
    """A window says that the trouble lasts. After an outage, later alerts are here before this window."""
    spell = site.db.execute(
        "SELECT id, verdicts FROM alerts WHERE node = ? AND head = ? AND source = ? AND began <= ?"
        " ORDER BY id DESC LIMIT 1",
        (node, origin.head, source, origin.time + _JITTER),
    ).fetchone()
    if not spell:
        # Its own parcel was lost from a full queue.
        if opened := raise_alert(site, origin, node, source, kind):
            site.db.execute("UPDATE alerts SET confirmed = 1 WHERE id = ?", (opened,))
        return
    counts = Counter(json.loads(spell["verdicts"])) + Counter({kind: verdicts})
    site.db.execute(
        "UPDATE alerts SET last_seen = max(last_seen, :time), ended = max(ended, :time), confirmed = 1,"
        " verdicts = :verdicts, kind = :kind WHERE id = :id",
        {
            "time": origin.time,
            "verdicts": json.dumps(counts),
            "kind": counts.most_common(1)[0][0] if counts else kind,
            "id": spell["id"],
        },
    )


def close_window(site: Site, origin: Origin) -> None:
    """End the head's alerts that were raised before this window closed, and that it did not confirm."""
    site.db.execute(
        "UPDATE alerts SET ended = iif(confirmed OR mark > :mark, NULL, max(:time, last_seen)), confirmed = 0"
        " WHERE head = :head AND ended IS NULL",
        origin._asdict(),
    )
