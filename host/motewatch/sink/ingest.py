"""From a head's parcels to the site's tables, each exactly once and with its true time."""

import math
import random
import struct

from mote import protocol
from mote.anomaly import FAULTS
from mote.protocol import ALERTING, CLASS_LIMIT, NO_NODE, PARCEL_START, PARCEL_START_SIZE, SAMPLE_START_SIZE
from mote.unpacking import unpack
from motewatch.sink.screening import Screen, TrainingBaseline
from motewatch.site import Site, alerts, catalog, drills, fleet, records, uploads
from motewatch.site.catalog import Version
from motewatch.site.labels import label_drilled
from motewatch.site.records import Record
from motewatch.site.uploads import Origin

_REASONS = ("uncertain", "random", "collected", "drill")
_RESET_CAUSES = ("unknown", "power", "watchdog", "restart")
_SCREENED_WHEN_BEHIND = 0.1  # of random samples. All are stored, but testing one for drift costs more
_UNKNOWN_MODEL = Version(0, "", 0, [f"class {index}" for index in range(CLASS_LIMIT)], None, {}, {}, 0)


class Ingest:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.is_behind = False
        self._versions = {0: Version(0, "", 0, ["collected"], None, {}, {}, 0)}
        self._widths: dict[int, int] = {}
        self._baselines: dict[int, TrainingBaseline] = {}
        self._readers = {
            protocol.ALERT: self._alert,
            protocol.BOOT: self._boot,
            protocol.WINDOW: self._window,
            protocol.COUNTS: self._counts,
            protocol.NODES: self._nodes,
            protocol.SAMPLE: self._sample,
            protocol.READINGS: self._readings,
        }

    def store(self, head: int, boot: int, upload: bytes, now: float) -> None:
        """Call inside a transaction. A parcel that makes no sense raises ValueError or its like."""
        uploads.note_age(self.site, head, boot, struct.unpack_from("<I", upload)[0], now)
        parcel = upload[4:]
        if not parcel:
            return
        lane, born, number, age, model = struct.unpack_from(PARCEL_START, parcel)
        if born > boot or born >> 31 or lane >= protocol.LANES:
            raise ValueError("a parcel from a boot or lane that cannot be")
        mark = born << 32 | number
        if not uploads.is_new_parcel(self.site, head, lane, mark):
            return
        is_exact, offset = uploads.anchor(self.site, head, born)
        origin = Origin(head, model, min(offset + age, now), is_exact, mark, offset)
        if model not in self._baselines:
            self._baselines[model] = TrainingBaseline(self.site, model)
        self._screen = Screen(self._baselines[model], origin)
        at = PARCEL_START_SIZE
        while at < len(parcel):
            kind, size = parcel[at], parcel[at + 1]
            body, at = parcel[at + 2 : at + 2 + size], at + 2 + size
            self._readers[kind](origin, body)
        self._screen.finish()

    def _version(self, model: int) -> Version:
        if model not in self._versions:
            self._versions |= {version.number: version for version in catalog.versions(self.site, model)}
        # A site that was restored from before this model lacks it.
        return self._versions.get(model, _UNKNOWN_MODEL)

    def _add_record(self, record: Record) -> int:
        if record.layout not in self._widths:
            self._widths[record.layout] = len(catalog.get_layout(self.site, record.layout))
        # Every value goes to the same place, since only the record's length is wanted.
        if unpack(record.packed, 0, [0], bytes(self._widths[record.layout]) + b"\xff") != len(record.packed):
            raise ValueError("a record that does not fit its layout")
        return records.add(self.site, record._replace(node=None if record.node == NO_NODE else record.node))

    def _name(self, origin: Origin, kind: int) -> tuple[str, str]:
        """An alert's source and kind."""
        if kind < CLASS_LIMIT:
            return "model", self._version(origin.model).classes[kind]
        if kind >= protocol.SENSOR:
            return "sensor", FAULTS[kind - protocol.SENSOR]
        return {protocol.LIAR: ("witness", "liar"), protocol.SILENT: ("silence", "silent")}[kind]

    def _alert(self, origin: Origin, body: bytes) -> None:
        node, kind, layout = struct.unpack_from(protocol.ALERT_START, body)
        source, name = self._name(origin, kind)
        packed = body[struct.calcsize(protocol.ALERT_START) :]
        if source == "model" and not self._screen.admits(node, name, layout, packed):
            return
        if (opened := alerts.raise_alert(self.site, origin, node, source, name)) and packed:
            record = Record(
                origin.head, node, None, origin.time, origin.model, name, None, "alert", layout, packed
            )
            alerts.attach_record(self.site, opened, self._add_record(record))

    def _boot(self, origin: Origin, body: bytes) -> None:
        fault = body[1:].decode(errors="replace")
        uploads.add_start(self.site, origin, _RESET_CAUSES[body[0]], fault or None)

    def _window(self, origin: Origin, body: bytes) -> None:
        seconds, judged, margins = struct.unpack(protocol.WINDOW_BODY, body)
        if judged:
            uploads.add_window(self.site, origin, seconds, judged, margins)
        self._screen.window(judged, margins)
        alerts.close_window(self.site, origin)

    def _counts(self, origin: Origin, body: bytes) -> None:
        model = self._version(origin.model)
        for index, verdicts in struct.iter_unpack(protocol.COUNT_ITEM, body):
            name = model.classes[index]
            self._screen.counts(verdicts, model.is_attack(name))
            uploads.add_count(self.site, origin, name, model.is_attack(name), verdicts)

    def _nodes(self, origin: Origin, body: bytes) -> None:
        for node, kind, count in struct.iter_unpack(protocol.NODE_ITEM, body):
            source, name = self._name(origin, kind)
            verdicts = count & ~ALERTING
            if verdicts:
                uploads.add_involvement(self.site, origin, node, name, verdicts)
            if source == "model":
                self._screen.accused(node, verdicts)
            if count & ALERTING and (source != "model" or self._screen.admits(node, name)):
                alerts.confirm(self.site, origin, node, source, name, verdicts)

    def _sample(self, origin: Origin, body: bytes) -> None:
        node, peer, age, layout, index, margin, code = struct.unpack_from(protocol.SAMPLE_START, body)
        when, reason = min(origin.offset + age, origin.time), _REASONS[code]
        verdict = self._version(origin.model).classes[index] if origin.model else None
        packed, sureness = body[SAMPLE_START_SIZE:], margin if verdict else None
        record = self._add_record(
            Record(
                origin.head, node, peer or None, when, origin.model, verdict, sureness, reason, layout, packed
            )
        )
        has_time = not self.is_behind or random.random() < _SCREENED_WHEN_BEHIND
        if code == protocol.RANDOM and verdict and has_time:
            self._screen.sample(node, layout, packed, self._version(origin.model).is_attack(verdict))
        if code == protocol.DRILLED and (drill := drills.acted_out(self.site, node, when)):
            label_drilled(self.site, record, drill)

    def _readings(self, origin: Origin, body: bytes) -> None:
        channels = fleet.get(self.site, origin.head).stated["readings"]
        for node, channel, value in struct.iter_unpack("<IBf", body):
            reading = value if math.isfinite(value) else None
            uploads.add_reading(self.site, origin, node, channels[channel], reading)
