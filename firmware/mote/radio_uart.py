"""A UART, wired to another board or to a transparent XBee or LoRa module."""

import machine

from mote.stream import StreamRadio


def connect(id: int, baudrate: int, tx: int | None = None, rx: int | None = None) -> StreamRadio:
    pins = {name: machine.Pin(pin) for name, pin in (("tx", tx), ("rx", rx)) if pin is not None}
    uart = machine.UART(id, baudrate=baudrate, rxbuf=512, timeout=100, **pins)  # type: ignore
    return StreamRadio(uart, uart)
