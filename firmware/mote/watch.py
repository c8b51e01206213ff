"""What a head makes of its records: alerts, situation elements for each window, and samples."""

import struct
from collections.abc import Callable
from typing import Any

from mote import protocol
from mote.counting import COUNTS_AT, DRAWN, MARGINS, RAISED, RECORDS
from mote.outbox import Outbox
from mote.sampler import Sampler
from mote.tally import Tally
from mote.unpacking import unpack
from mote.viper import const

_WINDOW_RECORDS = const(500)  # a busy window closes early, so that its counts stay small
_EVIDENCE_LIMIT = const(100)  # a longer record would make its alert slow to cross a noisy link


class Watch:
    def __init__(
        self, model: Any, outbox: Outbox, layout: int, suspects: int, samples_per_thousand: int
    ) -> None:
        self.model, self.outbox, self.layout = model, outbox, layout
        self.tally = Tally(model, suspects)
        self.sampler: Any = None
        if samples_per_thousand and model.VERSION:
            self.sampler = Sampler(self.tally.numbers, len(model.CLASSES), samples_per_thousand)
        self.sources: list[Any] = [self.tally]  # each has `elements()`
        self.on_alert: Callable[[int, str], object] | None = None
        self.opened = outbox.clock.age
        if not model.VERSION:
            self.tally.numbers[COUNTS_AT + 1] = 256  # no margin reaches this limit, so every record goes up

    def observe(self, batch: bytes, peer: int = 0, drilled: bool = False) -> None:
        """Judge a batch: for each record a three-byte node, a label and the packed values."""
        tally = self.tally
        notes = tally.notes
        for index in range(0, tally.judge(batch, len(batch)), 2):
            start, note = notes[index], notes[index + 1]
            verdict, margin, note = note >> 16, note >> 8 & 255, note & 255
            node = int.from_bytes(batch[start : start + 3], "little")
            start += protocol.PREFIX_SIZE
            packed = batch[start : unpack(batch, start, tally.record, tally.places)]
            if note & DRAWN and self.sampler:
                self.sampler.draw()
            if note != RAISED:
                reason = protocol.RANDOM if note & DRAWN else protocol.UNCERTAIN
                reason = protocol.DRILLED if drilled else reason if self.model.VERSION else protocol.COLLECTED
                age = self.outbox.clock.age
                sample = (
                    struct.pack(protocol.SAMPLE_START, node, peer, age, self.layout, verdict, margin, reason)
                    + packed
                )
                if reason == protocol.UNCERTAIN:
                    self.sampler.offer(node, verdict, margin, sample)
                else:
                    self.outbox.add(protocol.SAMPLE_LANE, protocol.SAMPLE, sample)
            if note & RAISED:
                self.alert(node, verdict, self.model.CLASSES[verdict], packed)
        if tally.numbers[RECORDS] >= _WINDOW_RECORDS:
            self.close_window()

    def alert(self, node: int, kind: int, name: str, packed: bytes = b"") -> None:
        evidence = packed if len(packed) <= _EVIDENCE_LIMIT else b""
        self.outbox.add(
            protocol.ALERT_LANE,
            protocol.ALERT,
            struct.pack(protocol.ALERT_START, node, kind, self.layout) + evidence,
        )
        if self.on_alert:
            self.on_alert(node, name)

    def close_window(self) -> None:
        outbox, numbers = self.outbox, self.tally.numbers
        outbox.close_parcel(
            protocol.ALERT_LANE
        )  # the sink must have an alert before the window that confirms it
        for sample in self.sampler.close(numbers[RECORDS]) if self.sampler else ():
            outbox.add(protocol.SAMPLE_LANE, protocol.SAMPLE, sample)
        for index in range(len(self.model.CLASSES)):
            if numbers[COUNTS_AT + index]:
                outbox.add(
                    protocol.ELEMENT_LANE,
                    protocol.COUNTS,
                    struct.pack(protocol.COUNT_ITEM, index, numbers[COUNTS_AT + index]),
                    True,
                )
                numbers[COUNTS_AT + index] = 0
        for source in self.sources:
            for element in source.elements():
                outbox.add(
                    protocol.ELEMENT_LANE, protocol.NODES, struct.pack(protocol.NODE_ITEM, *element), True
                )
        # Last, so that the sink has the whole window when it reads this.
        seconds = outbox.clock.age - self.opened
        outbox.add(
            protocol.ELEMENT_LANE,
            protocol.WINDOW,
            struct.pack(protocol.WINDOW_BODY, seconds, numbers[RECORDS], numbers[MARGINS]),
        )
        numbers[RECORDS] = numbers[MARGINS] = 0
        self.opened += seconds
        outbox.close_parcel(protocol.ELEMENT_LANE)
        outbox.close_parcel(protocol.SAMPLE_LANE)
