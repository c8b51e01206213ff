"""The USB console as a radio. It also listens for a tool that wants the REPL."""

import select
import sys

from mote.protocol import FLAG, FRAME_LIMIT
from mote.stream import Unstuffer, stuff


class Console:
    def __init__(self) -> None:
        self.source = sys.stdin.buffer
        self.unstuffer = Unstuffer()
        self.previous = FLAG
        self.poller = select.poll()
        self.poller.register(self.source, select.POLLIN)

    def send(self, frame: bytes) -> None:
        sys.stdout.buffer.write(stuff(frame))

    def receive(self) -> list[bytes]:
        # Byte by byte, because the console has no read that does not block.
        data, one = bytearray(), bytearray(1)
        ready, read, previous = self.poller.ipoll, self.source.readinto, self.previous
        for _ in range(FRAME_LIMIT):
            for _ in ready(0):
                break
            else:
                break
            if not read(one):
                break
            # Line noise can turn any byte into Ctrl-C, so it counts only as tools send it:
            # after a carriage return, or twice.
            if one[0] == 3 and previous in (3, 13):
                raise KeyboardInterrupt
            previous = one[0]
            data += one
        self.previous = previous
        return self.unstuffer.take(bytes(data))
