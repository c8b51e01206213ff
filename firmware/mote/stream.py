"""Frames on a byte stream: a UART, or the USB console."""

from mote.protocol import ESCAPE, ESCAPED, FRAME_LIMIT


def stuff(frame: bytes) -> bytes:
    for byte in ESCAPED:
        frame = frame.replace(bytes((byte,)), bytes((ESCAPE, byte ^ 0x20)))
    return frame.join((b"~", b"~"))


class Unstuffer:
    def __init__(self) -> None:
        self.rest = b""

    def take(self, data: bytes) -> list[bytes]:
        """The frames that these bytes complete."""
        frames = (self.rest + data).split(b"~")
        # Enough is kept to show that a frame is too long, and no more.
        self.rest = frames.pop()[: 2 * FRAME_LIMIT + 2]
        return [_unstuff(frame) if b"}" in frame else frame for frame in frames if frame]


def _unstuff(frame: bytes) -> bytes:
    for byte in reversed(ESCAPED):
        frame = frame.replace(bytes((ESCAPE, byte ^ 0x20)), bytes((byte,)))
    return frame
