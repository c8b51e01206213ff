"""Clusters and nodes, each with the gravest thing that is known of it."""

import sqlite3
import time
from collections import Counter, defaultdict
from typing import Any

from motewatch.site import Site, alerts, heads

NODE_LIMIT = 1500  # beyond this, the map shows only clusters

# By an alert's source, gravest last.
_STATES = {
    "blind": "silent",
    "silence": "silent",
    "drift": "fault",
    "sensor": "fault",
    "witness": "attack",
    "model": "attack",
}

_MEMBERS = """
    SELECT node, name, x, y FROM boards WHERE head = :head AND revoked IS NULL
    UNION ALL SELECT node, NULL, NULL, NULL FROM sightings
    WHERE head = :head AND node NOT IN (SELECT node FROM boards) ORDER BY node LIMIT :limit
"""


def network_map(site: Site, only: int | None = None) -> dict[str, Any]:
    shown, now = [head for head in heads.in_service(site) if only in (None, head.node)], time.time()
    members = _members(site, shown, is_one=only is not None)
    gravest: dict[int, dict[int, dict[str, str]]] = defaultdict(dict)  # by head, then by node
    for alert in sorted(alerts.find(site, "open"), key=lambda alert: list(_STATES).index(alert.source)):
        gravest[alert.head][alert.node] = {"state": _STATES[alert.source], "alert": alert.kind}
    clusters = []
    for head in shown:
        number, is_reporting = head.node, head.state(now) == "reporting"
        troubled = gravest[number]
        usual = {"state": "well" if is_reporting else "unknown", "alert": None}
        nodes = members and [dict(row) | troubled.get(row["node"], usual) for row in members[number]]
        clusters.append(
            {
                **{key: getattr(head, key) for key in ("node", "name", "x", "y")},
                **troubled.get(number, {"state": "well" if is_reporting else "silent", "alert": None}),
                "members": head.members if nodes is None else len(nodes),
                "troubled": Counter(each["state"] for each in troubled.values()),
                "nodes": nodes,
            }
        )
    return {"clusters": clusters}


def _members(site: Site, shown: list[heads.Head], is_one: bool) -> dict[int, list[sqlite3.Row]] | None:
    """None if there are too many to draw. One cluster is drawn all the same, up to the limit."""
    members, room = {}, NODE_LIMIT
    for head in shown:
        rows = site.db.execute(_MEMBERS, {"head": head.node, "limit": room + 1}).fetchall()
        members[head.node], room = rows, room - len(rows)
        if room < 0 and not is_one:
            return None
    return members


_LAST_HEAD = """
    SELECT head FROM (SELECT head, max(time) FROM records WHERE node = ?1) WHERE head
    UNION ALL SELECT head FROM (SELECT head, max(time) FROM involvement WHERE node = ?1) WHERE head
    UNION ALL SELECT head FROM alerts WHERE node = ?1 LIMIT 1
"""


def last_head(site: Site, node: int) -> int | None:
    """The head that last told of a node which is no board."""
    return site.value(_LAST_HEAD, (node,))
