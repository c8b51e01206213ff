"""The site's boards: who they are, whose members they are, and which keys are theirs."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mote.protocol import NO_NODE
from motewatch.errors import UserError
from motewatch.site import Site

if TYPE_CHECKING:
    from motewatch.site.options import Options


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
    installed: dict[str, Any] | None
    format: int | None
    flashes: int
    last_model: int | None
    life: int
    rekeys: str
    moves: str
    was_heard: bool
    roster_check: int | None

    @property
    def options(self) -> "Options":
        from motewatch.site.options import Options  # pydantic is slow to load, and `status` does without

        return Options.model_validate(self.stated)


def _board(options: str, installed: str | None, **fields: Any) -> Board:
    return Board(stated=json.loads(options), installed=json.loads(installed or "null"), **fields)


def _where(site: Site, condition: str, *values: object) -> list[Board]:
    return site.rows(_board, f"SELECT * FROM boards WHERE {condition} ORDER BY node", values)


def everyone(site: Site) -> list[Board]:
    return _where(site, "TRUE")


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


def known_to(site: Site, head: int) -> list[Board]:
    """What a head keeps for the site: itself, all that are or were its members, their heads, and heads shut out."""
    ours = "head = ?1 OR node IN (SELECT node FROM departures WHERE head = ?1)"
    heads = f"node = ?1 OR node IN (SELECT head FROM boards WHERE {ours}) OR role = 'head' AND generation > 1"
    return _where(site, f"{ours} OR {heads}", head)


def note_heard(site: Site, member: int) -> None:
    site.db.execute("UPDATE boards SET was_heard = 1 WHERE node = ? AND NOT was_heard", (member,))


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
