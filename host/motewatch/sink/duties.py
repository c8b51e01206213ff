"""Bringing each head in line with the site: its health, its roster, its drill and its model.

Commands and the console only write what they want into the database, so orders outlive the sink.
"""

import json
import logging
import sqlite3
import struct
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from mote.protocol import DRILL
from motequant.errors import ModelError
from motewatch.errors import UserError
from motewatch.sink.calls import Caller, NoAnswer
from motewatch.sink.chores import Chore
from motewatch.sink.hub import Sink
from motewatch.site import Site, rollouts

log = logging.getLogger(__name__)

HEALTH_SECONDS = 300
_REST_SECONDS = 5  # after a duty that failed

_NEEDS = """
SELECT node, heard, roster, json_extract(health, '$.roster_serial') AS running_roster,
    health_boot IS NOT boot OR health_time < :now - :health_seconds OR EXISTS (
        SELECT 1 FROM deliveries JOIN rollouts ON id = rollout
        WHERE deliveries.head = heads.node AND rollouts.state = 'running' AND deliveries.state = 'done'
            AND :now > changed + soak AND health_time < changed + soak
    ) AS needs_health,
    EXISTS (
        SELECT 1 FROM drills JOIN boards AS member USING (node)
        WHERE member.head = heads.node AND told_boot IS NOT boot AND (ends > :now OR told_boot = 0)
    ) AS needs_drill,
    EXISTS (
        SELECT 1 FROM deliveries JOIN rollouts ON id = rollout
        WHERE deliveries.head = heads.node AND rollouts.state = 'running' AND deliveries.state IN ('waiting', 'sending')
    ) AS needs_model
FROM heads JOIN boards USING (node)
"""


class Duties:
    """Runs beside a sink while its `with` block lasts."""

    def __init__(self, sink: Sink, health_seconds: float = HEALTH_SECONDS) -> None:
        self.sink, self.site, self.health_seconds = sink, sink.site, health_seconds
        self._pool = ThreadPoolExecutor(8)
        self._running: dict[int, Future[None]] = {}
        self._unanswered: dict[int, float] = {}
        self._chore = Chore("Looking after the heads", self._look, 0.2)

    def __enter__(self) -> Self:
        self._chore.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._chore.__exit__()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _look(self, stopping: threading.Event) -> None:
        times = {"now": time.time(), "health_seconds": self.health_seconds}
        for need in [] if stopping.is_set() else self.site.db.execute(_NEEDS, times).fetchall():
            self._consider(need)

    def _consider(self, need: sqlite3.Row) -> None:
        node = need["node"]
        is_busy = node in self._running and not self._running[node].done()
        # A head that did not answer is left alone until it speaks again.
        if node not in self.sink.heads or is_busy or need["heard"] <= self._unanswered.get(node, 0):
            return
        duty: Callable[[Caller], None]
        if need["needs_health"]:
            duty = self._check_health
        elif need["running_roster"] and need["running_roster"] != need["roster"]:
            duty = self._send_roster
        elif need["needs_drill"]:
            duty = self._tell_of_drill
        elif need["needs_model"]:
            duty = self._send_model
        else:
            return
        self._running[node] = self._pool.submit(self._attempt, duty, self.sink.heads[node])

    def _attempt(self, duty: Callable[[Caller], None], head: Caller) -> None:
        started = time.time()
        try:
            duty(head)
        except NoAnswer:
            self._unanswered[head.node] = started
        except Exception as error:
            log.error(
                "Head %d: %s", head.node, error, exc_info=not isinstance(error, UserError | sqlite3.Error)
            )
            self.sink.stopping.wait(_REST_SECONDS)

    def _check_health(self, head: Caller) -> None:
        record_health(self.site, head)

    def _send_roster(self, head: Caller) -> None:
        from motewatch.sink.updates import send_roster

        send_roster(self.site, head, head.health()["roster_serial"])
        record_health(self.site, head)

    def _tell_of_drill(self, head: Caller) -> None:
        drills = "SELECT drills.* FROM drills JOIN boards USING (node) WHERE head = ?"
        drill = self.site.db.execute(f"{drills} ORDER BY id DESC LIMIT 1", (head.node,)).fetchone()
        seconds = max(round(drill["ends"] - time.time()), 0)
        head.call(DRILL, struct.pack("<II", drill["node"], seconds) + drill["attack"].encode())
        with self.site.transaction() as db:
            db.execute(
                "UPDATE drills SET told_boot = ? WHERE (id < ? OR id = ? AND ends = ?)"
                " AND node IN (SELECT node FROM boards WHERE head = ?)",
                (head.boot, drill["id"], drill["id"], drill["ends"], head.node),
            )

    def _send_model(self, head: Caller) -> None:
        from motewatch.sink.updates import send_model

        if not (rollout := rollouts.claim(self.site, head.node)):
            return
        try:
            state, detail = "done", send_model(self.site, head, rollout["model"])
            record_health(self.site, head)
        except NoAnswer:
            rollouts.settle(self.site, rollout["id"], head.node, "waiting", "it stopped answering")
            raise
        except (UserError, ModelError) as error:
            state, detail = "failed", str(error)
        rollouts.settle(self.site, rollout["id"], head.node, state, detail)


def record_health(site: Site, head: Caller) -> None:
    health = head.health()
    with site.transaction() as db:
        db.execute(
            "UPDATE heads SET health = ?, health_time = ?, health_boot = ? WHERE node = ?",
            (json.dumps(health), time.time(), head.boot, head.node),
        )
        db.execute("UPDATE boards SET model = ? WHERE node = ?", (health["model"], head.node))
