"""Alerts as JSON lines in the shape of Suricata's EVE, each written once."""

import ipaddress
import json
import os
import socket
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from motewatch.site import Site, alerts

ROTATE_BYTES = 32 << 20

_BATCH = 200
_OWN_FIELDS = ("id", "node", "name", "head", "source", "kind", "model", "time_is_exact")
_TAIL_BYTES = 1 << 20  # more than a batch can fill
_FIRST_SIGNATURE = 1_000_000  # Suricata leaves the million from here to local rules

# By an alert's source: its category, and its severity, where 1 is the gravest.
_SOURCES = {
    "model": ("Attack on a sensor network", 1),
    "witness": ("Attack on a sensor network", 1),
    "sensor": ("Faulty or lying sensor", 2),
    "silence": ("Silent node", 3),
    "blind": ("Part of the network cannot be seen", 2),
    "drift": ("Model does not fit the network", 2),
}


class EveFeed:
    """Lines are on disk before the database notes them. After a crash in between, the file's end tells."""

    def __init__(self, site: Site, path: Path) -> None:
        self.site, self.path = site, path
        self._is_in_step = False
        self.path.touch(0o640)

    def catch_up(self) -> None:
        while batch := alerts.find(self.site, after=alerts.last_fed(self.site, "eve"), limit=_BATCH):
            if self._is_in_step and self.path.exists() and self.path.stat().st_size >= ROTATE_BYTES:
                self.path.replace(f"{self.path}.1")
            was_in_step, self._is_in_step = self._is_in_step, False
            # Opened afresh each time, so that logrotate may move the file away.
            with open(self.path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o640)) as file:
                written = b"" if was_in_step else _mend_tail(file)
                lines = [json.dumps(event(self.site, alert)).encode() + b"\n" for alert in batch]
                file.writelines(line for line in lines if _identity(line) not in written)
                file.flush()
                os.fsync(file.fileno())
            alerts.note_fed(self.site, "eve", batch[-1].id)
            self._is_in_step = True


def _mend_tail(file: BinaryIO) -> bytes:
    """Cut off a torn last line, and return the whole lines before it."""
    start = file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    tail = file.read()
    whole = tail[: tail.rfind(b"\n") + 1]
    file.truncate(start + len(whole))
    return whole


def _identity(line: bytes) -> bytes:
    """The time and id that a line starts with. A restored backup uses ids again, but at other times."""
    return line[: line.index(b'"event_type"')]


def event(site: Site, alert: alerts.Alert) -> dict[str, Any]:
    category, severity = _SOURCES[alert.source]
    signature = f"MOTEWATCH {alert.source} {alert.kind}"
    return {
        "timestamp": datetime.fromtimestamp(alert.began, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f%z"),
        "flow_id": alert.id,
        "event_type": "alert",
        "host": socket.gethostname(),
        "src_ip": _address(site, alert.node),
        "dest_ip": _address(site, alert.head),
        "proto": "WSN",
        "alert": {
            "action": "allowed",
            "gid": 1,
            "signature_id": _FIRST_SIGNATURE + zlib.crc32(signature.encode()) % 1_000_000,
            "rev": 1,
            "signature": signature,
            "category": category,
            "severity": severity,
        },
        "motewatch": {
            "version": 1,
            "site": site.keys.site_id,
            **{key: getattr(alert, key) for key in _OWN_FIELDS},
        },
    }


def _address(site: Site, node: int) -> str:
    """Collectors sort by IP address, and motes have none. Each gets a private one, from its number."""
    return str(ipaddress.IPv6Address(int(f"fd{site.keys.site_id[:10]}", 16) << 80 | node))
