"""From a batch of packed records to counted verdicts, without allocating."""

from array import array
from collections.abc import Iterator
from typing import Any

from mote.counting import ALERTED, CLASSES, COUNTS_AT, NORMAL, SUSPECT_MASK, count
from mote.protocol import ALERTING, BATCH_LIMIT, PREFIX_SIZE
from mote.unpacking import unpack
from mote.viper import micropython, ptr32


class Tally:
    def __init__(self, model: Any, suspects: int) -> None:
        classes = len(model.CLASSES)
        self.run, self.places = model.run, model.PLACES
        self.record = array("I", bytes(4 * len(model.PLACES)))
        self.scores = bytearray(classes)
        self.numbers = numbers = array("i", bytes(4 * (COUNTS_AT + 2 * classes + 2 * suspects)))
        numbers[CLASSES], numbers[NORMAL], numbers[SUSPECT_MASK] = classes, model.NORMAL, 2 * suspects - 1
        # Pairs of a record's offset and what `count` said of it.
        self.notes = array("i", bytes(8 * BATCH_LIMIT))
        # One look-up a batch, since each costs as much as several neurons.
        self.parts = (unpack, self.run, count, self.record, self.places, self.scores, numbers, self.notes)

    @micropython.viper
    def judge(self, batch: object, end: int) -> int:
        """Judge and count up to BATCH_LIMIT records. Return twice the number of notes."""
        unpack_one, run, count_one, record, places, scores, numbers, note_buffer = self.parts
        notes = ptr32(note_buffer)
        noted = 0
        start = 0
        while start < end and noted < 2 * BATCH_LIMIT:
            following = int(unpack_one(batch, start + PREFIX_SIZE, record, places))
            run(record, scores)
            note = int(count_one(numbers, scores, batch, start))
            if note:
                notes[noted] = start
                notes[noted + 1] = note
                noted += 2
            start = following
        return noted

    def elements(self) -> Iterator[tuple[int, int, int]]:
        """The window's (node, class, verdicts | ALERTING). Reading them starts the next window."""
        numbers = self.numbers
        for suspect in range(COUNTS_AT + 2 * len(self.scores), len(numbers), 2):
            state = numbers[suspect + 1]
            numbers[suspect + 1] = state & 0xFFFF
            if state >> 16 or state & ALERTED:
                yield numbers[suspect], state >> 8 & 255, state >> 16 | (ALERTING if state & ALERTED else 0)
