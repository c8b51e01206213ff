"""MicroPython's raw REPL, over mpremote, with a timeout on everything and verified writes."""

import ast
import base64
import hashlib
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, Self

from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from motewatch.errors import UserError
from motewatch.ports import PORT_ERRORS, Port

_PROMPT = b"raw REPL; CTRL-B to exit\r\n"
_END = b"\x04"
_FAULT = b"\nCPU fault "  # an emulated board says this and resets
_CHUNK_BYTES = 768  # small enough for a crowded heap
_POLL_SECONDS = 0.002
_RESET_SECONDS, _RETURN_SECONDS = 3, 5  # at most, for a USB port to vanish, and to come back
_LINK_ERRORS = (TransportError, struct.error, *PORT_ERRORS)  # mpremote unpacks what it reads, however short

_DIGEST = """\
def _digest(path):
 import binascii, hashlib
 digest, buffer = hashlib.sha256(), memoryview(bytearray(256))
 with open(path, 'rb') as file:
  while count := file.readinto(buffer):
   digest.update(buffer[:count])
 print(binascii.hexlify(digest.digest()).decode())
_digest({path!r})
del _digest
"""

_READ = """\
import binascii
try:
 with open({path!r}, 'rb') as _file:
  while _data := _file.read(192):
   print(binascii.b2a_base64(_data).decode())
except OSError:
 print('-')
"""


class BoardError(UserError):
    """The board did not answer, or the code that it ran raised an exception."""


class Repl:
    """Opening it interrupts the board's program and, by default, soft-resets without running main.py."""

    def __init__(
        self, port: str, timeout: float = 30, soft_reset: bool = True, patience: float | None = None
    ) -> None:
        self.port, self.timeout = port, timeout
        self._port = Port(port)
        self._is_silent = False  # once it is, tidying up does not wait for it again and again
        self._transport = SerialTransport("loop://")  # it gets our port, which says why it failed to open
        self._open()
        try:
            self.interrupt(patience)
            if soft_reset:
                self.soft_reset()
        except BaseException:
            self.close()
            raise

    def _open(self, patience: float = 0) -> None:
        # mpremote blocks for ever on a silent port without timeouts.
        self.serial = self._transport.serial = self._port.open(patience, self.timeout, self.timeout)
        self.port, self._is_silent = self._port.name, False

    def restart(self) -> None:
        """Reset the whole board, which then runs main.py. The port is left closed, and ready for the next tool."""
        was_there = not self._is_silent
        # A USB board is gone before it can answer.
        with suppress(BoardError):
            self.start("import machine, time\ntime.sleep_ms(50)\nmachine.reset()")
        has_vanished = was_there and self._vanishes(_RESET_SECONDS if self._port.may_vanish else 0.2)
        self.close()
        if has_vanished:
            self._port.wait_until_back(min(self.timeout, _RETURN_SECONDS))

    def _vanishes(self, seconds: float) -> bool:
        """A board that speaks has come through its reset with its port."""
        deadline = time.monotonic() + seconds
        try:
            with self._link():
                while time.monotonic() < deadline and not self.serial.in_waiting:
                    time.sleep(_POLL_SECONDS)
        except BoardError:
            return True
        return False

    def reconnect(self) -> None:
        """Get back in after `restart`."""
        for is_last_try in (False, True):
            self._open(self.timeout)
            try:
                return self.interrupt()
            except BoardError:  # it may have been the old port, just before it vanished
                self.close()
                if is_last_try:
                    raise
        return None

    def interrupt(self, timeout: float | None = None) -> None:
        """Stop whatever runs and enter the raw REPL. A booting board misses requests, so repeat them."""
        deadline, patience = time.monotonic() + (timeout or (1 if self._is_silent else self.timeout)), 0.1
        with self._link():
            while time.monotonic() < deadline:
                self.serial.reset_input_buffer()
                self.serial.write(b"\r\x03\x03\r\x01")
                if self._read_until(_PROMPT, patience).endswith(_PROMPT) and self._synchronise():
                    self._is_silent = False
                    return
                patience = min(patience * 2, 1)
        self._is_silent = True
        raise BoardError(f"No MicroPython prompt on {self.port}. Check that the board runs it, or reset it.")

    def soft_reset(self) -> None:
        """Start afresh with an empty heap. boot.py runs, and main.py does not."""
        with self._link():
            self.serial.write(_END)
            self._expect(b"soft reboot\r\n", self.timeout)
            self._expect(_PROMPT, self.timeout)

    def start(self, code: str) -> None:
        """Run `code` without waiting for it. `serial` is then its stdin and stdout."""
        if self._is_silent:
            raise BoardError(f"Lost the board on {self.port}. Check its cable and power.")
        with self._link():
            self._transport.exec_raw_no_follow(code)

    def exec(self, code: str, timeout: float | None = None) -> str:
        """Run `code` and return what it printed."""
        self.start(code)
        return self.finish(timeout)

    def evaluate_last(self, code: str) -> Any:
        """Run `code`, and return the literal that it printed last."""
        return ast.literal_eval(self.exec(code).splitlines()[-1])

    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if there is none."""
        lines = self.exec(_READ.format(path=path)).split()
        return None if lines == ["-"] else b"".join(map(base64.b64decode, lines))

    def finish(self, timeout: float | None = None) -> str:
        """Wait for the code that `start` began, and return what it printed."""
        with self._link():
            output = _text(self._expect(_END, timeout or self.timeout))
            error = _text(self._expect(_END, self.timeout))
        if error:
            raise BoardError(f"The board on {self.port} raised an exception:\n{output}{error.rstrip()}")
        return output

    def write(self, path: str, data: bytes) -> None:
        """Write a file and its folders. It takes its name only after it has read back right."""
        draft = f"{path}.part"
        for folder in reversed(PurePosixPath(path).parents[:-1]):
            self.exec(f"import os\ntry: os.mkdir({str(folder)!r})\nexcept OSError: pass")
        self.exec(f"from binascii import a2b_base64 as _decode\n_file = open({draft!r}, 'wb')")
        for start in range(0, len(data), _CHUNK_BYTES):
            self.exec(f"_file.write(_decode({base64.b64encode(data[start : start + _CHUNK_BYTES])!r}))")
        digest = self.exec("_file.close()\ndel _file, _decode\n" + _DIGEST.format(path=draft))
        if digest.strip() != hashlib.sha256(data).hexdigest():
            raise BoardError(f"{path} read back wrong from {self.port}. Check the cable, and try again.")
        self.exec(f"import os\nos.rename({draft!r}, {path!r})")

    def close(self) -> None:
        """Free the port. The board stays as it is."""
        self._is_silent = True
        self.serial.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _synchronise(self) -> bool:
        """Read past the prompts that repeated requests have left, up to the answer to a new question."""
        token = str(time.monotonic_ns()).encode()
        self.serial.write(b"print('%s')\x04" % token)
        answer = b"OK%s\r\n\x04\x04" % token
        return self._read_until(answer, min(self.timeout, 3)).endswith(answer)

    def _read_until(self, ending: bytes, timeout: float) -> bytes:
        data, deadline = bytearray(), time.monotonic() + timeout
        while not data.endswith(ending) and time.monotonic() < deadline:
            # A read would wait out the port's own timeout, which must stay as it is.
            if not self.serial.in_waiting:
                time.sleep(_POLL_SECONDS)
                continue
            data += self.serial.read(1)
            if data.endswith(_FAULT) and ending == _END:
                fault = _text(_FAULT + self.serial.readline()).strip()
                raise BoardError(f"The board on {self.port} crashed: {fault}")
        return bytes(data)

    def _expect(self, ending: bytes, timeout: float) -> bytes:
        data = self._read_until(ending, timeout)
        if not data.endswith(ending):
            self._is_silent = True
            raise BoardError(
                f"The board on {self.port} did not finish in {timeout:g} s. {_text(data[-300:])}"
            )
        return data.removesuffix(ending)

    @contextmanager
    def _link(self) -> Iterator[None]:
        try:
            if not self.serial.is_open:
                raise TransportError("its port is closed")
            yield
        except _LINK_ERRORS as error:
            self._is_silent = True
            raise BoardError(f"Lost the board on {self.port}: {error}. Check its cable and power.") from error


def _text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\r\n", "\n")
