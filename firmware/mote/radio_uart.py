"""A UART, wired to another board or to a transparent XBee or LoRa module."""

import machine

from mote import settings
from mote.protocol import FRAME_LIMIT
from mote.stream import Unstuffer, stuff


class Uart:
    def __init__(
        self, id: int, baudrate: int, tx: int | str | None = None, rx: int | str | None = None
    ) -> None:
        pins: dict = {name: machine.Pin(pin) for name, pin in (("tx", tx), ("rx", rx)) if pin is not None}
        # The timeout is for writes, which some ports cut short without one.
        if settings.UART_TAKES_RXBUF:
            self.source = machine.UART(id, baudrate=baudrate, timeout=1000, rxbuf=1024, **pins)
        else:
            self.source = machine.UART(id, baudrate=baudrate, timeout=1000, **pins)
        self.unstuffer = Unstuffer()

    def send(self, frame: bytes) -> None:
        self.source.write(stuff(frame))

    def receive(self) -> list[bytes]:
        waiting = min(self.source.any(), FRAME_LIMIT)
        return self.unstuffer.take(self.source.read(waiting) or b"") if waiting else []
