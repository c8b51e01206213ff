"""The clock, the access point and the air that the boards share, and the process that is each board."""

import os
import random
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from desktop import micropython

_STEP_MS = 20
_BOOT_MS = 300


@dataclass
class Wait:
    """What a call returns to block its board, until `is_ready` or for `milliseconds`. Then it gives `result()`."""

    milliseconds: int
    result: Callable = lambda: None
    is_ready: Callable = lambda: False


class Reset(BaseException):
    def __init__(self, cause, after_ms=0):
        self.cause, self.after_ms = cause, after_ms


@dataclass
class AccessPoint:
    ssid: str = "greenhouse"
    password: str = "change me"
    channel: int = 6
    is_up: bool = True
    has_dns: bool = True


class World:
    def __init__(self):
        self.now, self.boards, self.access_point = 0, [], AccessPoint()
        self.names = {}  # that its DNS knows
        self.on_loopback = {}  # for an address on its network, the port of ours that plays it
        self.random = random.Random(0)

    def run(self, seconds):
        end = self.now + 1000 * seconds
        while self.now < end:
            for board in self.boards:
                board.step()
            self.now = max(self.now + 1, min(self.now + _STEP_MS, *(board.wakes_at for board in self.boards)))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for board in self.boards:
            board.stop()


class Board:
    """A subclass gives `modules`, `start_hardware` and `run_hardware`."""

    def __init__(self, world, folder, address="", starts_in=0):
        self.world, self.folder, self.address = world, folder, address
        self.process, self.wait, self.wakes_at = None, Wait(0), world.now + round(1000 * starts_in)
        self.cause, self.starts = "power", []  # (when, why)
        self.watchdog_ms = self.fed_at = 0
        self.sockets = []
        self.start_hardware()
        world.boards.append(self)

    @property
    def printed(self):
        return (self.folder / "printed").read_text()

    def seed(self):
        return self.world.random.getrandbits(30)

    def poll(self, sources, milliseconds):
        def ready():
            return [(source, 1) for source in sources if source.is_readable()]

        return Wait(milliseconds, ready, ready)

    def step(self):
        now = self.world.now
        self.run_hardware()
        try:
            if self.watchdog_ms and now - self.fed_at > self.watchdog_ms:
                raise Reset("watchdog")
            if not self.process and now >= self.wakes_at:
                self._start()
            while self.process and (now >= self.wakes_at or self.wait.is_ready()):
                self._reply(self.wait.result)
                self._serve()
        except Reset as reset:
            self.reset(reset.cause, reset.after_ms)

    def reset(self, cause, after_ms=0):
        """A soft one leaves Wi-Fi as it is."""
        self.stop()
        self.cause, self.wakes_at = cause, self.world.now + after_ms + _BOOT_MS
        if cause != "soft":
            self.watchdog_ms = 0
            self.start_hardware()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.requests.close()
            self.replies.close()
        while self.sockets:
            self.sockets.pop().close()
        self.process = None

    def _start(self):
        self.starts.append((self.world.now, self.cause))
        (requests, their_requests), (their_replies, replies) = os.pipe(), os.pipe()
        theirs = (their_requests, their_replies)
        with open(self.folder / "printed", "a") as printed:
            command = [micropython(), Path(__file__).with_name("on_board.py"), *map(str, theirs)]
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                pass_fds=theirs,
                stdin=subprocess.PIPE,
                stdout=printed,
                stderr=printed,
            )
        for end in theirs:
            os.close(end)
        self.requests, self.replies = open(requests), open(replies, "w", buffering=1)  # noqa: SIM115
        self.objects = [self]
        self._serve()

    def _serve(self):
        """Answer the board's calls, up to one that blocks."""
        while True:
            line = self.requests.readline()
            assert line, f"Its program ended:\n{self.printed}"
            verb, target, *rest = eval(line, {"Remote": self.objects.__getitem__})
            try:
                result = getattr(target, rest[0]) if verb == "get" else target(*rest[0], **rest[1])
            except (OSError, RuntimeError, ValueError, TypeError, AttributeError) as error:
                result = error
            if isinstance(result, Wait):
                self.wait, self.wakes_at = result, self.world.now + result.milliseconds
                return
            self._reply(lambda result=result: result)

    def _reply(self, result):
        ticks = self.world.now - self.starts[-1][0]
        self.replies.write(f"{ticks}, {self._text(result())}\n")

    def _text(self, value):
        if isinstance(value, Exception):
            kind = "OSError" if isinstance(value, OSError) else type(value).__name__
            return f"{kind}(*{value.args!r})"
        if isinstance(value, list | tuple):
            items = "".join(f"{self._text(item)}," for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if isinstance(value, dict):
            return f"dict({self._text(list(value.items()))})"
        if value is None or isinstance(value, int | str | bytes):
            return repr(value)
        if value not in self.objects:
            self.objects.append(value)
        return f"Remote({self.objects.index(value)})"
