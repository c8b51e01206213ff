"""Catching a node whose counters look honest: others say what they sent it, and we see what arrived."""

import struct
from array import array
from collections.abc import Iterator

from mote.counting import ALERT_AT, ALERTED, EVIDENCE, MOST_EVIDENCE
from mote.protocol import ALERTING, LIAR
from mote.roster import Roster
from mote.viper import const
from mote.watch import Watch

# The packet counts kept for each member. Those that speak for it are kept for one more round,
# because the head's rounds need not begin when the network's do.
_TOLD = const(0)  # what others say that they sent to it
_LOUDEST = const(1)  # the most that one of them says
_FORWARDED = const(2)  # what it says that it passed on
_RECEIVED = const(3)  # what it says that it received
_ARRIVED = const(4)  # what really came from it
_RECEIVED_BEFORE = const(5)
_ARRIVED_BEFORE = const(6)
_COUNTS = const(7)

_SLACK = const(4)  # packets
_STRIKE = const(5)  # evidence, of which a round takes one away: two strikes close together alert


class Witness:
    def __init__(self, watch: Watch, roster: Roster, flow: tuple[int, int, int]) -> None:
        self.watch, self.roster = watch, roster
        self.flow = flow  # the columns of packets sent, received and forwarded
        self.counts = array("H", bytes(2 * _COUNTS * roster.size))
        self.evidence = bytearray(roster.size)
        self.has_testified = bytearray(roster.size)  # a member is one witness a round
        self.arrivals_known = False
        watch.sources.append(self)

    def _packets(self, column: int) -> int:
        tally = self.watch.tally
        value = struct.unpack_from("f", tally.record, 4 * tally.places[column])[0]
        return int(min(value, 65535)) if value > 0 else 0

    def _add(self, member: int, count: int, packets: int) -> None:
        if member < self.roster.size:
            at = _COUNTS * member + count
            self.counts[at] = min(self.counts[at] + packets, 65535)

    def hear(self, member: int, peer: int) -> None:
        """Note the claims in the record that has just been unpacked."""
        sent, received, forwarded = (self._packets(column) for column in self.flow)
        self._add(member, _RECEIVED, received)
        self._add(member, _FORWARDED, forwarded)
        parent = self.roster.place(peer)
        if parent < self.roster.size and parent != member and not self.has_testified[member]:
            self.has_testified[member] = 1
            self._add(parent, _TOLD, sent)
            at = _COUNTS * parent + _LOUDEST
            self.counts[at] = max(self.counts[at], sent)

    def arrived(self, member: int, packets: int) -> None:
        self.arrivals_known = True
        self._add(member, _ARRIVED, packets)

    def end_round(self) -> None:
        counts = self.counts
        for member in range(self.roster.size):
            at = _COUNTS * member
            told, loudest, forwarded, received, arrived, received_before, arrived_before = counts[
                at : at + _COUNTS
            ]
            # The loudest witness is left out, so that one liar cannot frame an honest node.
            denies = told - loudest > 2 * (received + received_before) + _SLACK
            boasts = self.arrivals_known and forwarded > 2 * (arrived + arrived_before) + _SLACK
            for count in range(_RECEIVED_BEFORE):
                counts[at + count] = 0
            counts[at + _RECEIVED_BEFORE], counts[at + _ARRIVED_BEFORE] = received, arrived
            self.has_testified[member] = 0
            self._weigh(member, denies or boasts)

    def _weigh(self, member: int, is_struck: bool) -> None:
        alerted, evidence = self.evidence[member] & ALERTED, self.evidence[member] & EVIDENCE
        evidence = min(evidence + _STRIKE, MOST_EVIDENCE) if is_struck else max(evidence - 1, 0)
        is_new = evidence >= ALERT_AT and not alerted
        self.evidence[member] = evidence and evidence | (ALERTED if is_new else alerted)
        if is_new:
            self.watch.alert(self.roster.nodes[member], LIAR, "liar")

    def elements(self) -> Iterator[tuple[int, int, int]]:
        for member in range(self.roster.size):
            if self.evidence[member] & ALERTED:
                yield self.roster.nodes[member], LIAR, ALERTING
