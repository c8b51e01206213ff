"""Bringing each head in line with the site: its health, its roster, its drill and its model.

Commands and the console only write what they want into the database, so orders outlive the sink.
"""

import struct
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Self

from mote.protocol import DRILL
from motequant.errors import ModelError
from motewatch.errors import UserError
from motewatch.sink.calls import Caller, NoAnswer
from motewatch.sink.chores import Chore, log_failure
from motewatch.sink.hub import Sink
from motewatch.sink.updates import send_model, send_roster
from motewatch.site import Site, drills, heads, rollouts

HEALTH_SECONDS = 300
_REST_SECONDS = 5  # after a duty that failed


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
        for need in [] if stopping.is_set() else heads.needs(self.site, self.health_seconds):
            self._consider(need)

    def _consider(self, need: heads.Needs) -> None:
        node = need.node
        is_busy = node in self._running and not self._running[node].done()
        # A head that did not answer is left alone until it speaks again.
        if node not in self.sink.heads or is_busy or need.heard <= self._unanswered.get(node, 0):
            return
        duty: Callable[[Caller], None]
        if need.health:
            duty = partial(record_health, self.site)
        elif need.roster:
            duty = self._send_roster
        elif need.drill:
            duty = self._tell_of_drill
        elif need.model:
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
            log_failure(f"Head {head.node}: {error}", error)
            self.sink.stopping.wait(_REST_SECONDS)

    def _send_roster(self, head: Caller) -> None:
        send_roster(self.site, head, head.health()["roster_serial"])
        record_health(self.site, head)

    def _tell_of_drill(self, head: Caller) -> None:
        drill = drills.latest(self.site, head.node)
        seconds = max(round(drill.ends - time.time()), 0)
        head.call(DRILL, struct.pack("<II", drill.node, seconds) + drill.attack.encode())
        drills.note_told(self.site, head.node, head.boot, drill)

    def _send_model(self, head: Caller) -> None:
        if not (rollout := rollouts.claim(self.site, head.node)):
            return
        try:
            state, detail = "done", send_model(self.site, head, rollout.model)
            record_health(self.site, head)
        except NoAnswer:
            rollouts.settle(self.site, rollout.id, head.node, "waiting", "it stopped answering")
            raise
        except (UserError, ModelError) as error:
            state, detail = "failed", str(error)
        rollouts.settle(self.site, rollout.id, head.node, state, detail)


def record_health(site: Site, head: Caller) -> None:
    health = head.health()
    heads.note_health(site, head.node, head.boot, health)
