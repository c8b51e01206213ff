"""Series over time. Long spans read the roll-ups, so no answer grows with the database."""

import time
from collections import defaultdict
from typing import Any, Literal

from motewatch.site import Site, catalog

Span = Literal["hour", "day", "week", "month", "year"]

_HOUR = 3600
# Seconds in a step, and how many steps.
_STEPS = {
    "hour": (60, 60),
    "day": (900, 96),
    "week": (2 * _HOUR, 84),
    "month": (8 * _HOUR, 90),
    "year": (120 * _HOUR, 73),
}

_ROLLED_UP = (
    "SELECT time, class, is_attack, verdicts FROM timeline"
    " WHERE head = :head AND seconds = :seconds AND time >= :start"
)
_HEAD_BY_MINUTE = (
    "SELECT minute AS time, class, is_attack, verdicts FROM counts WHERE head = :head"
    " AND minute IN (SELECT time FROM timeline WHERE head = 0 AND seconds = 60 AND time >= :start)"
)
_NODE = "SELECT time, class, 1 AS is_attack, verdicts FROM involvement WHERE node = :node AND time >= :start"
_READINGS = (
    "SELECT time, channel, 1 AS readings, value AS total, value AS low, value AS high FROM readings"
    " WHERE node = :node AND time >= :start AND value IS NOT NULL"
)
_HOURLY_READINGS = "SELECT * FROM hourly_readings WHERE node = :node AND time >= :start"
_PLACE = "min(CAST((time - :start) / :step AS INTEGER), :steps - 1)"


def timeline(site: Site, span: Span, head: int | None, node: int | None) -> dict[str, Any]:
    axis = _axis(span)
    seconds = 60 if axis["step"] < _HOUR else _HOUR
    source = _NODE if node is not None else _HEAD_BY_MINUTE if head and seconds == 60 else _ROLLED_UP
    rows = site.db.execute(
        f"SELECT {_PLACE} AS place, class, is_attack, sum(verdicts) FROM ({source})"
        " GROUP BY place, class, is_attack",
        {**axis, "head": head or 0, "node": node, "seconds": seconds},
    )
    # A class keeps its place in this order, and so its colour, from page to page.
    attacks = {name: [0] * axis["steps"] for name in _attack_classes(site)}
    judged = [0] * axis["steps"]
    for place, name, is_attack, verdicts in rows:
        judged[place] += verdicts
        if is_attack:
            attacks.setdefault(name, [0] * axis["steps"])[place] += verdicts
    return axis | {
        "attacks": [{"class": name, "verdicts": verdicts} for name, verdicts in attacks.items()],
        "records": judged if node is None else None,  # a head names a node only when it finds an attack
    }


def readings(site: Site, span: Span, node: int) -> dict[str, Any]:
    axis = _axis(span)
    rows = site.db.execute(
        f"SELECT channel, {_PLACE} AS place, min(low), sum(total) / sum(readings), max(high)"
        f" FROM ({_READINGS if axis['step'] < _HOUR else _HOURLY_READINGS}) GROUP BY channel, place",
        {**axis, "node": node},
    )
    channels = defaultdict(list)
    for channel, place, low, mean, high in rows:
        channels[channel].append(
            {"time": axis["start"] + place * axis["step"], "low": low, "mean": mean, "high": high}
        )
    return axis | {"channels": [{"name": name, "points": points} for name, points in channels.items()]}


def _axis(span: Span) -> dict[str, Any]:
    step, steps = _STEPS[span]
    return {"start": (int(time.time()) // step + 1 - steps) * step, "step": step, "steps": steps}


def _attack_classes(site: Site) -> list[str]:
    return [name for model in catalog.versions(site)[::-1] for name in model.classes if model.is_attack(name)]
