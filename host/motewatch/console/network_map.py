"""Clusters and nodes, each with the gravest thing that is known of it."""

import sqlite3
import time
from collections import Counter, defaultdict
from typing import Any

from motewatch.site import Site
from motewatch.situation import head_state

NODE_LIMIT = 1500  # beyond this, the map shows only clusters

# By an alert's source, gravest last.
_STATES = {"silence": "silent", "drift": "fault", "sensor": "fault", "witness": "attack", "model": "attack"}

_HEADS = """
    SELECT node, name, x, y, heard, coalesce(json_extract(options, '$.window_seconds'), 60) AS window_seconds,
        (SELECT count(*) FROM boards AS member WHERE head = boards.node AND revoked IS NULL) AS members
    FROM boards LEFT JOIN heads USING (node)
    WHERE role = 'head' AND flashed AND revoked IS NULL AND node = coalesce(?, node)
"""
_MEMBERS = """
    SELECT node, name, x, y FROM boards WHERE head = :head AND revoked IS NULL
    UNION ALL SELECT node, NULL, NULL, NULL FROM sightings
    WHERE head = :head AND node NOT IN (SELECT node FROM boards) ORDER BY node LIMIT :limit
"""


def network_map(site: Site, only: int | None = None) -> dict[str, Any]:
    heads, alerts, now = site.db.execute(_HEADS, (only,)).fetchall(), _open_alerts(site), time.time()
    members = _members(site, heads, is_one=only is not None)
    clusters = []
    for head in heads:
        number, is_reporting = head["node"], head_state(head, now) == "reporting"
        troubled = alerts[number]
        usual = {"state": "well" if is_reporting else "unknown", "alert": None}
        nodes = members and [dict(row) | troubled.get(row["node"], usual) for row in members[number]]
        clusters.append(
            {
                **{key: head[key] for key in ("node", "name", "x", "y")},
                **troubled.get(number, {"state": "well" if is_reporting else "silent", "alert": None}),
                "members": head["members"] if nodes is None else len(nodes),
                "troubled": Counter(each["state"] for each in troubled.values()),
                "nodes": nodes,
            }
        )
    return {"clusters": clusters}


def _open_alerts(site: Site) -> dict[int, dict[int, dict[str, str]]]:
    """By head, then by node."""
    query = "SELECT head, node, source, kind FROM alerts INDEXED BY open_alerts WHERE ended IS NULL"
    found: dict[int, dict[int, dict[str, str]]] = defaultdict(dict)
    gravity = list(_STATES).index
    for head, node, source, kind in sorted(
        site.db.execute(query), key=lambda alert: gravity(alert["source"])
    ):
        found[head][node] = {"state": _STATES[source], "alert": kind}
    return found


def _members(site: Site, heads: list[sqlite3.Row], is_one: bool) -> dict[int, list[sqlite3.Row]] | None:
    """None if there are too many to draw. One cluster is drawn all the same, up to the limit."""
    members, room = {}, NODE_LIMIT
    for head in heads:
        rows = site.db.execute(_MEMBERS, {"head": head["node"], "limit": room + 1}).fetchall()
        members[head["node"]], room = rows, room - len(rows)
        if room < 0 and not is_one:
            return None
    return members
