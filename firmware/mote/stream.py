"""Frames on a byte stream: a UART, or the USB console."""

import select

from mote.protocol import ESCAPE, ESCAPED, FLAG, FRAME_LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def stuff(frame: bytes) -> bytes:
    for byte in ESCAPED:
        frame = frame.replace(bytes((byte,)), bytes((ESCAPE, byte ^ 0x20)))
    return b"~" + frame + b"~"


class Unstuffer:
    def __init__(self) -> None:
        # The spare byte lets the receiver see that a frame was too long.
        self.buffer = bytearray(FRAME_LIMIT + 1)
        self.size = 0
        self.flip = 0

    def take(self, byte: int) -> bytes | None:
        """The frame that this byte ends, if any."""
        size, flip = self.size, self.flip
        self.flip = 0
        if byte == FLAG:
            self.size = 0
            return bytes(memoryview(self.buffer)[:size]) if size else None
        if byte == ESCAPE:
            self.flip = 0x20
        elif size <= FRAME_LIMIT:
            self.buffer[size] = byte ^ flip
            self.size = size + 1
        return None


class StreamRadio:
    """Like every radio, it has `send`, `receive`, and a `source` that `select.poll` can wait for."""

    def __init__(self, source: "Any", output: "Any", is_console: bool = False) -> None:
        self.source = source
        self.output = output
        self.is_console = is_console
        self.unstuffer = Unstuffer()
        self.byte = bytearray(1)
        self.previous = FLAG
        self.poller = select.poll()
        self.poller.register(source, select.POLLIN)

    def send(self, frame: bytes) -> None:
        self.output.write(stuff(frame))

    def receive(self) -> bytes | None:
        # Byte by byte, because the console has no read that does not block.
        one, take, ready, read = self.byte, self.unstuffer.take, self.poller.ipoll, self.source.readinto
        for _ in range(2 * FRAME_LIMIT):
            if not next(ready(0), None) or not read(one):
                break
            byte, previous = one[0], self.previous
            self.previous = byte
            # Line noise can turn any byte into Ctrl-C, so it counts only as tools send it:
            # after a carriage return, or twice.
            if byte == 3 and self.is_console and previous in (3, 13):
                raise KeyboardInterrupt
            frame = take(byte)
            if frame:
                return frame
        return None
