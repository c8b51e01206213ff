"""A head's side of the talk with its members, round by round."""

import struct
from array import array
from collections.abc import Iterator
from typing import Any

from mote import protocol, settings, wire
from mote.radio import Radio
from mote.roster import Roster
from mote.unpacking import unpack
from mote.viper import const
from mote.watch import Watch

_REPORTS_A_ROUND = const(16)  # more than this from one member are dropped, and counted
_SILENT_AFTER = const(4)  # rounds
_NAMED_SILENT = const(255)


class Cluster:
    def __init__(self, watch: Watch, radio: Radio, drops: list[int]) -> None:
        self.watch, self.radio, self.drops = watch, radio, drops
        self.roster = roster = Roster(settings.CODE + "roster", settings.UPDATE_KEY)
        # Numbers start afresh at each boot, and a report must name the boot. So nothing
        # can be replayed across a reset, and neither side writes to flash.
        self.sequences = array("I", bytes(4 * roster.size))
        self.reports = bytearray(roster.size)
        self.missed = bytearray(roster.size)
        self.round_began = watch.opened
        self.drill = (0, 0, b"")  # node, until what age, attack
        self.witness: Any = None
        self.sensors: Any = None
        watch.sources.append(self)
        if settings.FLOW:
            from mote.witness import Witness

            self.witness = Witness(watch, roster, settings.FLOW)
        if settings.CHANNELS and roster.size:
            from mote.sensors import Sensors

            self.sensors = Sensors(watch, roster)

    def receive(self, frame: bytes, node: int, their_boot: int, sequence: int) -> None:
        roster, drops = self.roster, self.drops
        member = roster.place(node)
        if member == len(roster.nodes):
            return  # another head's member, on the same air
        term = int.from_bytes(frame[protocol.HEADER_SIZE : protocol.HEADER_SIZE + 4], "little")
        if term < roster.terms[member]:
            self.radio.send(roster.assignment(member))
            return
        if member >= roster.size or term > roster.terms[member]:
            return
        if self.reports[member] >= _REPORTS_A_ROUND:
            drops[protocol.EXCESS] += 1
            return
        key = roster.key(member)
        payload = wire.unseal(key, frame)
        if payload is None:
            drops[protocol.FORGED] += 1
            return
        boot, last = self.watch.outbox.clock.boot, self.sequences[member]
        is_new = their_boot == boot and sequence > last
        if is_new:
            self.sequences[member] = last = sequence
        elif their_boot:  # boot 0 only asks where to start
            drops[protocol.REPLAYED] += 1
        if their_boot == boot and sequence == last:
            self.radio.send(wire.seal(key, protocol.ADVICE, node, boot, last, self._advice(node), frame))
        else:
            self.radio.send(wire.seal(key, protocol.RETRY_REPORT, node, boot, last, b"", frame))
        if is_new:
            self.reports[member] += 1
            if not self._judge(member, node, payload):
                drops[protocol.MALFORMED] += 1

    def _advice(self, node: int) -> bytes:
        drilled, until, attack = self.drill
        is_drilling = node == drilled and self.watch.outbox.clock.age < until
        return bytes((self.sensors.interval if self.sensors else 1,)) + (attack if is_drilling else b"")

    def _judge(self, member: int, node: int, payload: bytes) -> bool:
        watch = self.watch
        tally = watch.tally
        if len(payload) <= protocol.REPORT_START_SIZE:
            return False
        _, layout, acting, peer = struct.unpack_from(protocol.REPORT_START, payload)
        # The padding keeps a record that is cut short from being read past its end.
        padded = payload + bytes(5 * len(tally.places))
        if layout != settings.LAYOUT or unpack(
            padded, protocol.REPORT_START_SIZE, tally.record, tally.places
        ) != len(payload):
            return False
        if self.witness:
            self.witness.hear(member, peer)
        if self.sensors:
            self.sensors.hear(member)
        # Only the member that was told to may claim a drill, or any could label its own records.
        drilled = bool(acting) and node == self.drill[0]
        prefix = node.to_bytes(3, "little") + bytes((protocol.OTHER_LABEL if drilled else protocol.NO_LABEL,))
        watch.observe(prefix + payload[protocol.REPORT_START_SIZE :], peer, drilled)
        return True

    def arrived(self, node: int, packets: int) -> None:
        if self.witness:
            self.witness.arrived(self.roster.place(node), packets)

    def poll(self, now: int) -> None:
        if now - self.round_began >= settings.ROUND_SECONDS * (self.sensors.interval if self.sensors else 1):
            self.end_round(now)

    def end_round(self, now: int) -> None:
        self.round_began = now
        if self.witness:
            self.witness.end_round()
        if self.sensors:
            self.sensors.end_round()
        missed = self.missed
        for member in range(self.roster.size):
            if self.reports[member]:
                self.reports[member] = missed[member] = 0
            elif missed[member] < _SILENT_AFTER - 1:
                missed[member] += 1
            elif missed[member] != _NAMED_SILENT:
                missed[member] = _NAMED_SILENT
                self.watch.alert(self.roster.nodes[member], protocol.SILENT, "silent")

    def elements(self) -> Iterator[tuple[int, int, int]]:
        for member in range(self.roster.size):
            if self.missed[member] == _NAMED_SILENT:
                yield self.roster.nodes[member], protocol.SILENT, protocol.ALERTING

    def save(self) -> None:
        if self.sensors:
            self.sensors.save()
