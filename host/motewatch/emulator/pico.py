"""A Raspberry Pi Pico on rp2040js. As on hardware, its USB port vanishes at each reset."""

import json
import select
import socket
import struct
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from motewatch import boards
from motewatch.emulator.memory import FLASH_OFFSET, PICO_MAGIC, Shared
from motewatch.emulator.pico_build import pico_folder
from motewatch.emulator.wires import RETRY_S, Port, Relay
from motewatch.errors import UserError

CHIP = boards.FOLDER / "rp2040/main.mjs"

# The kinds of message. boards/rp2040/main.mjs must agree with these.
_HEADER = struct.Struct("<cH")
_USB_DATA, _USB_OPEN, _USB_UP, _RESET, _BOOTED, _SKIP = b"u", b"T", b"U", b"R", b"B", b"S"
_UART_DATA = (b"1", b"0")  # UART(1) comes first, as on the other boards
_UNOPENED_BYTES = 256  # of output, kept until the port is opened
_OPENING_POLL_S = 0.01  # a pseudo-terminal does not signal that it has been opened


class Pico:
    magic = PICO_MAGIC
    most_uarts = len(_UART_DATA)

    def __init__(self, source: Path | None) -> None:
        self.folder = pico_folder(source)
        self._devices = tempfile.TemporaryDirectory(prefix="motewatch-")
        self.port = str(Path(self._devices.name, "ttyACM0"))

    def command(self, storage: int) -> list[str]:
        offsets = {name: vars(Shared)[name].offset for name, *_ in Shared._fields_} | {"flash": FLASH_OFFSET}
        settings = {"folder": str(self.folder), "descriptor": storage, "offsets": offsets}
        return ["node", str(CHIP), json.dumps(settings)]

    def relay(self, shared: Shared, uarts: list[Port], bell: socket.socket, cut: Callable[[], None]) -> Relay:
        return PicoRelay(shared, Path(self.port), uarts, bell, cut)

    def close(self) -> None:
        self._devices.cleanup()


class Reset(NamedTuple):
    seconds: float
    timed_out: bool  # the watchdog did, rather than the program asking


class PicoClock:
    def __init__(self, shared: Shared, relay: "PicoRelay") -> None:
        self._shared, self._relay = shared, relay
        self.resets: list[Reset] = []

    @property
    def seconds(self) -> float:
        return self._shared.rtc_ns / 1e9

    def skip(self, seconds: float) -> None:
        """Run this much of the board's time without waiting for wall time, and return afterwards."""
        end = self.seconds + seconds
        self._relay.send(_SKIP, struct.pack("<d", end + 1e-6))
        while self.seconds < end:
            if self._relay.stopped.wait(0.01):
                raise UserError("The board lost power while its clock skipped ahead.")


class PicoRelay(Relay):
    def __init__(
        self, shared: Shared, link: Path, uarts: list[Port], bell: socket.socket, cut: Callable[[], None]
    ) -> None:
        super().__init__(bell, cut)
        self.clock = PicoClock(shared, self)
        self._link, self._uarts = link, dict(zip(_UART_DATA, uarts, strict=False))
        self._usb: Port | None = None
        self._is_open = False
        self._inbox = self._usb_output = b""

    def send(self, kind: bytes, data: bytes) -> None:
        with suppress(OSError):
            self.bell.sendall(_HEADER.pack(kind, len(data)) + data)

    def carry(self) -> None:
        with suppress(ConnectionError):
            while self._wait():
                self._serve_usb()
                for kind, port in self._uarts.items():
                    if data := port.read(4096):
                        self.send(kind, data)
        self._unplug()

    def _wait(self) -> bool:
        """Wait for input from either side, and take the board's. Return whether it still runs."""
        poll = select.poll()
        for port in [*self._uarts.values(), *([self._usb] if self._usb and self._is_open else [])]:
            poll.register(port.near, select.POLLIN)
        poll.register(self.bell, select.POLLIN)
        ready = dict(poll.poll(1000 * (RETRY_S if self._is_open and self._usb_output else _OPENING_POLL_S)))
        if self.bell.fileno() not in ready:
            return True
        self._inbox += (data := self.bell.recv(65536))
        while len(self._inbox) >= _HEADER.size:
            kind, size = _HEADER.unpack_from(self._inbox)
            if len(self._inbox) < (end := _HEADER.size + size):
                break
            self._take(kind, self._inbox[_HEADER.size : end])
            self._inbox = self._inbox[end:]
        return bool(data)

    def _take(self, kind: bytes, data: bytes) -> None:
        if kind == _USB_DATA:
            self._usb_output += data
        elif kind in self._uarts:
            self._uarts[kind].write(data)
        elif kind == _USB_UP:
            self._usb = Port(is_held=False)
            self._link.symlink_to(self._usb.name)
        elif kind == _RESET:
            self._unplug()
            self.clock.resets.append(Reset(*struct.unpack("<d?", data)))
        elif kind == _BOOTED:
            self.note_boot()

    def _serve_usb(self) -> None:
        if self._usb:
            poll = select.poll()
            poll.register(self._usb.near, select.POLLHUP)
            if self._is_open == bool(poll.poll(0)):
                self._is_open = not self._is_open
                self.send(_USB_OPEN, bytes([self._is_open]))
            if data := self._usb.read(4096):
                self.send(_USB_DATA, data)
        if self._usb and self._is_open and self._usb_output:
            self._usb_output = self._usb_output[self._usb.write(self._usb_output) :]
        else:
            self._usb_output = self._usb_output[-_UNOPENED_BYTES:]

    def _unplug(self) -> None:
        self._link.unlink(missing_ok=True)
        if self._usb:
            self._usb.close()
        self._usb, self._is_open, self._usb_output = None, False, b""
