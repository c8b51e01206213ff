"""Storing what heads send up: each frame and parcel once, and each with its time."""

from collections import Counter
from typing import NamedTuple

from motewatch.site import Site

_ADD = "ON CONFLICT DO UPDATE SET verdicts = verdicts + excluded.verdicts"
# Each record touches another page of the index by node: keep those pages, and write them back seldom.
_TUNING = """
    PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 16384;
    PRAGMA journal_size_limit = 100000000; PRAGMA temp_store = MEMORY
"""


class Origin(NamedTuple):
    """Where and when a parcel was made."""

    head: int
    model: int
    time: float
    time_is_exact: bool
    mark: int  # orders the head's parcels, across lanes
    offset: float  # turns the head's age into a time


class Sender(NamedTuple):
    generation: int  # of its keys
    boot: int  # with sequence: its newest frame
    sequence: int
    is_flashed: bool


def tune_connection(site: Site) -> None:
    site.db.executescript(_TUNING)


def sender(site: Site, node: int) -> Sender | None:
    query = (
        "SELECT generation, coalesce(boot, 0) AS boot, coalesce(sequence, 0) AS sequence, flashed AS is_flashed"
        " FROM boards LEFT JOIN heads USING (node) WHERE node = ? AND role = 'head' AND revoked IS NULL"
    )
    return site.row(Sender, query, (node,))


def note_frame(site: Site, head: int, boot: int, sequence: int, now: float) -> None:
    site.db.execute(
        "INSERT INTO heads (node, boot, sequence, heard) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET boot = excluded.boot, sequence = excluded.sequence, heard = excluded.heard",
        (head, boot, sequence, now),
    )


def note_drops(site: Site, drops: Counter[str]) -> None:
    adding = "INSERT INTO drops VALUES (?, ?) ON CONFLICT DO UPDATE SET frames = frames + excluded.frames"
    site.db.executemany(adding, drops.items())


def is_new_parcel(site: Site, head: int, lane: int, mark: int) -> bool:
    """It is new only once."""
    raising = "INSERT INTO marks VALUES (?, ?, ?3) ON CONFLICT DO UPDATE SET mark = ?3 WHERE ?3 > mark"
    return site.db.execute(raising, (head, lane, mark)).rowcount > 0


def add_window(site: Site, origin: Origin, seconds: int, records: int, margins: int) -> None:
    row = (origin.head, origin.time, origin.model, seconds, records, margins)
    site.db.execute("INSERT INTO windows VALUES (?, ?, ?, ?, ?, ?)", row)


def add_count(site: Site, origin: Origin, name: str, is_attack: bool, verdicts: int) -> None:
    minute, count = int(origin.time // 60 * 60), (name, is_attack, verdicts)
    site.db.execute(
        f"INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?) {_ADD}", (minute, origin.head, origin.model, *count)
    )
    site.db.execute(f"INSERT INTO totals VALUES (?, ?, ?, ?) {_ADD}", (origin.head, *count))


def add_involvement(site: Site, origin: Origin, node: int, name: str, verdicts: int) -> None:
    row = (node, origin.time, origin.head, origin.model, name, verdicts)
    site.db.execute("INSERT INTO involvement VALUES (?, ?, ?, ?, ?, ?)", row)


def add_nameless(site: Site, origin: Origin, verdicts: int) -> None:
    site.db.execute("INSERT INTO nameless VALUES (?, ?, ?)", (origin.head, origin.time, verdicts))


def add_reading(site: Site, origin: Origin, node: int, channel: str, value: float | None) -> None:
    site.db.execute(
        "INSERT INTO readings VALUES (?, ?, ?, ?, ?)", (node, origin.time, origin.head, channel, value)
    )


def numbered_channels(site: Site, head: int) -> list[str]:
    return site.column("SELECT channel FROM numbered_channels WHERE head = ? ORDER BY number", (head,))


class Unread(NamedTuple):
    id: int
    head: int
    time: float
    time_is_exact: bool
    parcel: bytes


def keep_unread(site: Site, origin: Origin, cause: str, parcel: bytes) -> None:
    row = (origin.head, origin.time, origin.time_is_exact, cause, parcel)
    site.db.execute("INSERT INTO unread VALUES (NULL, ?, ?, ?, ?, ?)", row)


def last_unread(site: Site) -> int:
    return site.value("SELECT coalesce(max(id), 0) FROM unread")


def take_unread(site: Site, up_to: int, limit: int) -> list[Unread]:
    """The oldest. They are gone unless they are kept again in the same transaction."""
    query = "SELECT id, head, time, time_is_exact, parcel FROM unread WHERE id <= ? ORDER BY id LIMIT ?"
    taken = site.rows(Unread, query, (up_to, limit))
    site.db.executemany("DELETE FROM unread WHERE id = ?", [(each.id,) for each in taken])
    return taken


def has_unread(site: Site, head: int, since: float) -> bool:
    return bool(
        site.value("SELECT 1 FROM unread WHERE head = ? AND time >= ? AND cause != 'member'", (head, since))
    )
