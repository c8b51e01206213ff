"""Running the likelihood-ratio detector over the readings in members' reports."""

import os
import struct
from array import array
from collections.abc import Iterator
from typing import Any

from mote import disk, settings
from mote.anomaly import FAULTS, Detector
from mote.protocol import ALERTING, READING_ITEM, READINGS, SAMPLE_LANE, SENSOR
from mote.roster import Roster
from mote.viper import const, micropython, ptr32
from mote.watch import Watch

_SAVE_EVERY = const(512)  # rounds: a power cut then costs little learning, and flash little wear
_PATH = settings.CODE + "baseline"  # not STATE: it means nothing to other code or settings


class Sensors:
    def __init__(self, watch: Watch, roster: Roster) -> None:
        self.watch, self.nodes = watch, array("I", roster.nodes[: roster.size])
        self.channels = len(settings.CHANNELS)
        self.detector = Detector(roster.size, self.channels, *settings.DETECTOR)
        cells = roster.size * self.channels
        self.latest = array("I", bytes(4 * cells))
        self.is_fresh = bytearray(cells)
        self.named = bytearray(cells)
        self.rounds = 0
        self.interval = 1
        self.pacer: Any = None
        if settings.ADAPTIVE_SAMPLING:
            from mote.anomaly_sampling import Sampler

            self.pacer = Sampler(self.detector)
        watch.sources.append(self)
        self._restore()

    def hear(self, member: int) -> None:
        """Take the readings of the record that has just been unpacked."""
        tally = self.watch.tally
        for channel in range(self.channels):
            place = tally.places[settings.CHANNELS[channel]]
            cell = member * self.channels + channel
            self.detector.put(member, channel, tally.record, place)
            _copy_word(self.latest, cell, tally.record, place)
            self.is_fresh[cell] = 1

    def end_round(self) -> None:
        self.detector.step()
        alerts = self.detector.alerts
        for cell in range(len(alerts)):
            is_new = alerts[cell] and not self.named[cell]
            self.named[cell] = alerts[cell]
            if is_new:
                node = self.nodes[cell // self.channels]
                self.watch.alert(node, SENSOR + alerts[cell], FAULTS[alerts[cell]])
        if self.pacer:
            self.interval = self.pacer.step()
        self.rounds = (self.rounds + 1) % _SAVE_EVERY
        if not self.rounds:
            self.save()

    def elements(self) -> Iterator[tuple[int, int, int]]:
        """Lasting faults. The window's latest readings go up too, for the operator to see."""
        for cell in range(len(self.named)):
            node = self.nodes[cell // self.channels]
            if self.is_fresh[cell]:
                self.is_fresh[cell] = 0
                item = struct.pack(READING_ITEM, node, cell % self.channels, self.latest[cell])
                self.watch.outbox.add(SAMPLE_LANE, READINGS, item, True)
            if self.named[cell]:
                yield node, SENSOR + self.named[cell], ALERTING

    def save(self) -> None:
        try:
            with open(_PATH + "~", "wb") as file:
                for part in (self.nodes,) + self.detector.state:
                    file.write(part)
            os.rename(_PATH + "~", _PATH)
        except OSError:
            disk.remove(_PATH + "~")  # the flash is full: after a reset, learn again

    def _restore(self) -> None:
        if not disk.size(_PATH):
            return
        with open(_PATH, "rb") as file:
            if file.read(4 * len(self.nodes)) == bytes(self.nodes):
                for part in self.detector.state:
                    file.readinto(part)


@micropython.viper
def _copy_word(target: ptr32, to: int, source: ptr32, place: int) -> None:
    target[to] = source[place]
