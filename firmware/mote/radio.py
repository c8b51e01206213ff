"""Opening a radio from its settings. Each kind is a module of its own, linked only when used."""

from typing import Any, Protocol


class Radio(Protocol):
    source: Any  # what `select.poll` waits for

    def send(self, frame: bytes) -> None: ...

    def receive(self) -> list[bytes]:
        """Some of the frames that have come, without waiting."""


def open_radio(settings: tuple[str, dict[str, Any]]) -> Radio:
    kind, options = settings
    if kind == "uart":
        from mote.radio_uart import Uart

        return Uart(**options)
    if kind == "udp":
        from mote.radio_udp import Udp

        return Udp(**options)
    from mote.radio_espnow import EspNow

    return EspNow(**options)
