"""The site's boards: who they are, whose members they are, and which keys are theirs."""

import json
import sqlite3
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mote.protocol import NO_NODE
from motewatch.errors import UserError
from motewatch.site import Site

if TYPE_CHECKING:
    from motewatch.site.options import Options

MEMBER_LIMIT = 250  # for one head


@dataclass(frozen=True)
class Board:
    """A row of `boards`, whose schema says what each field is."""

    node: int
    role: str
    name: str | None
    head: int | None
    x: float | None
    y: float | None
    stated: dict[str, Any]  # the options that the operator has set
    generation: int
    term: int
    roster: int
    revoked: float | None
    unique_id: str | None
    kind: str | None
    arch: str
    backend: str | None
    layout: int | None
    model: int | None
    flashed: float | None

    @property
    def options(self) -> "Options":
        from motewatch.site.options import Options  # pydantic is slow to load, and `status` does without

        return Options.model_validate(self.stated)


def _board(options: str, **fields: Any) -> Board:
    return Board(stated=json.loads(options), **fields)


def _where(site: Site, condition: str, *values: object) -> list[Board]:
    return site.rows(_board, f"SELECT * FROM boards WHERE {condition} ORDER BY node", values)


def find(site: Site, node: int) -> Board | None:
    return next(iter(_where(site, "node = ?", node)), None)


def with_unique_id(site: Site, unique_id: str) -> Board | None:
    return next(iter(_where(site, "unique_id = ?", unique_id)), None)


def named(site: Site, text: str) -> list[Board]:
    return _where(site, "instr(lower(name), lower(?))", text)


def unrevoked(site: Site, role: str) -> list[Board]:
    return _where(site, "role = ? AND revoked IS NULL", role)


def heads_in_service(site: Site) -> list[Board]:
    return site.rows(_board, "SELECT * FROM heads_in_service ORDER BY node")


def departed(site: Site, head: int) -> list[Board]:
    """The members that have moved away from it."""
    return _where(site, "node IN (SELECT node FROM departures WHERE head = ?) AND revoked IS NULL", head)


def unused_number(site: Site) -> int:
    return site.value("SELECT coalesce(max(node), 0) + 1 FROM boards")


def get(site: Site, node: int | None, role: str | None = None) -> Board:
    board = find(site, node) if node and 0 < node < NO_NODE else None
    if not board:
        raise UserError(f"The site has no node {node}. `motewatch fleet` lists its boards.")
    if role and board.role != role:
        raise UserError(f"Node {node} is a {board.role}, not a {role}.")
    return board


def members(site: Site, head: int) -> list[Board]:
    return _where(site, "head = ? AND revoked IS NULL", head)


def add(site: Site, node: int, role: str) -> Board:
    """The board of that number, which is made if it is new."""
    if not 0 < node < NO_NODE:
        raise UserError(f"A node's number must be from 1 to {NO_NODE - 1}, not {node}.")
    with site.transaction() as db:
        db.execute("INSERT OR IGNORE INTO boards (node, role) VALUES (?, ?)", (node, role))
        return get(site, node, role)


def change(site: Site, node: int, **fields: Any) -> None:
    assignments = ", ".join(f"{name} = :{name}" for name in fields)
    values = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in fields.items()}
    site.db.execute(f"UPDATE boards SET {assignments} WHERE node = :node", {"node": node, **values})


def move(site: Site, node: int, head: int) -> None:
    """Give a member to a head. It learns so from the first head, old or new, that hears it."""
    with site.transaction() as db:
        member, target = get(site, node, "member"), get(site, head, "head")
        if member.head == head:
            return
        if target.revoked:
            raise UserError(f"Head {head} is revoked. `motewatch fleet replace {head}` readies its place.")
        if len(members(site, head)) >= MEMBER_LIMIT:
            raise UserError(f"Head {head} already has {MEMBER_LIMIT} members, which is the limit.")
        if member.flashed and target.flashed:
            _check_same_language(site, member, target)
        if member.head and member.flashed:
            db.execute("INSERT OR IGNORE INTO departures VALUES (?, ?)", (member.head, node))
        db.execute("DELETE FROM departures WHERE head = ? AND node = ?", (head, node))
        _renew_rosters(db, node)
        change(site, node, head=head, term=member.term + 1)
        _renew_rosters(db, node)


def _check_same_language(site: Site, member: Board, head: Board) -> None:
    old_radio = get(site, member.head).stated.get("radio") or {}
    new_radio = head.stated.get("radio") or {}
    if member.layout != head.layout or old_radio.get("kind") != new_radio.get("kind"):
        raise UserError(
            f"Head {head.node} uses another radio or other columns than member {member.node}. "
            f"Run `motewatch fleet replace {member.node}`, then move it and flash it again."
        )


def rekey(site: Site, node: int) -> None:
    """Make the board's keys, and a head's keys for its members, worthless."""
    with site.transaction() as db:
        board = get(site, node)
        change(site, node, generation=board.generation + 1, roster=board.roster + 1)
        db.execute("UPDATE boards SET term = term + 1 WHERE node = :node OR head = :node", {"node": node})
        for member in [node, *(member.node for member in members(site, node))]:
            _renew_rosters(db, member)
        # A new board counts its boots and parcels from the start.
        db.execute("DELETE FROM heads WHERE node = ?", (node,))
        db.execute("DELETE FROM marks WHERE head = ?", (node,))
        db.execute("DELETE FROM anchors WHERE head = ?", (node,))
        db.execute("UPDATE alerts SET mark = 0 WHERE head = ? AND ended IS NULL", (node,))


def replace(site: Site, node: int) -> None:
    """Shut out the board, and keep its place for the next that is flashed with its number."""
    with site.transaction():
        rekey(site, node)
        change(site, node, unique_id=None, flashed=None, revoked=None)


def revoke(site: Site, node: int) -> None:
    with site.transaction():
        rekey(site, node)
        change(site, node, revoked=time.time())


def _renew_rosters(db: sqlite3.Connection, member: int) -> None:
    db.execute(
        "UPDATE boards SET roster = roster + 1 WHERE node IN"
        " (SELECT head FROM boards WHERE node = :node UNION SELECT head FROM departures WHERE node = :node)",
        {"node": member},
    )


def listing(site: Site) -> list[dict[str, Any]]:
    return site.rows(
        dict,
        "SELECT node, role, name, head, kind AS board, unique_id, nullif(model, 0) AS model, x, y, CASE"
        " WHEN revoked THEN 'revoked' WHEN flashed IS NULL THEN 'to flash'"
        " WHEN EXISTS (SELECT 1 FROM alerts WHERE alerts.node = boards.node AND alerts.head = boards.head"
        "   AND source = 'silence' AND ended IS NULL) THEN 'silent'"
        " ELSE 'flashed' END AS state FROM boards ORDER BY coalesce(head, node), role, node",
    )
