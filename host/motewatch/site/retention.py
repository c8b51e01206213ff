"""Keeping the database bounded. Labels, labelled records and the models' history are never dropped."""

import threading
import time
from typing import NamedTuple

from motewatch.errors import UserError
from motewatch.site import SETTINGS_FILE, Site
from motewatch.site.contents import file_bytes, used_bytes
from motewatch.site.settings import Retention

DAY = 86400
_CHUNK = 2000  # rows a transaction, so that ingestion never waits long
_SHORTER = 0.9  # each time that the database is still too large
_LEAST_SECONDS = 600  # of detail, however full the database is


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
    _Rows("counts", "minute", order="minute"),
)
_HOURLY_READINGS = _Rows("hourly_readings")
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
    detail, history = limits.detail_days * DAY, limits.history_days * DAY
    for rows in _HISTORY:
        _Sweep(site, rows, stopping).drop(now - history)
    details, hourly = (
        [_Sweep(site, rows, stopping) for rows in _DETAIL],
        _Sweep(site, _HOURLY_READINGS, stopping),
    )
    while not stopping.is_set():
        for sweep in details:
            sweep.drop(now - detail)
        hourly.drop(now - history)
        if used_bytes(site) <= limits.max_mb * 2**20:
            _shrink(site, limits, stopping)
            return
        if detail <= _LEAST_SECONDS:
            raise UserError(
                f"the database is over {limits.max_mb:g} MB with only ten minutes of detail left. "
                f"Raise max_mb, or lower history_days, under [retention] in {SETTINGS_FILE}."
            )
        detail, history = max(_SHORTER * detail, _LEAST_SECONDS), _SHORTER * history


class _Sweep:
    """Walks a table from its old end, and remembers its place, so that rows which stay are passed only once."""

    def __init__(self, site: Site, rows: _Rows, stopping: threading.Event) -> None:
        self._site, self._stopping, self._place = site, stopping, -1
        table, when, unless, order = rows
        self._next_chunk = (
            f"SELECT min(place), max(place), min(moment) FROM (SELECT {order} AS place, {when} AS moment FROM {table}"
            f" WHERE {order} >= ? AND NOT ({unless}) ORDER BY {order} LIMIT {_CHUNK})"
        )
        self._delete = f"DELETE FROM {table} WHERE {order} BETWEEN ? AND ? AND {when} < ? AND NOT ({unless})"

    def drop(self, before: float) -> None:
        start = self._place
        while not self._stopping.is_set():
            first, last, oldest = self._site.db.execute(self._next_chunk, (start,)).fetchone()
            if first is not None and (start == self._place or oldest < before):
                # The last chunk that was dropped from may have rows left for a later call.
                self._place = first
            if first is None or oldest >= before:
                return
            began = time.monotonic()
            with self._site.transaction() as db:
                db.execute(self._delete, (first, last, before))
            start = last + 1
            # SQLite's lock is not fair, so leave others their turn.
            self._stopping.wait(time.monotonic() - began)


def _shrink(site: Site, limits: Retention, stopping: threading.Event) -> None:
    """Free pages are used again, so they go back to the disk only if the file is over its limit."""
    while file_bytes(site) > max(1.1 * limits.max_mb * 2**20, used_bytes(site)) and not stopping.wait(0.01):
        site.db.executescript("PRAGMA incremental_vacuum(1000)")
