"""What tests of boards and links share: quick models, cables that misbehave, and waiting."""

import functools
import json
import os
import random
import select
import threading
import time
import tty
from contextlib import closing, contextmanager

import serial

from motewatch.emulator import Emulator
from motewatch.fieldtest.members import PlayedMembers
from motewatch.flashing.enrol import EnrolOptions
from motewatch.flashing.install import Request, flash
from motewatch.records import Column
from motewatch.simulator import Settings, simulate
from motewatch.sink.session import serial_sink, wait_for_heads
from motewatch.site import fleet, upkeep
from motewatch.tables import read_table
from motewatch.tables.known import WSN_DS_FEATURES
from motewatch.training import Options, train_model

COLUMNS = tuple(Column(name) for name in WSN_DS_FEATURES)


def soak(quick, full):
    """MOTEWATCH_SOAK=1 runs the endurance tests at their full length."""
    return full if os.environ.get("MOTEWATCH_SOAK") else quick


@functools.cache
def traffic(seed=0):
    return read_table(simulate(Settings(nodes=60, rounds=120, seed=seed)))


@functools.cache
def model(kind="dnn", seed=0):
    table = traffic()
    return train_model(table.records(COLUMNS), table.labels(), COLUMNS, Options(kind, seed=seed, effort=0.2))


@functools.cache
def sure_record(label):
    """The values of a record that the usual model is surest is of this class."""
    records = traffic().records(COLUMNS)
    return records[model().scores(records)[:, model().classes.index(label)].argmax()].tolist()


def eventually(check, patience=60):
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def one(site, query, *values):
    row = site.db.execute(query, values).fetchone()
    return row and row[0]


def plan_cluster(site, head=1, members=(), **options):
    fleet.add(site, head, "head")
    defaults = {"radio": {"kind": "uart"}, "columns": list(WSN_DS_FEATURES), "round_seconds": 86400}
    fleet.change(site, head, options=json.dumps(defaults | options))
    for node in members:
        fleet.add(site, node, "member")
        upkeep.move(site, node, head)


@contextmanager
def cluster(site, members=range(10, 16), request=None, emulator=None, **options):
    """Head 1 on an emulated board, and its members played by the host."""
    plan_cluster(site, 1, members, **options)
    with Emulator(**{"board": "qemu-m0", "heap_kb": 48, "uarts": 1, **(emulator or {})}) as board:
        flash(site, board.port, request or Request(model(), EnrolOptions(node=1)))
        with closing(PlayedMembers(site, 1, board.uart_ports[0])) as played:
            yield board, played


@contextmanager
def connected(site, port):
    with serial_sink(site, [port]) as sink:
        yield sink, wait_for_heads(sink, patience=30)[0]


class Pump:
    """Copies bytes between file descriptors in a thread, through `self.spoil`."""

    def __init__(self, routes):
        self.routes, self.stopping = routes, threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def spoil(self, data, source):
        return data

    def _run(self):
        while not self.stopping.is_set():
            for source in select.select(list(self.routes), [], [], 0.05)[0]:
                data = self.spoil(os.read(source, 4096), source)
                for target in self.routes[source]:
                    if data and select.select([], [target], [], 0)[1]:
                        os.write(target, data)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self.thread.join()


class Air(Pump):
    """A shared radio channel between emulated UARTs: each hears all the others."""

    def __init__(self, *ports):
        self.ports = [serial.Serial(port) for port in ports]
        ends = [port.fileno() for port in self.ports]
        self.carried = dict.fromkeys(ends, 0)
        super().__init__({end: [other for other in ends if other != end] for end in ends})

    def spoil(self, data, source):
        self.carried[source] += len(data)
        return data

    def __exit__(self, *error):
        super().__exit__()
        for port in self.ports:
            port.close()


class BadCable(Pump):
    """Between a board and `self.port`, it corrupts and drops bytes, and repeats and reorders frames."""

    def __init__(self, board_port, path, byte_faults=0.01, frame_faults=0.1):
        self.board, self.port = serial.Serial(board_port), str(path)
        self.byte_faults, self.frame_faults = byte_faults, frame_faults
        self.random, self.held, self.ends = random.Random(0), {}, ()
        self.plug_in()

    def plug_in(self):
        self.ends = os.openpty()
        tty.setraw(self.ends[1])
        os.symlink(os.ttyname(self.ends[1]), self.port)
        super().__init__({self.ends[0]: [self.board.fileno()], self.board.fileno(): [self.ends[0]]})

    def unplug(self):
        super().__exit__()
        os.unlink(self.port)
        for end in self.ends:
            os.close(end)

    def spoil(self, data, source):
        is_whole = data[:1] == data[-1:] == b"~" and len(data) > 2
        if is_whole and self.random.random() < self.frame_faults:
            # It arrives now, or not, and in any case again after a later frame.
            data, self.held[source] = data * self.random.randrange(3) + self.held.get(source, b""), data
        spoilt = bytearray()
        for byte in data:
            luck = self.random.random() / self.byte_faults
            spoilt += bytes([byte]) if luck >= 1 else self.random.randbytes(1) if luck < 0.5 else b""
        return bytes(spoilt)

    def __exit__(self, *error):
        self.unplug()
        self.board.close()
