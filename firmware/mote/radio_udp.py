"""UDP, over Wi-Fi where the settings name a network."""

import socket
import time
from typing import Any

from mote.protocol import FRAME_LIMIT


class Udp:
    """Sends to `host`, or with no host listens on `port` and replies to the latest sender."""

    def __init__(self, port: int, host: str = "", ssid: str = "", password: str = "") -> None:
        self.host, self.port, self.login = host, port, (ssid, password)
        self.peer: Any = None
        self.wifi: Any = None
        self.joined_at = time.ticks_ms()
        if ssid:
            import network

            self.wifi = network.WLAN(network.STA_IF)
            self.wifi.active(True)
            self._join()
        self.source = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.source.setblocking(False)
        if not host:
            self.source.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.source.bind(socket.getaddrinfo("0.0.0.0", port)[0][-1])

    def aim(self, address: str) -> None:
        self.host, port = address.split(":")
        self.port, self.peer = int(port), None

    def _join(self) -> None:
        self.joined_at = time.ticks_ms()
        if not self.wifi.isconnected():
            try:
                self.wifi.connect(*self.login)
            except OSError:
                pass  # the driver is still busy with the last attempt

    def is_ready(self) -> bool:
        # `abs`, because after six quiet days the difference wraps.
        if self.wifi and abs(time.ticks_diff(time.ticks_ms(), self.joined_at)) > 30_000:
            self._join()
        return not self.wifi or self.wifi.isconnected()

    def send(self, frame: bytes) -> None:
        try:
            if self.is_ready():
                self.peer = self.peer or socket.getaddrinfo(self.host, self.port)[0][-1]
                self.source.sendto(frame, self.peer)
        except OSError:
            pass  # as a lost datagram, which the sender repeats

    def receive(self) -> list[bytes]:
        self.is_ready()
        try:
            frame, sender = self.source.recvfrom(FRAME_LIMIT + 1)
        except OSError:
            return []
        if not self.host:
            self.peer = sender
        return [frame] if frame else []
