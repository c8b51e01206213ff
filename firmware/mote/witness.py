"""Catching a node whose counters look honest: others say what they sent it, and we see what arrived."""

import struct
from array import array

from mote.protocol import ALERTING, LIAR
from mote.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from mote.roster import Roster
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
_ALERT_AT = const(8)
_MOST_EVIDENCE = const(16)
_ALERTED = const(128)


class Witness:
    def __init__(self, watch: "Watch", roster: "Roster", flow: tuple[int, int, int]) -> None:
        self.watch, self.roster = watch, roster
        self.flow = flow  # the columns of packets sent, received and forwarded
        self.counts = array("H", bytes(2 * _COUNTS * roster.size))
        self.evidence = bytearray(roster.size)
        self.has_testified = bytearray(
            roster.size
        )  # a member is one witness a round, however often it reports
        self.arrivals_known = False
        watch.sources.append(self)

    def _packets(self, column: int) -> int:
        tally = self.watch.tally
        value = struct.unpack_from("f", tally.record, 4 * tally.places[column])[0]
        return int(min(value, 65535)) if value > 0 else 0

    def _add(self, slot: int, count: int, packets: int) -> None:
        if slot < self.roster.size:
            at = _COUNTS * slot + count
            self.counts[at] = min(self.counts[at] + packets, 65535)

    def hear(self, slot: int, peer: int) -> None:
        """Note the claims in the record that has just been unpacked."""
        sent, received, forwarded = (self._packets(column) for column in self.flow)
        self._add(slot, _RECEIVED, received)
        self._add(slot, _FORWARDED, forwarded)
        peer_slot = self.roster.place(peer)
        if peer_slot < self.roster.size and peer_slot != slot and not self.has_testified[slot]:
            self.has_testified[slot] = 1
            self._add(peer_slot, _TOLD, sent)
            at = _COUNTS * peer_slot + _LOUDEST
            self.counts[at] = max(self.counts[at], sent)

    def arrived(self, slot: int, packets: int) -> None:
        self.arrivals_known = True
        self._add(slot, _ARRIVED, packets)

    def end_round(self) -> None:
        counts = self.counts
        for slot in range(self.roster.size):
            at = _COUNTS * slot
            told, loudest, forwarded, received, arrived, received_before, arrived_before = counts[
                at : at + _COUNTS
            ]
            # The loudest witness is left out, so that one liar cannot frame an honest node.
            denies = told - loudest > 2 * (received + received_before) + _SLACK
            boasts = self.arrivals_known and forwarded > 2 * (arrived + arrived_before) + _SLACK
            for count in range(_RECEIVED_BEFORE):
                counts[at + count] = 0
            counts[at + _RECEIVED_BEFORE], counts[at + _ARRIVED_BEFORE] = received, arrived
            self.has_testified[slot] = 0
            self._weigh(slot, denies or boasts)

    def _weigh(self, slot: int, is_struck: bool) -> None:
        alerted, evidence = self.evidence[slot] & _ALERTED, self.evidence[slot] & 127
        evidence = min(evidence + _STRIKE, _MOST_EVIDENCE) if is_struck else max(evidence - 1, 0)
        is_new = evidence >= _ALERT_AT and not alerted
        self.evidence[slot] = evidence and evidence | (_ALERTED if is_new else alerted)
        if is_new:
            self.watch.alert(self.roster.nodes[slot], LIAR, "liar")

    def elements(self) -> "Iterator[tuple[int, int, int]]":
        for slot in range(self.roster.size):
            if self.evidence[slot] & _ALERTED:
                yield self.roster.nodes[slot], LIAR, ALERTING
