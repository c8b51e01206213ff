"""From a batch of packed records to counted verdicts and evidence against nodes, without allocating."""

from array import array

from mote.protocol import ALERTING, BATCH_LIMIT, NO_LABEL, NO_NODE, PREFIX_SIZE
from mote.unpacking import unpack
from mote.viper import const, micropython, ptr8, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# A note tells the caller of one record: its offset << 8 | these, then its class << 8 | its margin.
RAISED = const(1)
UNSURE = const(2)
DRAWN = const(4)

# An attack verdict adds 2 to 5 points of evidence, by its margin, and a normal one takes 1 away.
# So an alert needs two sure verdicts, and an honest node's odd mistake fades.
_ALERT_AT = const(8)
_MOST_EVIDENCE = const(16)
# A suspect is two words: node, then verdicts this window << 16 | class << 8 | _ALERTED | evidence.
_ALERTED = const(128)
_PROBES = const(4)

# The places in `numbers`.
_CLASSES = const(0)
_NORMAL = const(1)
_SLOT_MASK = const(2)
RECORDS = const(3)
MARGINS = const(4)
EVICTED = const(5)
UNTIL_DRAW = const(6)
COUNTS_AT = const(7)  # then a count for each class, then a margin limit for each


class Tally:
    def __init__(self, model: "Any", suspects: int) -> None:
        classes = len(model.CLASSES)
        self.run, self.places = model.run, model.PLACES
        self.record = array("I", bytes(4 * len(model.PLACES)))
        self.scores = bytearray(classes)
        self.numbers = array("i", [classes, model.NORMAL, 2 * suspects - 1] + [0] * (4 + 2 * classes))
        self.suspects = array("i", bytes(8 * suspects))
        self.notes = array("i", bytes(8 * BATCH_LIMIT))

    @micropython.viper
    def judge(self, batch: object, end: int) -> int:
        """Judge and count up to BATCH_LIMIT records. Return twice the number of notes."""
        data = ptr8(batch)
        run, record, places, score_buffer = self.run, self.record, self.places, self.scores
        scores = ptr8(score_buffer)
        numbers = ptr32(self.numbers)
        suspects = ptr32(self.suspects)
        notes = ptr32(self.notes)
        classes = numbers[_CLASSES]
        noted = 0
        start = 0
        while start < end and noted < 2 * BATCH_LIMIT:
            following = int(unpack(batch, start + PREFIX_SIZE, record, places))
            run(record, score_buffer)

            best = -1
            second = 0
            verdict = 0
            index = 0
            while index < classes:
                score = scores[index] ^ 128  # int8, moved to 0..255
                if score > best:
                    if best > second:
                        second = best
                    best = score
                    verdict = index
                elif score > second:
                    second = score
                index += 1
            margin = best - second
            numbers[RECORDS] += 1
            numbers[MARGINS] += margin
            numbers[COUNTS_AT + verdict] += 1

            note = 0
            node = data[start] | data[start + 1] << 8 | data[start + 2] << 16
            if node != NO_NODE and numbers[_NORMAL] >= 0:
                # The node's own slot if it has one nearby, else the one that says least.
                slot = 2 * node & numbers[_SLOT_MASK]
                index = 1
                while index < _PROBES and suspects[slot] != node:
                    other = 2 * (node + index) & numbers[_SLOT_MASK]
                    if suspects[other] == node or suspects[other + 1] & 255 < suspects[slot + 1] & 255:
                        slot = other
                    index += 1
                state = suspects[slot + 1]
                if verdict != numbers[_NORMAL]:
                    if suspects[slot] != node:
                        if state >> 16 or state & _ALERTED:
                            numbers[EVICTED] += 1
                        suspects[slot] = node
                        state = 0
                    evidence = (state & 127) + 2 + (margin >> 6)
                    if evidence > _MOST_EVIDENCE:
                        evidence = _MOST_EVIDENCE
                    if evidence >= _ALERT_AT and not state & _ALERTED:
                        note = RAISED
                        evidence |= _ALERTED
                    suspects[slot + 1] = (state >> 16) + 1 << 16 | verdict << 8 | state & _ALERTED | evidence
                elif suspects[slot] == node and state & 127:
                    suspects[slot + 1] = state - 1 if state & 127 > 1 else state >> 8 << 8

            # Active online sampling: by the true class where it is known, else by the verdict.
            label = data[start + 3]
            if label != NO_LABEL and label != verdict:
                margin = 0
                note |= UNSURE
            if margin < numbers[COUNTS_AT + classes + verdict]:
                note |= UNSURE
            numbers[UNTIL_DRAW] -= 1
            if numbers[UNTIL_DRAW] == 0:
                note |= DRAWN
            if note:
                notes[noted] = start << 8 | note
                notes[noted + 1] = verdict << 8 | margin
                noted += 2
            start = following
        return noted

    def elements(self) -> "Iterator[tuple[int, int, int]]":
        """The window's (node, class, verdicts | ALERTING). Reading them starts the next window."""
        suspects = self.suspects
        for slot in range(0, len(suspects), 2):
            state = suspects[slot + 1]
            suspects[slot + 1] = state & 0xFFFF
            if state >> 16 or state & _ALERTED:
                yield suspects[slot], state >> 8 & 255, state >> 16 | (ALERTING if state & _ALERTED else 0)
