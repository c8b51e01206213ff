"""Network addresses as people type them."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from motewatch.errors import UserError

LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        address = ip_address(self.host)
        return address.is_loopback if address else self.host == "localhost"


def parse_address(text: str, default_port: int) -> Address:
    """HOST:PORT, or either alone. With no host it is loopback."""
    text = text.strip()
    try:
        parts = urlsplit(f"//:{text}" if text.isdecimal() else f"//{text}")
        if not parts.path and parts.username is None:
            return Address(parts.hostname or LOOPBACK, default_port if parts.port is None else parts.port)
    except ValueError:
        pass
    raise UserError(f"{text!r} is not an address. Give HOST:PORT, such as {LOOPBACK}:{default_port}.")


def ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
