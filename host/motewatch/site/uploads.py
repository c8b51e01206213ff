"""Storing what heads send up: each frame and parcel once, and each with its time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from motewatch.site import Site

_DRIFT = 2e-4  # how much slower than ours a board's crystal may run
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


def tune_connection(site: Site) -> None:
    site.db.executescript(_TUNING)


@contextmanager
def whole_or_not_at_all(site: Site) -> Iterator[None]:
    """Inside a transaction, which goes on if the block fails."""
    site.db.execute("SAVEPOINT parcel")
    try:
        yield
    except Exception:
        if site.db.in_transaction:  # a full disk ends the whole transaction
            site.db.execute("ROLLBACK TO parcel")
        raise
    finally:
        if site.db.in_transaction:
            site.db.execute("RELEASE parcel")


def sender(site: Site, node: int) -> Sender | None:
    query = (
        "SELECT generation, coalesce(boot, 0) AS boot, coalesce(sequence, 0) AS sequence"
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


def note_age(site: Site, head: int, boot: int, age: int, now: float) -> None:
    # Delay on the way only ever adds to the offset, so the least is the truest.
    site.db.execute(
        "INSERT INTO anchors VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET measured = excluded.measured,"
        " offset = min(excluded.offset, offset + ? * abs(excluded.measured - measured))",
        (head, boot, now - age, now, _DRIFT),
    )


def anchor(site: Site, head: int, boot: int) -> tuple[bool, float]:
    """Whether the sink heard this boot, and the offset. If not, it is the next boot's, and leaves out the time off."""
    query = "SELECT boot = ?2, offset FROM anchors WHERE head = ?1 AND boot >= ?2 ORDER BY boot LIMIT 1"
    return site.db.execute(query, (head, boot)).fetchone()


def is_new_parcel(site: Site, head: int, lane: int, mark: int) -> bool:
    """It is new only once."""
    raising = "INSERT INTO marks VALUES (?, ?, ?3) ON CONFLICT DO UPDATE SET mark = ?3 WHERE ?3 > mark"
    return site.db.execute(raising, (head, lane, mark)).rowcount > 0


def add_start(site: Site, origin: Origin, cause: str, fault: str | None) -> None:
    row = (origin.head, origin.time, cause, fault)
    site.db.execute("INSERT INTO boots (head, time, cause, fault) VALUES (?, ?, ?, ?)", row)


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


def add_reading(site: Site, origin: Origin, node: int, channel: str, value: float | None) -> None:
    site.db.execute(
        "INSERT INTO readings VALUES (?, ?, ?, ?, ?)", (node, origin.time, origin.head, channel, value)
    )
