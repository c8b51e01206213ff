"""`espnow.ESPNow`, as ports/esp32/modespnow.c and ESP-IDF's esp_now.h have it."""

from standins.sockets import SEND_MS
from standins.world import Wait

BROADCAST = b"\xff" * 6
_FRAME_LIMIT = 250
_PEER_LIMIT = 20
_OVERHEAD = 14  # in the buffer, for each frame
_CODES = {"NOT_INIT": 1, "ARG": 2, "FULL": 4, "NOT_FOUND": 5, "EXIST": 7, "IF": 8}


def _refusal(name):
    return OSError(-(0x3064 + _CODES[name]), f"ESP_ERR_ESPNOW_{name}")


class EspNow:
    def __init__(self, board):
        self.board, self.peers, self.frames = board, [], []
        self.next_buffer_size = 2 * (_OVERHEAD + _FRAME_LIMIT)
        self.buffer_size = 0  # while it is not active

    def _require_active(self):
        if not self.buffer_size:
            raise _refusal("NOT_INIT")

    def config(self, *, rxbuf):
        self.next_buffer_size = rxbuf

    def active(self, is_active=None):
        if is_active:
            self.buffer_size = self.buffer_size or self.next_buffer_size
        elif is_active is not None:
            self.buffer_size, self.peers, self.frames = 0, [], []
        return bool(self.buffer_size)

    def add_peer(self, peer):
        self._require_active()
        if len(peer) != 6:
            raise ValueError("invalid buffer length")
        if peer in self.peers:
            raise _refusal("EXIST")
        if len(self.peers) == _PEER_LIMIT:
            raise _refusal("FULL")
        self.peers.append(peer)

    def get_peers(self):
        self._require_active()
        return tuple((peer, bytes(16), 0, 0, False) for peer in self.peers if peer != BROADCAST)

    def send(self, peer, frame, sync=True):
        self._require_active()
        if not 0 < len(frame) <= _FRAME_LIMIT:
            raise _refusal("ARG")
        if peer not in self.peers:
            raise _refusal("NOT_FOUND")
        if not self.board.station.is_active:
            raise _refusal("IF")
        for board in self.board.world.boards:
            if board is not self.board and peer in (BROADCAST, board.mac):
                board.espnow.hear(self.board.mac, bytes(frame), self.board.station.channel)
        return Wait(SEND_MS, lambda: True)

    def hear(self, sender, frame, channel):
        station = self.board.station
        if not self.buffer_size or not station.is_active:
            return
        if station.channel != channel or (station.dozes and station.isconnected()):
            self.board.misses += 1
        elif (
            sum(_OVERHEAD + len(other) for _, other in [*self.frames, (sender, frame)])
            >= self.buffer_size - 1
        ):
            self.board.overflows += 1
        else:
            self.frames.append((sender, frame))

    def is_readable(self):
        return bool(self.frames)

    def irecv(self, timeout_ms):
        self._require_active()
        assert timeout_ms == 0, "a head must not block here"
        if not self.frames:
            return None, None
        if len(self.frames[0][1]) > _FRAME_LIMIT:  # of ESP-NOW's version 2. The buffer stays out of step
            raise ValueError("ESPNow.recv(): buffer error")
        return self.frames.pop(0)
