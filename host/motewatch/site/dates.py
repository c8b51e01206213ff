"""Dates: turning a head's age into one, and mending those that the sink gave while its clock was wrong."""

from motewatch.site import Site

_DRIFT = 2e-4  # how much slower than ours a board's crystal may run
_DELAY = 30  # seconds. No link holds a frame back for longer, so a larger gap is a clock's
_JUMP = 300
_HOUR = 3600
# The columns that hold dates. Each table's rowid rises with time.
_DATED = {
    "alerts": ("began", "last_seen", "ended"),
    **dict.fromkeys(
        ("records", "readings", "windows", "involvement", "boots", "unread", "nameless"), ("time",)
    ),
}
_OPERATORS = {"batches": ("time",), "retrainings": ("time",), "rollouts": ("ordered",), "running": ("time",)}
# A minute's count may hold verdicts from before the span too, so this connection notes its own share.
_JOURNAL = """
CREATE TEMP TABLE IF NOT EXISTS journal (
    minute, head, model, class, is_attack, verdicts, UNIQUE (minute, head, model, class));
CREATE TEMP TABLE IF NOT EXISTS dated_before (head INTEGER PRIMARY KEY, until REAL);
CREATE TEMP TRIGGER IF NOT EXISTS note_new_count AFTER INSERT ON main.counts BEGIN
    INSERT INTO journal VALUES (new.minute, new.head, new.model, new.class, new.is_attack, new.verdicts)
    ON CONFLICT DO UPDATE SET verdicts = verdicts + excluded.verdicts; END;
CREATE TEMP TRIGGER IF NOT EXISTS note_raised_count AFTER UPDATE OF verdicts ON main.counts BEGIN
    INSERT INTO journal VALUES (new.minute, new.head, new.model, new.class, new.is_attack, new.verdicts - old.verdicts)
    ON CONFLICT DO UPDATE SET verdicts = verdicts + excluded.verdicts; END
"""


class Span:
    """All that one connection stores from now on, dated by one setting of the clock. Use it in transactions."""

    def __init__(self, site: Site, earlier: "Span | None" = None) -> None:
        """The anchors of the `earlier` span have followed the clock's step, and so are this one's."""
        self.site = site
        tables = [*_DATED, *_OPERATORS, "drills"]
        self._before = {table: site.value(f"SELECT coalesce(max(rowid), 0) FROM {table}") for table in tables}
        self._anchored: set[tuple[int, int]] = set(earlier._anchored) if earlier else set()
        for statement in _JOURNAL.split(";\n"):
            site.db.execute(statement)
        self.forget()

    def note_age(self, head: int, boot: int, age: int, now: float) -> None:
        offset = now - age
        query = "SELECT offset + ? * abs(? - measured) FROM anchors WHERE head = ? AND boot = ?"
        known = self.site.value(query, (_DRIFT, now, head, boot))
        if known is not None and offset - known > _JUMP and (head, boot) not in self._anchored:
            # An earlier sink's clock was slow, and nobody saw it set.
            self.site.db.execute(
                "UPDATE alerts SET time_is_exact = 0 WHERE head = ? AND opened >> 32 = ?", (head, boot)
            )
            self.site.db.execute("DELETE FROM anchors WHERE head = ?", (head,))
        # Delay on the way only ever adds to the offset, so the least is the truest.
        if known is not None and 0 < offset - known <= _DELAY:
            offset = known
        self.site.db.execute("REPLACE INTO anchors VALUES (?, ?, ?, ?)", (head, boot, offset, now))
        self._anchored.add((head, boot))

    def offset(self, head: int, born: int, age: int, boot: int) -> tuple[bool, float]:
        """What turns an age in the boot `born` into a date, and whether that is exact.

        A boot that the sink never heard takes the next one's offset, which leaves out the time switched off.
        """
        query = "SELECT boot, offset FROM anchors WHERE head = ? AND boot >= ? ORDER BY boot LIMIT 1"
        anchored, offset = self.site.db.execute(query, (head, born)).fetchone()
        if (head, anchored) not in self._anchored:
            latest = self.site.db.execute(query, (head, boot)).fetchone()["offset"]
            if offset > latest + _JUMP:  # one of the two clocks was wrong
                return False, latest
            noting = (
                "INSERT INTO dated_before VALUES (?1, ?2) ON CONFLICT DO UPDATE SET until = max(until, ?2)"
            )
            self.site.db.execute(noting, (head, offset + age))
        return anchored == born, offset

    def shift(self, seconds: float, old_now: float) -> None:
        """The clock was wrong by so much all along."""
        db, values = self.site.db, {"seconds": seconds, "now": old_now, "minutes": round(seconds / 60) * 60}
        ours = "> coalesce((SELECT until FROM dated_before WHERE dated_before.head = {}.head), -1)"
        readings = f"rowid > {self._before['readings']} AND time {ours.format('readings')}"
        self._roll_up_readings(readings, 0, -1)
        self._roll_up_readings(readings, seconds, 1)
        for table, columns in (_DATED | _OPERATORS).items():
            which = f"AND {columns[0]} {ours.format(table)}" if table in _DATED else ""
            changes = ", ".join(f"{column} = {column} + :seconds" for column in columns)
            db.execute(f"UPDATE {table} SET {changes} WHERE rowid > {self._before[table]} {which}", values)
        db.execute("UPDATE labels SET time = time + ? WHERE batch > ?", (seconds, self._before["batches"]))
        moved = db.execute(f"SELECT * FROM journal WHERE minute + 60 {ours.format('journal')}").fetchall()
        adding = (
            "INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET verdicts = verdicts + ?6"
        )
        db.executemany(adding, [(*row[:5], -row[5]) for row in moved])
        db.executemany(adding, [(row[0] + values["minutes"], *row[1:]) for row in moved])
        for table in ("counts", "timeline", "journal"):
            db.execute(f"DELETE FROM {table} WHERE verdicts <= 0")
        # What an earlier clock dated stays as it is, and retention must not take it for old.
        for table, (column, *_) in _DATED.items():
            earliest = f"SELECT min({column}) FROM {table} WHERE rowid > {self._before[table]}"
            db.execute(
                f"UPDATE running SET time = min(time, coalesce(({earliest}), time))"
                " WHERE id = (SELECT max(id) FROM running)"
            )
        self._follow(seconds, old_now, self._before["drills"])

    def doubt(self, seconds: float, old_now: float) -> None:
        """The clock has jumped, and nothing says which side of the jump is right."""
        self.site.db.execute("UPDATE alerts SET time_is_exact = 0 WHERE id > ?", (self._before["alerts"],))
        self._follow(seconds, old_now, self.site.value("SELECT coalesce(max(id), 0) FROM drills"))

    def forget(self) -> None:
        """Free the memory that `shift` would need."""
        self.site.db.execute("DELETE FROM journal")
        self.site.db.execute("DELETE FROM dated_before")

    def _follow(self, seconds: float, old_now: float, old_drills: int) -> None:
        """What is still going on must be on the new clock."""
        db, values = (
            self.site.db,
            {"step": seconds, "now": old_now + seconds, "then": old_now, "old": old_drills},
        )
        moving = (
            "UPDATE anchors SET offset = offset + ?1, measured = measured + ?1 WHERE head = ?2 AND boot = ?3"
        )
        db.executemany(moving, [(seconds, *anchor) for anchor in self._anchored])
        for head in {head for head, _ in self._anchored}:
            db.execute(
                "UPDATE heads SET heard = heard + ?, health_boot = NULL WHERE node = ?", (seconds, head)
            )
        db.execute(
            "UPDATE drills SET began = began + :step, ends = ends + :step"
            " WHERE (id > :old OR ends > :then) "
            " AND began BETWEEN :then - 2 * 86400 AND :then + 2",
            values,
        )
        db.execute("UPDATE deliveries SET changed = :now WHERE changed > :now", values)
        db.execute(
            "UPDATE alerts SET last_seen = max(began, min(last_seen, :now)), ended = max(began, min(ended, :now))"
            " WHERE last_seen > :now OR ended > :now",
            values,
        )

    def _roll_up_readings(self, which: str, seconds: float, sign: int) -> None:
        self.site.db.execute(
            f"INSERT INTO hourly_readings SELECT node, CAST((time + ?1) / {_HOUR} AS INTEGER) * {_HOUR} AS hour,"
            f" channel, ?2 * count(*), ?2 * sum(value), min(value), max(value) FROM readings"
            f" WHERE {which} AND value IS NOT NULL"
            " GROUP BY node, hour, channel ON CONFLICT DO UPDATE SET readings = readings + excluded.readings,"
            " total = total + excluded.total, low = min(low, excluded.low), high = max(high, excluded.high)",
            (seconds, sign),
        )
        self.site.db.execute("DELETE FROM hourly_readings WHERE readings <= 0")


def note_running(site: Site, seconds: float, now: float, is_new_clock: bool) -> None:
    """Add to the time that sinks have surely run."""
    last, total, began = site.db.execute("SELECT id, seconds, time FROM running ORDER BY id DESC").fetchone()
    if is_new_clock or now - began >= _HOUR:
        site.db.execute("INSERT INTO running VALUES (NULL, ?, ?)", (total + seconds, now))
    else:
        site.db.execute("UPDATE running SET seconds = ? WHERE id = ?", (total + seconds, last))


def surely_older(site: Site, seconds: float) -> float:
    """A date before which nothing has been stored in the last so many seconds, whatever the clock did."""
    total = site.value("SELECT max(seconds) FROM running")
    earliest = site.value("SELECT min(time) FROM running WHERE seconds >= ?", (total - seconds,))
    return earliest - max(seconds - total, 0)
