"""From a head's parcels to the site's tables, each exactly once and with its true time."""

import json
import math
import random
import struct
from dataclasses import dataclass

from mote import protocol
from mote.protocol import ALERTING, CLASS_LIMIT, NO_NODE, PARCEL_START, PARCEL_START_SIZE, SAMPLE_START_SIZE
from mote.unpacking import unpack
from motewatch.loop.labels import label_drilled
from motewatch.loop.screening import Screen, Yardstick
from motewatch.sink import alerts
from motewatch.sink.alerts import Origin
from motewatch.site import Site

_REASONS = ("uncertain", "random", "collected", "drill")
_RESET_CAUSES = ("unknown", "power", "watchdog", "restart")
_DRIFT = 2e-4  # how much slower than ours a board's crystal may run
_SCREENED_WHEN_BEHIND = 0.1  # of random samples. All are stored, but testing one for drift costs more
_DRILL_GRACE = 3600  # seconds: a member reports a round only when the round is over


@dataclass(frozen=True)
class _Classes:
    names: list[str]
    normal: str | None

    def is_attack(self, name: str) -> bool:
        return self.normal is not None and name != self.normal


class Ingest:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.is_behind = False
        self._classes = {0: _Classes(["collected"], None)}
        self._places: dict[int, bytes] = {}
        self._yardsticks: dict[int, Yardstick] = {}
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
        db = self.site.db
        # Delay on the way only ever adds to the offset, so the least is the truest.
        db.execute(
            "INSERT INTO anchors VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET measured = excluded.measured,"
            " offset = min(excluded.offset, offset + ? * abs(excluded.measured - measured))",
            (head, boot, now - struct.unpack_from("<I", upload)[0], now, _DRIFT),
        )
        parcel = upload[4:]
        if not parcel:
            return
        lane, born, number, age, model = struct.unpack_from(PARCEL_START, parcel)
        if born > boot or born >> 31 or lane >= protocol.LANES:
            raise ValueError("a parcel from a boot or lane that cannot be")
        mark = born << 32 | number
        is_new = db.execute(
            "INSERT INTO marks VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET mark = excluded.mark"
            " WHERE excluded.mark > mark",
            (head, lane, mark),
        ).rowcount
        if not is_new:
            return
        # A boot that the sink never heard takes the next one's anchor, which leaves out the time switched off.
        anchored, offset = db.execute(
            "SELECT boot, offset FROM anchors WHERE head = ? AND boot >= ? ORDER BY boot LIMIT 1",
            (head, born),
        ).fetchone()
        origin = Origin(head, model, min(offset + age, now), anchored == born, mark, offset)
        if model not in self._yardsticks:
            self._yardsticks[model] = Yardstick(self.site, model)
        self._screen = Screen(self._yardsticks[model], origin)
        at = PARCEL_START_SIZE
        while at < len(parcel):
            kind, size = parcel[at], parcel[at + 1]
            body, at = parcel[at + 2 : at + 2 + size], at + 2 + size
            self._readers[kind](origin, body)
        self._screen.finish()

    def _classes_of(self, model: int) -> _Classes:
        if model not in self._classes:
            row = self.site.db.execute(
                "SELECT classes, normal FROM models WHERE version = ?", (model,)
            ).fetchone()
            if not row:  # the site was restored from before this model
                return _Classes([f"class {index}" for index in range(CLASS_LIMIT)], None)
            self._classes[model] = _Classes(json.loads(row["classes"]), row["normal"])
        return self._classes[model]

    def _name(self, origin: Origin, kind: int) -> tuple[str, str]:
        """An alert's source and kind."""
        if kind < CLASS_LIMIT:
            return "model", self._classes_of(origin.model).names[kind]
        if kind >= protocol.SENSOR:
            from mote.anomaly import FAULTS

            return "sensor", FAULTS[kind - protocol.SENSOR]
        return {protocol.LIAR: ("witness", "liar"), protocol.SILENT: ("silence", "silent")}[kind]

    def _alert(self, origin: Origin, body: bytes) -> None:
        node, kind, layout = struct.unpack_from(protocol.ALERT_START, body)
        source, name = self._name(origin, kind)
        packed = body[struct.calcsize(protocol.ALERT_START) :]
        if source == "model" and not self._screen.admits(node, name, layout, packed):
            return
        if (opened := alerts.raise_alert(self.site.db, origin, node, source, name)) and packed:
            record = self._add_record(origin, node, 0, origin.time, name, None, "alert", layout, packed)
            self.site.db.execute("UPDATE alerts SET record = ? WHERE id = ?", (record, opened))

    def _boot(self, origin: Origin, body: bytes) -> None:
        self.site.db.execute(
            "INSERT INTO boots (head, time, cause, fault) VALUES (?, ?, ?, ?)",
            (origin.head, origin.time, _RESET_CAUSES[body[0]], body[1:].decode(errors="replace") or None),
        )

    def _window(self, origin: Origin, body: bytes) -> None:
        seconds, records, margins = struct.unpack(protocol.WINDOW_BODY, body)
        if records:
            row = (origin.head, origin.time, origin.model, seconds, records, margins)
            self.site.db.execute("INSERT INTO windows VALUES (?, ?, ?, ?, ?, ?)", row)
        self._screen.window(records, margins)
        alerts.close_window(self.site.db, origin)

    def _counts(self, origin: Origin, body: bytes) -> None:
        classes = self._classes_of(origin.model)
        add = "ON CONFLICT DO UPDATE SET verdicts = verdicts + excluded.verdicts"
        for index, verdicts in struct.iter_unpack(protocol.COUNT_ITEM, body):
            name, minute = classes.names[index], int(origin.time // 60 * 60)
            row = (name, classes.is_attack(name), verdicts)
            self._screen.counts(verdicts, classes.is_attack(name))
            db = self.site.db
            db.execute(
                f"INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?) {add}",
                (minute, origin.head, origin.model, *row),
            )
            db.execute(f"INSERT INTO totals VALUES (?, ?, ?, ?) {add}", (origin.head, *row))

    def _nodes(self, origin: Origin, body: bytes) -> None:
        for node, kind, count in struct.iter_unpack(protocol.NODE_ITEM, body):
            source, name = self._name(origin, kind)
            verdicts = count & ~ALERTING
            if verdicts:
                row = (node, origin.time, origin.head, origin.model, name, verdicts)
                self.site.db.execute("INSERT INTO involvement VALUES (?, ?, ?, ?, ?, ?)", row)
            if source == "model":
                self._screen.accused(node, verdicts)
            if count & ALERTING and (source != "model" or self._screen.admits(node, name)):
                alerts.confirm(self.site.db, origin, node, source, name, verdicts)

    def _sample(self, origin: Origin, body: bytes) -> None:
        node, peer, age, layout, index, margin, code = struct.unpack_from(protocol.SAMPLE_START, body)
        when, reason = min(origin.offset + age, origin.time), _REASONS[code]
        verdict = self._classes_of(origin.model).names[index] if origin.model else None
        record = self._add_record(
            origin,
            node,
            peer,
            when,
            verdict,
            margin if verdict else None,
            reason,
            layout,
            body[SAMPLE_START_SIZE:],
        )
        if (
            code == protocol.RANDOM
            and verdict
            and (not self.is_behind or random.random() < _SCREENED_WHEN_BEHIND)
        ):
            is_attack = self._classes_of(origin.model).is_attack(verdict)
            self._screen.sample(node, layout, body[SAMPLE_START_SIZE:], is_attack)
        if code == protocol.DRILLED:
            drill = self.site.db.execute(
                "SELECT * FROM drills WHERE node = ? AND ? BETWEEN began - 2 AND ends + ? ORDER BY id DESC",
                (node, when, _DRILL_GRACE),
            ).fetchone()
            if drill:
                label_drilled(self.site, record, drill)

    def _add_record(
        self,
        origin: Origin,
        node: int,
        peer: int,
        when: float,
        verdict: str | None,
        margin: int | None,
        reason: str,
        layout: int,
        packed: bytes,
    ) -> int | None:
        if unpack(packed, 0, [0], self._nowhere(layout)) != len(packed):
            raise ValueError("a record that does not fit its layout")
        return self.site.db.execute(
            "INSERT INTO records (head, node, peer, time, model, verdict, margin, reason, layout, packed)"
            " VALUES (?, nullif(?, ?), nullif(?, 0), ?, ?, ?, ?, ?, ?, ?)",
            (origin.head, node, NO_NODE, peer, when, origin.model, verdict, margin, reason, layout, packed),
        ).lastrowid

    def _nowhere(self, layout: int) -> bytes:
        """Places that let `unpack` measure a record without keeping it."""
        if layout not in self._places:
            query = "SELECT json_array_length(columns) FROM layouts WHERE id = ?"
            self._places[layout] = bytes(self.site.db.execute(query, (layout,)).fetchall()[0][0]) + b"\xff"
        return self._places[layout]

    def _readings(self, origin: Origin, body: bytes) -> None:
        options = self.site.db.execute(
            "SELECT options FROM boards WHERE node = ?", (origin.head,)
        ).fetchone()[0]
        channels = json.loads(options)["readings"]
        for node, channel, value in struct.iter_unpack("<IBf", body):
            row = (node, origin.time, origin.head, channels[channel], value if math.isfinite(value) else None)
            self.site.db.execute("INSERT INTO readings VALUES (?, ?, ?, ?, ?)", row)
