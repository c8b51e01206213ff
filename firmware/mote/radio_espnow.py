"""ESP-NOW. It broadcasts unless given a peer, so that neither 20 peers nor a replaced board is a limit."""

import espnow
import network


class EspNow:
    def __init__(self, channel: int = 1, peer: bytes = b"\xff" * 6) -> None:
        wifi = network.WLAN(network.STA_IF)
        wifi.active(True)
        if not wifi.isconnected():  # else the access point has chosen the channel
            wifi.config(channel=channel)
        wifi.config(pm=wifi.PM_NONE)  # a dozing receiver misses frames
        self.peer = peer
        # One object serves the whole board, so a head's other radio may have started it already.
        self.source = espnow.ESPNow()
        if not self.source.active():
            self.source.config(rxbuf=4096)  # members tend to report at the same moment
            self.source.active(True)
        if all(known[0] != peer for known in self.source.get_peers()):
            self.source.add_peer(peer)

    def send(self, frame: bytes) -> None:
        try:
            self.source.send(self.peer, frame, False)
        except OSError:
            pass  # as a lost frame, which the sender repeats

    def receive(self) -> list[bytes]:
        frame = self.source.irecv(0)[1]
        return [bytes(frame)] if frame else []
