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


class Witness:
    def __init__(self, troubles: Troubles, flow: tuple[int, int, int]) -> None:
        self.troubles, self.roster = troubles, troubles.roster
        self.flow = flow  # the columns of packets sent, received and forwarded
        self.counts = array("H", bytes(2 * _COUNTS * self.roster.size))
        self.arrivals_known = False
        for at in range(0, len(self.counts), _COUNTS):
            self.counts[at + _ROUNDS], self.counts[at + _ARRIVED] = 2, _MOST  # nothing is known of before

    def _packets(self, column: int) -> int:
        tally = self.troubles.watch.tally
        value = struct.unpack_from("f", tally.record, 4 * tally.places[column])[0]
        return int(min(value, _MOST)) if value > 0 else 0

    def _add(self, at: int, packets: int) -> None:
        self.counts[at] = min(self.counts[at] + packets, _MOST)

    def hear(self, member: int, peer: int, is_next: bool) -> None:
        """Note the claims in the record that has just been unpacked. `is_next` says that none was lost before it."""
        counts, at = self.counts, _COUNTS * member
        sent, received, forwarded = (self._packets(column) for column in self.flow)
        self._add(at + _RECEIVED, received)
        if counts[at + _ROUNDS]:
            arrived = counts[at + _ARRIVED] + counts[at + _ARRIVED_BEFORE]
            if self.arrivals_known and counts[at + _FORWARDED] > 2 * arrived + _SLACK:
                counts[at + _IS_STRUCK] = 1
            if 0 < counts[at + _UNANSWERED] <= 2 * received:
                self.troubles.facts[SIZE * member + DOUBTS] = 0
            if self._check(member) and is_next and counts[at + _ROUNDS] == 1:
                counts[at + _IS_STRUCK] = 1
            counts[at + _RECEIVED], counts[at + _ROUNDS], counts[at + _UNANSWERED] = received, 0, 0
        self._add(at + _FORWARDED, forwarded)

        parent = self.roster.place(peer)
        if parent < self.roster.size and parent != member and not counts[at + _HAS_TESTIFIED]:
            counts[at + _HAS_TESTIFIED] = 1
            at = _COUNTS * parent
            self._add(at + _TOLD, sent)
            if counts[at + _LOUDEST_WITNESS] == member:
                self._add(at + _LOUDEST, sent)
            elif sent > counts[at + _LOUDEST]:
                counts[at + _LOUDEST], counts[at + _LOUDEST_WITNESS] = sent, member

    def _check(self, member: int) -> int:
        """The packets that it denies, if it does. Its counts then start afresh."""
        counts, facts, at = self.counts, self.troubles.facts, _COUNTS * member
        # The loudest witness is left out, so that one liar cannot frame an honest node.
        told = counts[at + _TOLD] - counts[at + _LOUDEST]
        denies = told > 2 * counts[at + _RECEIVED] + _SLACK
        if told > _SLACK:
            doubts = min(facts[SIZE * member + DOUBTS] + 1, _MOST_DOUBTS) if denies else 0
            facts[SIZE * member + DOUBTS] = doubts
            counts[at + _IS_STRUCK] |= doubts == _MOST_DOUBTS
        counts[at + _ARRIVED_BEFORE] = counts[at + _ARRIVED]
        for count in (_TOLD, _LOUDEST, _RECEIVED, _FORWARDED, _ARRIVED):
            counts[at + count] = 0
        return told if denies else 0

    def arrived(self, member: int, packets: int) -> None:
        self.arrivals_known = True
        if member < self.roster.size:
            self._add(_COUNTS * member + _ARRIVED, packets)

    def end_round(self) -> None:
        counts, facts = self.counts, self.troubles.facts
        for member in range(self.roster.size):
            at = _COUNTS * member
            self._add(at + _ROUNDS, 1)
            if counts[at + _ROUNDS] > 2 or (counts[at + _ROUNDS] == 2 and counts[at + _TOLD]):
                # It has missed a round. Only what failed to arrive can tell a blackhole from a lost report.
                arrived = counts[at + _ARRIVED] + counts[at + _ARRIVED_BEFORE]
                if self.arrivals_known and counts[at + _UNANSWERED] and not arrived:
                    counts[at + _IS_STRUCK] = 1
                counts[at + _UNANSWERED] = self._check(member)
            evidence = facts[SIZE * member + STRIKES]
            if evidence or counts[at + _IS_STRUCK]:
                evidence = min(evidence + _STRIKE, MOST_EVIDENCE) if counts[at + _IS_STRUCK] else evidence - 1
                facts[SIZE * member + STRIKES] = evidence
                if not 0 < evidence < ALERT_AT:
                    self.troubles.set(member, LIAR, evidence)
            counts[at + _HAS_TESTIFIED] = counts[at + _IS_STRUCK] = 0
