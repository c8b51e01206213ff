"""The site's boards: who they are, whose members they are, and which keys are theirs."""

import json
import sqlite3
import struct
import time
from typing import Any

from mote import wire
from mote.protocol import ASSIGNMENT, NO_NODE, ROSTER_ENTRY
from motewatch.errors import UserError
from motewatch.site import Site

MEMBER_LIMIT = 250  # for one head


def find(site: Site, node: int) -> sqlite3.Row | None:
    return site.db.execute("SELECT * FROM boards WHERE node = ?", (node,)).fetchone()


def get(site: Site, node: int, role: str | None = None) -> sqlite3.Row:
    board = find(site, node) if 0 < node < NO_NODE else None
    if not board:
        raise UserError(f"The site has no node {node}. `motewatch fleet` lists its boards.")
    if role and board["role"] != role:
        raise UserError(f"Node {node} is a {board['role']}, not a {role}.")
    return board


def members(site: Site, head: int) -> list[sqlite3.Row]:
    query = "SELECT * FROM boards WHERE head = ? AND revoked IS NULL ORDER BY node"
    return site.db.execute(query, (head,)).fetchall()


def add(site: Site, node: int, role: str) -> sqlite3.Row:
    """The board of that number, which is made if it is new."""
    if not 0 < node < NO_NODE:
        raise UserError(f"A node's number must be from 1 to {NO_NODE - 1}, not {node}.")
    with site.transaction() as db:
        db.execute("INSERT OR IGNORE INTO boards (node, role) VALUES (?, ?)", (node, role))
        return get(site, node, role)


def change(site: Site, node: int, **fields: Any) -> None:
    assignments = ", ".join(f"{name} = :{name}" for name in fields)
    with site.transaction() as db:
        db.execute(f"UPDATE boards SET {assignments} WHERE node = :node", {"node": node, **fields})


def move(site: Site, node: int, head: int) -> None:
    """Give a member to a head. It learns so from the first head, old or new, that hears it."""
    with site.transaction() as db:
        member, target = get(site, node, "member"), get(site, head, "head")
        if member["head"] == head:
            return
        if target["revoked"]:
            raise UserError(f"Head {head} is revoked. `motewatch fleet replace {head}` readies its place.")
        if len(members(site, head)) >= MEMBER_LIMIT:
            raise UserError(f"Head {head} already has {MEMBER_LIMIT} members, which is the limit.")
        if member["flashed"] and target["flashed"]:
            _check_same_language(site, member, target)
        if member["head"] and member["flashed"]:
            db.execute("INSERT OR IGNORE INTO departures VALUES (?, ?)", (member["head"], node))
        db.execute("DELETE FROM departures WHERE head = ? AND node = ?", (head, node))
        _renew_rosters(db, node)
        change(site, node, head=head, term=member["term"] + 1)
        _renew_rosters(db, node)


def _check_same_language(site: Site, member: sqlite3.Row, head: sqlite3.Row) -> None:
    old_radio = json.loads(get(site, member["head"])["options"]).get("radio") or {}
    new_radio = json.loads(head["options"]).get("radio") or {}
    if member["layout"] != head["layout"] or old_radio.get("kind") != new_radio.get("kind"):
        raise UserError(
            f"Head {head['node']} uses another radio or other columns than member {member['node']}. "
            f"Run `motewatch fleet replace {member['node']}`, then move it and flash it again."
        )


def rekey(site: Site, node: int) -> None:
    """Make the board's keys, and a head's keys for its members, worthless."""
    with site.transaction() as db:
        db.execute(
            "UPDATE boards SET generation = generation + 1, roster = roster + 1 WHERE node = ?", (node,)
        )
        db.execute("UPDATE boards SET term = term + 1 WHERE node = :node OR head = :node", {"node": node})
        for member in [node, *(member["node"] for member in members(site, node))]:
            _renew_rosters(db, member)
        # A new board counts its boots and parcels from the start.
        db.execute("DELETE FROM heads WHERE node = ?", (node,))
        db.execute("DELETE FROM marks WHERE head = ?", (node,))
        db.execute("DELETE FROM anchors WHERE head = ?", (node,))
        db.execute("UPDATE alerts SET mark = 0 WHERE head = ? AND ended IS NULL", (node,))


def replace(site: Site, node: int) -> None:
    """Shut out the board, and keep its place for the next that is flashed with its number."""
    with site.transaction():
        get(site, node)
        rekey(site, node)
        change(site, node, unique_id=None, flashed=None, revoked=None)


def revoke(site: Site, node: int) -> None:
    with site.transaction():
        get(site, node)
        rekey(site, node)
        change(site, node, revoked=time.time())


def _renew_rosters(db: sqlite3.Connection, member: int) -> None:
    db.execute(
        "UPDATE boards SET roster = roster + 1 WHERE node IN"
        " (SELECT head FROM boards WHERE node = :node UNION SELECT head FROM departures WHERE node = :node)",
        {"node": member},
    )


def roster_file(site: Site, node: int) -> bytes:
    """What a head needs to know its members, and to send away those that have moved."""
    from mote.roster import mask

    with site.transaction() as db:
        head = get(site, node, "head")
        head_key = site.keys.update(node, head["generation"])
        departed = db.execute(
            "SELECT boards.* FROM departures JOIN boards USING (node)"
            " WHERE departures.head = ? AND revoked IS NULL ORDER BY node",
            (node,),
        )
        entries = [struct.pack("<I", head["roster"])]
        for member in [*members(site, node), *departed]:
            number, generation, term = member["node"], member["generation"], member["term"]
            is_ours = member["head"] == node
            key = mask(head_key, number, term, site.keys.report(number, generation, term)) if is_ours else b""
            address = _address(get(site, member["head"]))
            frame = wire.seal(site.keys.member(number, generation), ASSIGNMENT, number, term, 0, address)
            entries.append(struct.pack(ROSTER_ENTRY, number, term, key, is_ours, len(frame), frame))
    return b"".join(entries)


def _address(head: sqlite3.Row) -> bytes:
    """Where members find a head. Only UDP needs telling: on the other radios, all hear all."""
    from motewatch.site.options import Options, Udp

    radio = Options.model_validate_json(head["options"]).radio
    return f"{radio.host}:{radio.port}".encode() if isinstance(radio, Udp) and radio.host else b""


def listing(site: Site) -> list[dict[str, Any]]:
    rows = site.db.execute(
        "SELECT node, role, name, head, kind AS board, unique_id, nullif(model, 0) AS model, x, y, CASE"
        " WHEN revoked THEN 'revoked' WHEN flashed IS NULL THEN 'to flash'"
        " WHEN EXISTS (SELECT 1 FROM alerts WHERE alerts.node = boards.node AND alerts.head = boards.head"
        "   AND source = 'silence' AND ended IS NULL) THEN 'silent'"
        " ELSE 'flashed' END AS state FROM boards ORDER BY coalesce(head, node), role, node"
    )
    return [dict(row) for row in rows]
