"""Opening a radio from its settings. Each kind is a module of its own, loaded only when used."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Radio(Protocol):
        source: Any  # what `select.poll` waits for

        def send(self, frame: bytes) -> None: ...

        def receive(self) -> bytes | None:
            """The next frame, without waiting."""


def open_radio(settings: "tuple[str, dict[str, Any]]") -> "Radio":
    kind, options = settings
    return __import__("mote.radio_" + kind, None, None, ("connect",)).connect(**options)
