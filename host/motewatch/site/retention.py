"""Keeping the database bounded. Labels, labelled records and the models' history are never dropped."""

import threading
import time
from typing import NamedTuple

from motewatch.errors import UserError
from motewatch.site import SETTINGS_FILE, Site, dates
from motewatch.site.contents import file_bytes, used_bytes
from motewatch.site.settings import Retention

DAY = 86400
_CHUNK = 2000  # rows a transaction, so that ingestion never waits long
_SHARES = 20  # one of them goes each time that the database is still too large
_FEWEST_ROWS = 500  # that a table keeps, however full the database is


class _Rows(NamedTuple):
    table: str
    time: str = "time"
    unless: str = "FALSE"
    order: str = "rowid"  # roughly the order of time


_DETAIL = (
    _Rows(
        "records",
        unless="EXISTS (SELECT 1 FROM labels WHERE record = records.id)"
        " OR EXISTS (SELECT 1 FROM alerts WHERE record = records.id)",
    ),
    _Rows("readings"),
    _Rows("involvement"),
    _Rows("windows"),
    _Rows("nameless"),
    _Rows("counts", "minute", order="minute"),
)
_HOURLY_READINGS, _UNREAD = _Rows("hourly_readings"), _Rows("unread")
_HISTORY = (
    _Rows(
        "alerts",
        "last_seen",
        unless="ended IS NULL OR id > coalesce((SELECT alert FROM feeds WHERE name = 'eve'), 0)",
    ),
    _Rows("timeline"),
    _Rows("boots"),
)


def trim(site: Site, limits: Retention, stopping: threading.Event | None = None) -> None:
    """Drop what is too old, and then the oldest detail until the rest fits."""
    stopping = stopping or threading.Event()
    # Age counts from the newest report, so that a site which is opened after a year keeps all that it had.
    now = min(site.value("SELECT coalesce(max(heard), 0) FROM heads"), time.time())
    history = _HISTORY + (_HOURLY_READINGS,)
    for tables, days in ((history, limits.history_days), (_DETAIL, limits.detail_days)):
        before = min(now - days * DAY, dates.surely_older(site, days * DAY))
        for rows in tables:
            _drop(site, rows, stopping, before)
    # By the order of storing alone, since no clock has a say in what fits.
    while used_bytes(site) > limits.max_mb * 2**20 and not stopping.is_set():
        if not sum(_drop_oldest(site, rows, stopping) for rows in _DETAIL) and not sum(
            _drop_oldest(site, rows, stopping) for rows in (_HOURLY_READINGS, _UNREAD)
        ):
            raise UserError(
                f"the database is over {limits.max_mb:g} MB with almost no detail left. "
                f"Raise max_mb, or lower history_days, under [retention] in {SETTINGS_FILE}."
            )
    _shrink(site, limits, stopping)


def _drop_oldest(site: Site, rows: _Rows, stopping: threading.Event) -> int:
    """A share of the table. Return how many rows went."""
    table = f"{rows.table} WHERE NOT ({rows.unless})"
    if (count := site.value(f"SELECT count(*) FROM {table}")) <= _FEWEST_ROWS:
        return 0
    query = f"SELECT {rows.order} FROM {table} ORDER BY {rows.order} LIMIT 1 OFFSET ?"
    return _drop(site, rows._replace(time=rows.order), stopping, site.value(query, (count // _SHARES,)))


def _drop(site: Site, rows: _Rows, stopping: threading.Event, before: float) -> int:
    """Walk from the old end until a whole chunk is new enough. Return how many rows went."""
    table, when, unless, order = rows
    next_chunk = (
        f"SELECT min(place), max(place), min(moment) FROM (SELECT {order} AS place, {when} AS moment FROM {table}"
        f" WHERE {order} >= ? AND NOT ({unless}) ORDER BY {order} LIMIT {_CHUNK})"
    )
    deleting = f"DELETE FROM {table} WHERE {order} BETWEEN ? AND ? AND {when} < ? AND NOT ({unless})"
    start, dropped = -1, 0
    while not stopping.is_set():
        first, last, oldest = site.db.execute(next_chunk, (start,)).fetchone()
        if first is None or oldest >= before:
            break
        began, start = time.monotonic(), last + 1
        dropped += site.db.execute(deleting, (first, last, before)).rowcount
        # SQLite's lock is not fair, so leave others their turn.
        stopping.wait(time.monotonic() - began)
    return dropped


def _shrink(site: Site, limits: Retention, stopping: threading.Event) -> None:
    """Free pages are used again, so they go back to the disk only if the file is over its limit."""
    while file_bytes(site) > max(1.1 * limits.max_mb * 2**20, used_bytes(site)) and not stopping.wait(0.01):
        site.db.executescript("PRAGMA incremental_vacuum(1000)")
