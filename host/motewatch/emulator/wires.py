"""Carrying bytes between the board's rings and pseudo-terminals, which outlive resets and power cuts."""

import os
import selectors
import socket
import threading
import time
import tty
from collections.abc import Callable
from contextlib import suppress

from motewatch.emulator.memory import Ring, Shared

# A full port holds the board up for this long. Then nobody is reading, and its output is dropped.
_PATIENCE_S = 1.0
_RETRY_S = 0.002


class Port:
    """One pseudo-terminal. We keep its far end open too, so that programs can come and go."""

    def __init__(self) -> None:
        self.near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self.near, False)
        self.name = os.ttyname(self._far)
        self._full_since: float | None = None

    def read(self, most: int) -> bytes:
        try:
            return os.read(self.near, most)
        except BlockingIOError:
            return b""

    def write(self, data: bytes) -> int:
        """How many bytes are dealt with: written, or dropped for want of a reader."""
        try:
            written = os.write(self.near, data)
        except BlockingIOError:
            self._full_since = self._full_since or time.monotonic()
            return len(data) if time.monotonic() - self._full_since > _PATIENCE_S else 0
        self._full_since = None
        return written

    def close(self) -> None:
        os.close(self.near)
        os.close(self._far)


class Relay(threading.Thread):
    """Runs for as long as the board has power. Each side rings `bell` after writing to a ring."""

    def __init__(
        self, shared: Shared, ports: list[Port], bell: socket.socket, cut: Callable[[], None]
    ) -> None:
        super().__init__(name="emulator relay", daemon=True)
        self.booted = False
        self.heard = threading.Event()  # the board has booted, or has stopped
        self.stopped = threading.Event()  # because a join that Ctrl-C interrupts spoils later joins
        self._shared, self._ports, self._bell, self._cut = shared, ports, bell, cut
        self._inputs: list[Ring] = list(shared.to_board)
        self._outputs: list[Ring] = list(shared.to_host)

    def run(self) -> None:
        with self._bell, selectors.DefaultSelector() as selector:
            selector.register(self._bell, selectors.EVENT_READ)
            running = True
            while running:
                held_up = self._send_output() | self._watch_ports(selector)
                for key, _ in selector.select(_RETRY_S if held_up else None):
                    if key.data is None:
                        running = self._hear_bell()
                    else:
                        self._take_input(key.data)
            self._send_output()
        self._cut()
        self.stopped.set()
        self.heard.set()

    def _hear_bell(self) -> bool:
        """Whether the board still runs."""
        with suppress(ConnectionError):
            if self._bell.recv(4096) and not self._shared.power_failed:
                self.booted = True
                self.heard.set()
                return True
        return False

    def _watch_ports(self, selector: selectors.BaseSelector) -> bool:
        """Listen only to ports whose ring has room. Return whether any has none."""
        watched = selector.get_map()
        for channel, port in enumerate(self._ports):
            if self._inputs[channel].room and port.near not in watched:
                selector.register(port.near, selectors.EVENT_READ, channel)
            elif not self._inputs[channel].room and port.near in watched:
                selector.unregister(port.near)
        return len(watched) <= len(self._ports)

    def _take_input(self, channel: int) -> None:
        ring = self._inputs[channel]
        if data := self._ports[channel].read(ring.room):
            number = self._shared.last_bell = (self._shared.last_bell + 1) % 256
            ring.put(data)
            with suppress(ConnectionError):
                self._bell.send(bytes([number]))

    def _send_output(self) -> bool:
        """Return whether any is left."""
        left = False
        for channel, ring in enumerate(self._outputs):
            while ring.waiting:
                data = ring.peek()
                done = self._ports[channel].write(data) if channel < len(self._ports) else len(data)
                ring.read += done
                if done < len(data):
                    left = True
                    break
        return left
