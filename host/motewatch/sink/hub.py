"""The sink's middle: it checks each frame, stores uploads, and only then acknowledges them."""

import logging
import queue
import sqlite3
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self

from mote import wire
from mote.protocol import ANSWER, OUTDATED, RETRY_COMMAND, STORED, UPLOAD
from motewatch.sink.calls import Caller
from motewatch.sink.ingest import Ingest
from motewatch.sink.links import Link, Reply
from motewatch.site import Site

log = logging.getLogger(__name__)

_BATCH = 256  # frames that share one commit
_BEHIND = 32  # a batch of this many frames means that they come faster than they are stored
_BACKLOG = 4096  # beyond this, frames are dropped; heads send them again
# Each record touches another page of the index by node: keep those pages, and write them back seldom.
_TUNING = (
    "cache_size = -32768",
    "wal_autocheckpoint = 16384",
    "journal_size_limit = 100000000",
    "temp_store = MEMORY",
)


class Sink:
    """Runs in threads of its own while its `with` block lasts."""

    def __init__(self, site: Site, links: Sequence[Link]) -> None:
        self.site, self.links = site, links
        self.heads: dict[int, Caller] = {}  # those heard since the sink started
        self.on_stored: list[Callable[[], object]] = []  # called after each commit
        self.drops: Counter[str] = Counter()  # since the sink started
        self.uplink_bytes = 0
        self.trouble: str | None = None  # why nothing can be stored just now
        self.stopping = threading.Event()
        self._unsaved_drops: Counter[str] = Counter()
        self._ingest = Ingest(site)
        self._frames: queue.Queue[tuple[bytes, Reply, float] | None] = queue.Queue(_BACKLOG)
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        for link in self.links:
            link.start(self.deliver)
        return self

    def __exit__(self, *error: object) -> None:
        self.stopping.set()
        self._frames.put(None)
        self._thread.join()
        for link in self.links:
            link.close()

    def deliver(self, frame: bytes, reply: Reply) -> None:
        try:
            self._frames.put_nowait((frame, reply, time.time()))
        except queue.Full:
            self.drops["overload"] += 1

    def _run(self) -> None:
        for setting in _TUNING:
            self.site.db.execute(f"PRAGMA {setting}")
        while True:
            batch = [self._frames.get()]
            while len(batch) < _BATCH and not self._frames.empty():
                batch.append(self._frames.get())
            try:
                self._store([item for item in batch if item])
            except sqlite3.Error as error:
                if self.trouble != str(error):
                    log.error("Cannot store: %s. Heads keep their reports until this is mended.", error)
                self.trouble = str(error)
            except Exception:
                log.exception("Could not handle a batch of frames.")
            if None in batch:
                return

    def _store(self, batch: list[tuple[bytes, Reply, float]]) -> None:
        uploads = [item for item in batch if self._is_upload(item[0])]
        if not uploads and not self._unsaved_drops:
            return
        self._ingest.is_behind = len(uploads) >= _BEHIND
        with self.site.transaction() as db:
            replies = [(reply, self._accept(db, frame, reply, now)) for frame, reply, now in uploads]
            db.executemany(
                "INSERT INTO drops VALUES (?, ?) ON CONFLICT DO UPDATE SET frames = frames + excluded.frames",
                self._unsaved_drops.items(),
            )
        self._unsaved_drops.clear()
        self.trouble = None
        for reply, frame in replies:
            if frame:
                reply(frame)
        for listener in self.on_stored:
            listener()

    def _is_upload(self, frame: bytes) -> bool:
        """Hands answers to whoever waits for them. Other kinds are other boards' talk, on a shared radio."""
        if not wire.is_well_formed(frame):
            self._drop("malformed")
        elif frame[0] in (ANSWER, RETRY_COMMAND) and (caller := self.heads.get(wire.header(frame)[1])):
            if not caller.offer(frame):
                self._drop("unasked")
        elif frame[0] >> 4 != UPLOAD >> 4:
            self._drop("malformed")
        else:
            return frame[0] == UPLOAD
        return False

    def _accept(self, db: sqlite3.Connection, frame: bytes, reply: Reply, now: float) -> bytes | None:
        """Store an upload, and return the frame that answers it."""
        _, node, boot, sequence = wire.header(frame)
        head = db.execute(
            "SELECT generation, coalesce(boot, 0) AS boot, coalesce(sequence, 0) AS sequence"
            " FROM boards LEFT JOIN heads USING (node) WHERE node = ? AND role = 'head' AND revoked IS NULL",
            (node,),
        ).fetchone()
        key = self.site.keys.link(node, head["generation"]) if head else b""
        payload = wire.unseal(key, frame) if head else None
        if payload is None:
            self._drop("forged")
            return None
        if (boot, sequence) <= (head["boot"], head["sequence"]):
            self._drop("replayed")
            return wire.seal(key, OUTDATED, node, head["boot"], 0) if boot < head["boot"] else None
        db.execute(
            "INSERT INTO heads (node, boot, sequence, heard) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET boot = excluded.boot, sequence = excluded.sequence, heard = excluded.heard",
            (node, boot, sequence, now),
        )
        self.uplink_bytes += len(frame)
        db.execute("SAVEPOINT parcel")
        try:
            self._ingest.store(node, boot, payload, now)
        except (struct.error, ValueError, LookupError):
            # Acknowledged all the same, or it would block the head's queue for ever.
            db.execute("ROLLBACK TO parcel")
            self._drop("malformed")
        db.execute("RELEASE parcel")
        if node not in self.heads or self.heads[node].key != key:
            self.heads[node] = Caller(node, key, reply, self.stopping)
        self.heads[node].reply = reply
        return wire.seal(key, STORED, node, boot, sequence)

    def _drop(self, cause: str) -> None:
        self.drops[cause] += 1
        self._unsaved_drops[cause] += 1
