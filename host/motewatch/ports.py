"""Finding and opening serial ports, with a message for each way that it can fail."""

import errno
import os
import re
import sys
import time

import serial
from serial.tools import list_ports

from motewatch.boards import boards_with_usb_id
from motewatch.errors import UserError


class MissingPort(UserError):
    pass


class Port:
    """A board's port. A USB board may come back from a reset under another name, and is followed there."""

    def __init__(self, name: str, baudrate: int = 115200) -> None:
        self.name, self.baudrate = name, baudrate
        self._has_opened = False
        self._usb_identity: tuple[object, ...] | None = None

    def exists(self) -> bool:
        try:
            self.open().close()
        except MissingPort:
            return False
        return True

    def open(self, patience: float = 0) -> serial.Serial:
        """Wait up to `patience` seconds for a port that is gone."""
        deadline = time.monotonic() + patience
        while True:
            try:
                return self._open()
            except UserError:
                # A port that has just come back may not have its permissions yet.
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.1)

    def _open(self) -> serial.Serial:
        usb_ports = {(p.vid, p.pid, p.serial_number, p.interface): p.device for p in list_ports.comports()}
        self.name = usb_ports.get(self._usb_identity, self.name)  # type: ignore[arg-type]
        if self._has_opened and _is_someones_terminal(self.name):
            raise MissingPort(f"The emulated board on {self.name} has stopped.")
        try:
            port = serial.Serial(self.name, self.baudrate, timeout=0.05, write_timeout=2, exclusive=True)
        except serial.SerialException as error:
            raise _explain(self.name, error) from None
        self._has_opened = True
        for identity, device in usb_ports.items():
            # Cheap adapters all share one serial number, so only a board's own USB is followed.
            if device == self.name and len(identity[2] or "") > 6:
                self._usb_identity = identity
        return port


def _is_someones_terminal(name: str) -> bool:
    """Once an emulator stops, the next terminal window takes its port's name."""
    if not re.fullmatch(r"/dev/(pts/|ttys)\d+", os.path.realpath(name)) or not os.path.exists(name):
        return False
    if sys.platform != "win32":
        import termios

        # Ctrl-C is a signal in a terminal window, and never on the emulator's ports.
        with open(os.open(name, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb") as terminal:
            return bool(termios.tcgetattr(terminal)[3] & termios.ISIG)
    return False


def _explain(name: str, error: serial.SerialException) -> UserError:
    # On Windows there is no errno, only the text, and a busy port reads as one without permission.
    if error.errno in (errno.ENOENT, errno.ENXIO, errno.ENODEV) or "FileNotFoundError" in str(error):
        return MissingPort(f"There is no port {name}. Check the cable, or leave out --port to search.")
    if error.errno in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return UserError(f"{name} is busy. Stop the sink, Thonny or terminal that has it open.")
    if error.errno in (errno.EACCES, errno.EPERM):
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
