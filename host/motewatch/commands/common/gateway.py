"""What the `sink` and `bridge` commands share: their options, and opening their boards' links."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motewatch.commands.common.arguments import say

if TYPE_CHECKING:
    from motewatch.sink.links import Link

UDP_PORT = 4750

Ports = Annotated[list[str] | None, typer.Option("--port", help="The serial port of a head or relay.")]
Baud = Annotated[
    int,
    typer.Option(
        "--baud", min=300, max=100_000_000, help="The speed of ports that are not a board's own USB."
    ),
]
Udp = Annotated[str | None, typer.Option("--udp", metavar="HOST:PORT", help="Listen for heads on UDP.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for ports or a broker that are not there yet.")]
MQTT = typer.Option("--mqtt", metavar="URL", help="The broker: mqtt[s]://[USER@]HOST[:PORT][/PREFIX].")
PasswordFile = Annotated[
    Path | None, typer.Option("--mqtt-password-file", help="A file that holds the broker's password.")
]
Authority = Annotated[
    Path | None,
    typer.Option("--mqtt-ca", help="Who signed the broker's certificate. [default: the system's]"),
]
ClientCertificate = Annotated[
    Path | None, typer.Option("--mqtt-cert", help="A client certificate and its key, in one PEM file.")
]


@contextmanager
def board_links(ports: Sequence[str], baud: int, udp: str | None, wait: bool) -> Iterator["list[Link]"]:
    from motewatch.addresses import parse_address
    from motewatch.sink.links import SerialLink, UdpLink

    with ExitStack() as stack:
        links: list[Link] = [
            stack.enter_context(closing(SerialLink(port, baud, wait))) for port in dict.fromkeys(ports)
        ]
        if udp:
            address = parse_address(udp, UDP_PORT)
            links.append(stack.enter_context(closing(UdpLink(*address))))
            if address.is_loopback:
                say(
                    f"Only this machine can reach UDP on {address}. For heads on Wi-Fi, give 0.0.0.0 as the host."
                )
        yield links
