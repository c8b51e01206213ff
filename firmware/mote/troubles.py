"""What a head holds against each member. It is saved by node, and so outlives restarts, rosters and reflashes."""

import struct
from collections.abc import Iterator

from mote import disk, protocol, settings
from mote.counting import EVIDENCE, SUSPECT, SUSPECTS_AT, SUSPECTS_END, TOLD, VERDICTS
from mote.roster import Roster
from mote.viper import const
from mote.watch import Watch

# Each member's bytes. The first has a bit for each kind of alert from LIAR on, and the two below.
MISSED = const(1)  # rounds in a row without a report
STRIKES = const(2)  # the witnesses' evidence
DOUBTS = const(3)
EMPTIES = const(4)  # reports in a row without one of its readings
SIZE = const(5)
_HEARD = const(64)
_TO_TELL = const(128)  # the sink has yet to learn that it was heard

_NAMES = ("liar", "silent", "", "unreadable", "empty")  # for `on_alert`; a member not heard yet is no alert
_SAVED = "<I5sii"  # identity, its bytes, and its suspect's words
_SAVED_SIZE = const(17)


class Troubles:
    def __init__(self, watch: Watch, roster: Roster) -> None:
        self.watch, self.roster = watch, roster
        self.facts = bytearray(SIZE * roster.size)

    def set(self, member: int, kind: int, is_on: object) -> None:
        """Raise or end one of the alerts from LIAR to EMPTY."""
        bit, flags = 1 << kind - protocol.LIAR, self.facts[SIZE * member]
        self.facts[SIZE * member] = flags | bit if is_on else flags & ~bit
        if is_on and not flags & bit:
            self.watch.alert(self.roster.nodes[member], kind, _NAMES[kind - protocol.LIAR])

    def hear(self, member: int) -> None:
        if not self.facts[SIZE * member] & _HEARD:
            self.facts[SIZE * member] |= _HEARD | _TO_TELL
        if self.facts[SIZE * member + MISSED]:
            self.facts[SIZE * member + MISSED] = 0
            self.set(member, protocol.SILENT, False)
            self.set(member, protocol.UNHEARD, False)

    def miss(self, member: int, limit: int) -> None:
        missed = self.facts[SIZE * member + MISSED] = min(self.facts[SIZE * member + MISSED] + 1, limit)
        kind = protocol.SILENT if self.facts[SIZE * member] & _HEARD else protocol.UNHEARD
        self.set(member, kind, missed == limit)

    def call_roll(self) -> None:
        for at in range(0, len(self.facts), SIZE):
            if self.facts[at] & _HEARD:
                self.facts[at] |= _TO_TELL

    def elements(self) -> Iterator[tuple[int, int, int]]:
        for member in range(self.roster.size):
            flags = self.facts[SIZE * member]
            if flags & _TO_TELL:
                self.facts[SIZE * member] ^= _TO_TELL
                self.watch.has_news = True
                yield self.roster.nodes[member], protocol.HEARD, 0
            for bit in range(len(_NAMES)) if flags % _HEARD else ():
                if flags >> bit & 1:
                    yield self.roster.nodes[member], protocol.LIAR + bit, protocol.ALERTING

    def save(self) -> None:
        self.watch.has_news = False
        if self.roster.check:  # else no member is known, and what was saved must wait for the next roster
            disk.save_checked(settings.STATE + "evidence", self._parts())

    def _parts(self) -> Iterator[bytes]:
        """In the order of the nodes, as members and suspects both are."""
        numbers = self.watch.tally.numbers
        at, end = numbers[SUSPECTS_AT], numbers[SUSPECTS_END]
        yield struct.pack("<I", self.watch.model.VERSION)
        for member in range(self.roster.size):
            while at < end and numbers[at] < self.roster.nodes[member]:
                at += SUSPECT
            verdicts = evidence = 0
            if at < end and numbers[at] == self.roster.nodes[member]:
                verdicts, evidence = numbers[at + VERDICTS] & 0xFFFF, numbers[at + EVIDENCE] & ~TOLD
            facts = bytes(self.facts[SIZE * member : SIZE * (member + 1)])
            yield struct.pack(_SAVED, self.roster.identity(member), facts, verdicts, evidence)

    def restore(self) -> None:
        numbers, model = self.watch.tally.numbers, self.watch.model
        if not disk.check(settings.STATE + "evidence"):
            return
        with open(settings.STATE + "evidence", "rb") as file:
            is_same_model = int.from_bytes(file.read(4), "little") == model.VERSION
            while len(entry := file.read(_SAVED_SIZE)) == _SAVED_SIZE:
                saved, facts, verdicts, evidence = struct.unpack(_SAVED, entry)
                if (member := self.roster.find(saved)) < 0:
                    continue
                self.facts[SIZE * member : SIZE * (member + 1)] = facts
                if not settings.FLOW:
                    self.set(member, protocol.LIAR, False)
                if not settings.CHANNELS:
                    self.set(member, protocol.EMPTY, False)
                if evidence and model.NORMAL >= 0:
                    if not is_same_model:  # its classes may be others, so the next verdict names the attack
                        verdicts, evidence = protocol.SAME_ATTACK * 0x101, evidence & ~0xFF0000
                    at = numbers[SUSPECTS_END]
                    numbers[at], numbers[at + VERDICTS], numbers[at + EVIDENCE] = (
                        saved >> 6,
                        verdicts,
                        evidence,
                    )
                    numbers[SUSPECTS_END] += SUSPECT
