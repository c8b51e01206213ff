"""Asking a head to do something, over a link that may lose, repeat and reorder frames."""

import queue
import secrets
import struct
import threading
import time
from collections.abc import Callable

from mote import wire
from mote.protocol import ANSWER, COMMAND, HEALTH, STATUS, UNKNOWN_COMMAND
from motewatch.errors import UserError
from motewatch.sink.links import Reply

_RESTARTS = 5  # in one call


class NoAnswer(UserError):
    pass


class Caller:
    """One command at a time, which is the link's flow control: a board's input buffer holds one frame."""

    def __init__(self, node: int, key: bytes, reply: Reply, stopping: threading.Event) -> None:
        self.node, self.key, self.reply = node, key, reply
        self.boot = 0  # unknown
        self._sequence = 0
        self._stopping = stopping
        self._request = b""
        self._round_trip = 0.1
        self._answers: queue.SimpleQueue[tuple[bytes, bytes]] = queue.SimpleQueue()
        self._turn = threading.Lock()

    def offer(self, frame: bytes) -> bool:
        """Take a frame if it is the authentic answer to the current request."""
        request = self._request
        if not request or wire.unseal(self.key, frame, request) is None:
            return False
        self._answers.put((request, frame))
        return True

    def call(self, command: int, body: bytes = b"", patience: float = 20) -> bytes:
        """The answer, whose first byte is a status."""
        deadline = time.monotonic() + patience
        with self._turn:
            for _ in range(_RESTARTS + 2):
                # Until the head's boot is known, a random number makes its answer ours alone.
                self._sequence = self._sequence + 1 if self.boot else secrets.randbits(30)
                payload = bytes((command,)) + body if self.boot else b""
                request = wire.seal(self.key, COMMAND, self.node, self.boot, self._sequence, payload)
                frame = self._exchange(request, deadline)
                kind, _, self.boot, self._sequence = wire.header(frame)
                if kind == ANSWER:
                    answer = wire.unseal(self.key, frame, request) or b""
                    if answer[0] == UNKNOWN_COMMAND:
                        raise UserError(
                            f"Head {self.node} was flashed without what this needs (a radio, or updates). "
                            "Use `motewatch flash`."
                        )
                    return answer
        raise UserError(f"Head {self.node} keeps restarting. `motewatch status` says why.")

    def health(self, patience: float = 20) -> dict[str, int]:
        return dict(zip(HEALTH, struct.unpack_from("<16i", self.call(STATUS, b"", patience), 1), strict=True))

    def wait_until_stored(self, check: Callable[[], None] = lambda: None) -> None:
        """Until the head's queue is empty. `check` may raise, to give up."""
        while self.health()["queued"]:
            check()
            time.sleep(0.01)

    def _exchange(self, request: bytes, deadline: float) -> bytes:
        self._request, tries, started = request, 0, time.monotonic()
        while time.monotonic() < deadline and not self._stopping.is_set():
            self.reply(request)
            tries += 1
            wait = max(3 * self._round_trip, 0.15) * min(1 + tries // 8, 4)
            try:
                while (answer := self._answers.get(timeout=wait))[0] != request:
                    pass
            except queue.Empty:
                continue
            # After a repeat it is unclear which try was answered, so the estimate only creeps up.
            took = time.monotonic() - started if tries == 1 else min(1.3 * self._round_trip, 1)
            self._round_trip += (took - self._round_trip) / 4
            return answer[1]
        raise NoAnswer(f"Head {self.node} does not answer. Check its power and its link.")
