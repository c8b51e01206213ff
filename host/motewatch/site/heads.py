"""What the sink knows of each running head, and what each needs."""

import json
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from motewatch.site import Site

_SILENT_WINDOWS = 3
_LEAST_SILENCE = 30  # seconds

_NEEDS = """
SELECT node, heard, json_extract(health, '$.roster_serial') NOT IN (0, roster) AS roster,
    health_boot IS NOT boot OR health_time < :now - :health_seconds OR EXISTS (
        SELECT 1 FROM deliveries JOIN rollouts ON id = rollout
        WHERE deliveries.head = heads.node AND rollouts.state = 'running' AND deliveries.state = 'done'
            AND :now > changed + soak AND health_time < changed + soak
    ) AS health,
    EXISTS (
        SELECT 1 FROM drills JOIN boards AS member USING (node)
        WHERE member.head = heads.node AND told_boot IS NOT boot AND (ends > :now OR told_boot = 0)
    ) AS drill,
    EXISTS (
        SELECT 1 FROM deliveries JOIN rollouts ON id = rollout
        WHERE deliveries.head = heads.node AND rollouts.state = 'running' AND deliveries.state IN ('waiting', 'sending')
    ) AS model
FROM heads JOIN boards USING (node)
"""


@dataclass(frozen=True)
class Head:
    node: int
    name: str | None
    board: str | None
    model: int | None
    x: float | None
    y: float | None
    members: int
    window_seconds: int
    heard: float | None
    boot: int | None
    health: dict[str, Any] | None

    def state(self, now: float) -> str:
        if not self.heard:
            return "never heard"
        is_silent = now - self.heard > max(_SILENT_WINDOWS * self.window_seconds, _LEAST_SILENCE)
        return "silent" if is_silent else "reporting"


class Needs(NamedTuple):
    """What is due to be asked of a head, or sent to it."""

    node: int
    heard: float
    health: bool
    roster: bool
    drill: bool
    model: bool


class Start(NamedTuple):
    time: float
    cause: str
    fault: str | None


def in_service(site: Site) -> list[Head]:
    def head(health: str | None, health_time: float, **fields: Any) -> Head:
        return Head(health=json.loads(health) | {"time": health_time} if health else None, **fields)

    return site.rows(
        head,
        "SELECT node, name, kind AS board, model, x, y, heard, boot, health, health_time,"
        " coalesce(json_extract(options, '$.window_seconds'), 60) AS window_seconds,"
        " (SELECT count(*) FROM boards WHERE head = serving.node AND revoked IS NULL) AS members"
        " FROM heads_in_service AS serving LEFT JOIN heads USING (node) ORDER BY node",
    )


def needs(site: Site, health_seconds: float) -> list[Needs]:
    return site.rows(Needs, _NEEDS, {"now": time.time(), "health_seconds": health_seconds})


def note_health(site: Site, node: int, boot: int, health: dict[str, int]) -> None:
    with site.transaction() as db:
        db.execute(
            "UPDATE heads SET health = ?, health_time = ?, health_boot = ? WHERE node = ?",
            (json.dumps(health), time.time(), boot, node),
        )
        db.execute("UPDATE boards SET model = ? WHERE node = ?", (health["model"], node))


def starts(site: Site, node: int, limit: int, after: int = 0) -> list[Start]:
    """Newest first. `after` comes from `last_start`."""
    query = "SELECT time, cause, fault FROM boots WHERE head = ? AND id > ? ORDER BY id DESC LIMIT ?"
    return site.rows(Start, query, (node, after, limit))


def last_start(site: Site) -> int:
    return site.value("SELECT coalesce(max(id), 0) FROM boots")
