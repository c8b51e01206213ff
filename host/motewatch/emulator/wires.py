"""The pseudo-terminals that stand for a board's ports, and the thread that serves them."""

import os
import socket
import threading
import time
import tty
from collections.abc import Callable

# A full port holds the board up for this long. Then nobody is reading, and its output is dropped.
_PATIENCE_S = 1.0
RETRY_S = 0.002


class Port:
    """One pseudo-terminal. If `is_held`, we keep its far end open too, so that programs can come and go."""

    def __init__(self, is_held: bool = True) -> None:
        self.near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self.near, False)
        self.name = os.ttyname(self._far)
        self._is_held = is_held
        if not is_held:
            os.close(self._far)
        self._full_since: float | None = None

    def read(self, most: int) -> bytes:
        try:
            return os.read(self.near, most)
        except OSError:  # there is nothing, or nobody at the far end
            return b""

    def drop_input(self) -> None:
        while self.read(65536):
            pass

    def write(self, data: bytes) -> int:
        """How many bytes are dealt with: written, or dropped for want of a reader."""
        try:
            written = os.write(self.near, data)
        except OSError:
            self._full_since = self._full_since or time.monotonic()
            return len(data) if time.monotonic() - self._full_since > _PATIENCE_S else 0
        self._full_since = None
        return written

    def close(self) -> None:
        os.close(self.near)
        if self._is_held:
            os.close(self._far)


class Relay(threading.Thread):
    """Carries bytes between a board and its ports for as long as it has power. `bell` leads to the board."""

    def __init__(self, bell: socket.socket, cut: Callable[[], None]) -> None:
        super().__init__(name="emulator relay", daemon=True)
        self.booted = False
        self.heard = threading.Event()  # the board has booted, or has stopped
        self.stopped = threading.Event()  # because a join that Ctrl-C interrupts spoils later joins
        self.bell, self._cut = bell, cut

    def run(self) -> None:
        try:
            with self.bell:
                self.carry()
        finally:
            self._cut()
            self.stopped.set()
            self.heard.set()

    def carry(self) -> None:
        """Return when the board stops."""
        raise NotImplementedError

    def note_boot(self) -> None:
        self.booted = True
        self.heard.set()
