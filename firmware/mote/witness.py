"""Catching a node whose counters look honest: others say what they sent it, and we see what arrived.

The head's rounds need not begin when the network's do, so a node is checked from one of its own reports to
the next. Whatever is said of it in between belongs to one of those two, unless a report was lost.
"""

import struct
from array import array

from mote.counting import ALERT_AT, MOST_EVIDENCE
from mote.protocol import LIAR
from mote.troubles import DOUBTS, SIZE, STRIKES, Troubles
from mote.viper import const

# What is kept for each member since it was last checked. The first six count packets.
_TOLD = const(0)  # what others say that they sent to it
_LOUDEST = const(1)  # the most that one of them says
_RECEIVED = const(2)  # what it says that it received
_FORWARDED = const(3)  # what it says that it passed on
_ARRIVED = const(4)  # what really came from it
_ARRIVED_BEFORE = const(5)
_UNANSWERED = const(6)  # what was told of it in the last round that it missed
_LOUDEST_WITNESS = const(7)
_ROUNDS = const(8)  # that have ended
_HAS_TESTIFIED = const(9)  # a member is one witness a round, however often it reports
_IS_STRUCK = const(10)
_COUNTS = const(11)

_MOST = const(65535)
_SLACK = const(4)  # packets
_STRIKE = const(5)  # evidence, of which a round takes one away: two strikes close together alert
_MOST_DOUBTS = const(12)  # a lost report can explain a denial, but not this many in a row


def _add(counts: array, which: int, packets: int) -> None:
    counts[which] = min(counts[which] + packets, _MOST)


class Witness:
    def __init__(self, troubles: Troubles, flow: tuple[int, int, int]) -> None:
        self.troubles, self.roster = troubles, troubles.roster
        self.flow = flow  # the columns of packets sent, received and forwarded
        self.arrivals_known = False
        # An array for each member, since a small heap has many small holes and no large one.
        self.counts = [array("H", bytes(2 * _COUNTS)) for _ in range(self.roster.size)]
        for counts in self.counts:
            counts[_ROUNDS], counts[_ARRIVED] = 2, _MOST  # nothing is known of before

    def _packets(self, column: int) -> int:
        tally = self.troubles.watch.tally
        value = struct.unpack_from("f", tally.record, 4 * tally.places[column])[0]
        return int(min(value, _MOST)) if value > 0 else 0

    def hear(self, member: int, peer: int, is_next: bool) -> None:
        """Note the claims in the record that has just been unpacked. `is_next` says that none was lost before it."""
        counts = self.counts[member]
        sent, received, forwarded = (self._packets(column) for column in self.flow)
        _add(counts, _RECEIVED, received)
        if counts[_ROUNDS]:
            arrived = counts[_ARRIVED] + counts[_ARRIVED_BEFORE]
            if self.arrivals_known and counts[_FORWARDED] > 2 * arrived + _SLACK:
                counts[_IS_STRUCK] = 1
            if 0 < counts[_UNANSWERED] <= 2 * received:
                self.troubles.facts[SIZE * member + DOUBTS] = 0
            if self._check(member) and is_next and counts[_ROUNDS] == 1:
                counts[_IS_STRUCK] = 1
            counts[_RECEIVED], counts[_ROUNDS], counts[_UNANSWERED] = received, 0, 0
        _add(counts, _FORWARDED, forwarded)

        parent = self.roster.place(peer)
        if parent < self.roster.size and parent != member and not counts[_HAS_TESTIFIED]:
            counts[_HAS_TESTIFIED] = 1
            counts = self.counts[parent]
            _add(counts, _TOLD, sent)
            if counts[_LOUDEST_WITNESS] == member:
                _add(counts, _LOUDEST, sent)
            elif sent > counts[_LOUDEST]:
                counts[_LOUDEST], counts[_LOUDEST_WITNESS] = sent, member

    def _check(self, member: int) -> int:
        """The packets that it denies, if it does. Its counts then start afresh."""
        counts, facts = self.counts[member], self.troubles.facts
        # The loudest witness is left out, so that one liar cannot frame an honest node.
        told = counts[_TOLD] - counts[_LOUDEST]
        denies = told > 2 * counts[_RECEIVED] + _SLACK
        if told > _SLACK:
            doubts = min(facts[SIZE * member + DOUBTS] + 1, _MOST_DOUBTS) if denies else 0
            facts[SIZE * member + DOUBTS] = doubts
            counts[_IS_STRUCK] |= doubts == _MOST_DOUBTS
        counts[_ARRIVED_BEFORE] = counts[_ARRIVED]
        for count in (_TOLD, _LOUDEST, _RECEIVED, _FORWARDED, _ARRIVED):
            counts[count] = 0
        return told if denies else 0

    def arrived(self, member: int, packets: int) -> None:
        self.arrivals_known = True
        if member < self.roster.size:
            _add(self.counts[member], _ARRIVED, packets)

    def end_round(self) -> None:
        facts = self.troubles.facts
        for member in range(self.roster.size):
            counts = self.counts[member]
            _add(counts, _ROUNDS, 1)
            if counts[_ROUNDS] > 2 or (counts[_ROUNDS] == 2 and counts[_TOLD]):
                # It has missed a round. Only what failed to arrive can tell a blackhole from a lost report.
                arrived = counts[_ARRIVED] + counts[_ARRIVED_BEFORE]
                if self.arrivals_known and counts[_UNANSWERED] and not arrived:
                    counts[_IS_STRUCK] = 1
                counts[_UNANSWERED] = self._check(member)
            evidence = facts[SIZE * member + STRIKES]
            if evidence or counts[_IS_STRUCK]:
                evidence = min(evidence + _STRIKE, MOST_EVIDENCE) if counts[_IS_STRUCK] else evidence - 1
                facts[SIZE * member + STRIKES] = evidence
                if not 0 < evidence < ALERT_AT:
                    self.troubles.set(member, LIAR, evidence)
            counts[_HAS_TESTIFIED] = counts[_IS_STRUCK] = 0
