"""Finding and opening serial ports, with a message for each way that it can fail."""

import errno
import os
import re
import sys
import time
from contextlib import suppress

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from motewatch.boards import boards_with_usb_id
from motewatch.errors import UserError

# What a port raises once its device is gone.
PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
if sys.platform != "win32":
    import termios

    PORT_ERRORS += (termios.error,)  # pyserial lets these through


class MissingPort(UserError):
    pass


class _BoardSerial(serial.Serial):
    def close(self) -> None:
        # An ESP32 board resets if DTR drops while RTS stands, which is the order that Windows chooses.
        with suppress(*PORT_ERRORS):
            if self.is_open:
                self.rts = False
                self.dtr = False
        super().close()


class Port:
    """A board's port. Once opened, it follows that board to another name, and opens no other device."""

    def __init__(self, name: str, baudrate: int = 115200) -> None:
        self.name, self.baudrate = name, baudrate
        self._has_opened = False
        self._changed = 0  # when the device's file was last made or changed
        self._usb_identity: tuple[object, ...] | None = None

    def open(self, patience: float = 0, timeout: float = 0.05, write_timeout: float = 2) -> serial.Serial:
        """Wait up to `patience` seconds for a port that is gone.

        Leave the timeouts as they are afterwards: on Windows each change resets the adapter, and garbles bytes.
        """
        deadline = time.monotonic() + patience
        while True:
            try:
                return self._open(timeout, write_timeout)
            except UserError:
                # A port that has just come back may not have its permissions yet.
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.1)

    @property
    def may_vanish(self) -> bool:
        """Whether a reset can take it away for a while, as it does a board's own USB and an emulator's link."""
        return bool(self._usb_identity) or os.path.islink(self.name)

    def wait_until_back(self, patience: float) -> None:
        """Without opening it, which resets some boards. One that has gone to sleep does not come back."""
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            with suppress(MissingPort), suppress(*PORT_ERRORS):
                self._find_again(_usb_ports())
                if sys.platform == "win32" or os.access(self.name, os.W_OK):
                    return
            time.sleep(0.05)

    def _open(self, timeout: float, write_timeout: float) -> serial.Serial:
        usb_ports = _usb_ports()
        try:
            if self._has_opened:
                self._find_again(usb_ports)
            port = _BoardSerial(
                self.name, self.baudrate, timeout=timeout, write_timeout=write_timeout, exclusive=True
            )
        except PORT_ERRORS as error:
            raise _explain(self.name, error) from None
        self._has_opened = True
        self._changed = os.fstat(port.fileno()).st_ctime_ns if sys.platform == "linux" else 0
        self._usb_identity = _identity_of(self.name, usb_ports)
        return port

    def _find_again(self, usb_ports: dict[str, tuple[object, ...]]) -> None:
        if self._usb_identity and _identity_of(self.name, usb_ports) != self._usb_identity:
            names = [name for name, identity in usb_ports.items() if identity == self._usb_identity]
            if not names:
                raise MissingPort(f"The board that was on {self.name} is gone. Plug it into the same socket.")
            self.name = names[0]
        elif _is_someones_terminal(self.name, self._changed):
            raise MissingPort(f"The emulated board on {self.name} has stopped.")


def _usb_ports() -> dict[str, tuple[object, ...]]:
    return {port.device: _usb_identity(port) for port in list_ports.comports() if port.vid}


def _usb_identity(port: ListPortInfo) -> tuple[object, ...]:
    """Cheap adapters all share one short serial number, or have none, so their socket tells them apart."""
    is_unique = len(port.serial_number or "") > 6
    # After the colon comes the interface, for a device with several ports.
    socket, _, interface = (port.location or "").partition(":")
    return port.vid, port.pid, port.serial_number if is_unique else socket, interface


def _identity_of(name: str, usb_ports: dict[str, tuple[object, ...]]) -> tuple[object, ...] | None:
    # Windows takes COM3 in either case, and macOS lists only the `cu.` of each port's two names.
    spellings = (os.path.realpath(name), name, name.upper(), name.replace("/tty.", "/cu."))
    return next((usb_ports[spelling] for spelling in spellings if spelling in usb_ports), None)


def _is_someones_terminal(name: str, changed: int) -> bool:
    """Once an emulator stops, the next terminal window or emulator takes its port's name."""
    if sys.platform == "win32" or not re.fullmatch(r"/dev/(pts/|ttys)\d+", os.path.realpath(name)):
        return False
    made = os.stat(name).st_ctime_ns
    # A new one is the board's only if a link has been pointed at it since.
    is_relinked = os.path.islink(name) and os.lstat(name).st_ctime_ns >= made
    if sys.platform == "linux" and made != changed and not is_relinked:
        return True
    # Ctrl-C is a signal in a terminal window, and never on the emulator's ports.
    with open(os.open(name, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb") as terminal:
        return bool(termios.tcgetattr(terminal)[3] & termios.ISIG)


def _explain(name: str, error: Exception) -> UserError:
    number = getattr(error, "errno", None)
    # On Windows there is no errno, only the text, and a busy port reads as one without permission.
    if number in (errno.ENOENT, errno.ENXIO, errno.ENODEV) or "FileNotFoundError" in str(error):
        return MissingPort(f"There is no port {name}. Check the cable, or leave out --port to search.")
    if number in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return UserError(f"{name} is busy. Stop the sink, Thonny or terminal that has it open.")
    if number in (errno.EACCES, errno.EPERM):
        return UserError(f"No permission to use {name}. Join its group (often `dialout`), and log in again.")
    return UserError(f"{name} is not a working serial port: {error}")


def find_port() -> str:
    """The one port that looks like a board."""
    usb_ports = [port for port in list_ports.comports() if port.vid]
    likely = [port for port in usb_ports if boards_with_usb_id(port.vid, port.pid)] or usb_ports
    if not likely:
        raise UserError(
            "No board is plugged in. Plug one in, or run `motewatch emulate` and give its --port."
        )
    if len(likely) > 1:
        names = ", ".join(f"{port.device} ({port.description})" for port in likely)
        raise UserError(f"Several ports could be the board: {names}. Choose one with --port.")
    return likely[0].device
