"""lwIP's `socket`, for UDP. Only what is meant for an address in `World.on_loopback` leaves this process."""

import errno
import re
import select
import socket
from contextlib import suppress
from types import SimpleNamespace

from mote.protocol import UPLOAD
from standins.world import Wait

_DEAD_DNS_MS = 21_000  # seven seconds for each of three servers
SEND_MS = 10  # stands for all the work that a frame makes, during which others pile up


def socket_module(board, datagrams):
    """`datagrams` is how many a socket holds."""

    def getaddrinfo(host, port):
        world = board.world
        if re.fullmatch(r"\d+\.\d+\.\d+\.\d+", host):
            return [(2, 2, 0, "", (host, port))]
        if not board.station.is_online() or not world.access_point.has_dns:
            return Wait(_DEAD_DNS_MS, lambda: OSError(-202))
        return getaddrinfo(world.names[host], port) if host in world.names else OSError(-202)

    return SimpleNamespace(
        AF_INET=2,
        SOCK_DGRAM=2,
        SOL_SOCKET=4095,
        SO_REUSEADDR=4,
        socket=lambda family, kind: Socket(board, datagrams),
        getaddrinfo=getaddrinfo,
    )


class Socket:
    def __init__(self, board, datagrams):
        self.board, self.room, self.queue = board, datagrams, []
        self.port, self.blocks, self.far_end = 49152 + len(board.sockets), True, None
        self.loopback = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.loopback.bind(("127.0.0.1", 0))
        self.loopback.setblocking(False)
        board.sockets.append(self)

    def close(self):
        self.loopback.close()

    def setblocking(self, blocks):
        self.blocks = blocks

    def setsockopt(self, level, option, value):
        pass

    def bind(self, address):
        self.port = address[1]

    def sendto(self, data, address):
        world = self.board.world
        if not self.board.station.isconnected():
            raise OSError(errno.EHOSTUNREACH)
        if not self.board.station.is_online():
            pass  # it has yet to miss its access point
        elif address in world.on_loopback:
            self.far_end = address
            self.loopback.sendto(data, ("127.0.0.1", world.on_loopback[address]))
            if data[0] == UPLOAD:  # the sink runs by the wall clock, so the boards' clock waits for it
                select.select([self.loopback], [], [], 30)
        else:
            for other in (other for board in world.boards for other in board.sockets):
                if (other.board.address, other.port) == address:
                    other.deliver(bytes(data), (self.board.address, self.port))
        return Wait(SEND_MS, lambda: len(data))

    def deliver(self, data, sender):
        if len(self.queue) >= self.room:
            self.board.overflows += 1
        elif self.board.station.is_online():
            self.queue.append((data, sender))

    def is_readable(self):
        with suppress(BlockingIOError):
            while self.far_end:
                self.deliver(self.loopback.recv(2048), self.far_end)
        return bool(self.queue)

    def recvfrom(self, size):
        if not self.is_readable():
            assert not self.blocks, "it would wait for ever"
            raise OSError(errno.EAGAIN)
        data, sender = self.queue.pop(0)
        return data[:size], sender
