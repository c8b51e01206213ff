"""Deciding which node of the site a board is."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any

from motewatch.errors import UserError
from motewatch.flashing.bundle import options_of
from motewatch.flashing.probe import Facts
from motewatch.site import Site, fleet


@dataclass(frozen=True)
class Wishes:
    """What the user asked for. The rest comes from the inventory, or from the board's last flash."""

    role: str | None = None
    node: int | None = None
    head: int | None = None
    radio: dict[str, Any] | None = None
    uplink: dict[str, Any] | None = None
    take_over: bool = False


def enrol(site: Site, facts: Facts, wishes: Wishes) -> sqlite3.Row:
    installed = facts.installation
    if installed and installed.site != site.keys.site_id and not wishes.take_over:
        raise UserError(
            f"This board is node {installed.node} of another site than {site.folder}. "
            "Give that site with --site, or add --take-over, which drops the reports still queued on it."
        )
    with site.transaction() as db:
        known = db.execute("SELECT * FROM boards WHERE unique_id = ?", (facts.unique_id,)).fetchone()
        node = _choose_node(site, known, wishes)
        planned = fleet.find(site, node)
        role = wishes.role or (planned["role"] if planned else "member" if wishes.head else "head")
        if wishes.head is not None and role != "member":
            raise UserError(f"Node {node} is a {role}, and only a member has a head. Leave out --head.")
        board = fleet.add(site, node, role)
        _check_place_is_free(board, facts)
        if known and known["node"] != node:
            fleet.replace(site, known["node"])
        ours = (site.keys.site_id, node, board["generation"])
        if board["flashed"] and (
            not installed or (installed.site, installed.node, installed.generation) != ours
        ):
            fleet.rekey(site, node)  # it was wiped, so it has forgotten which frames it has seen
        given = {name: value for name in ("radio", "uplink") if (value := getattr(wishes, name))}
        fleet.change(
            site, node, unique_id=facts.unique_id, options=json.dumps(json.loads(board["options"]) | given)
        )
        if role == "member":
            _join(site, node, wishes, facts)
        _check_radios(site, fleet.get(site, node), facts)
        return fleet.get(site, node)


def _choose_node(site: Site, known: sqlite3.Row | None, wishes: Wishes) -> int:
    is_same = known and wishes.node in (None, known["node"]) and wishes.role in (None, known["role"])
    if known and is_same:
        return known["node"]
    if known and known["flashed"] and not known["revoked"] and not wishes.take_over:
        raise UserError(
            f"This board is {known['role']} {known['node']}. To make it another node, add --take-over, "
            "which drops the reports still queued on it."
        )
    if wishes.node is not None:
        return wishes.node
    waiting = site.db.execute(
        "SELECT node FROM boards WHERE role = ? AND unique_id IS NULL AND revoked IS NULL ORDER BY node",
        (wishes.role or ("member" if wishes.head else "head"),),
    ).fetchall()
    if len(waiting) > 1:
        numbers = ", ".join(str(row[0]) for row in waiting[:10])
        raise UserError(f"Several nodes are waiting for a board ({numbers}). Choose one with --node.")
    return (
        waiting[0] if waiting else site.db.execute("SELECT coalesce(max(node), 0) + 1 FROM boards").fetchone()
    )[0]


def _check_place_is_free(board: sqlite3.Row, facts: Facts) -> None:
    node = board["node"]
    if board["revoked"]:
        raise UserError(
            f"Node {node} is revoked. `motewatch fleet replace {node}` lets a board take its place."
        )
    if board["unique_id"] not in (None, facts.unique_id):
        raise UserError(
            f"Node {node} is another board ({board['unique_id']}). "
            f"If this one takes its place, run `motewatch fleet replace {node}` first."
        )


def _join(site: Site, node: int, wishes: Wishes, facts: Facts) -> None:
    head = wishes.head if wishes.head is not None else fleet.get(site, node)["head"]
    if head is None:
        heads = site.db.execute("SELECT node FROM boards WHERE role = 'head' AND revoked IS NULL").fetchall()
        if len(heads) != 1:
            raise UserError("Say which head this member reports to, with --head.")
        head = heads[0][0]
    options = json.loads(fleet.add(site, head, "head")["options"])
    if not options.get("radio"):
        radio = wishes.radio or {"kind": "espnow" if "espnow" in facts.board.radios else "uart"}
        fleet.change(site, head, options=json.dumps(options | {"radio": radio}))
    fleet.change(site, node, flashed=None)  # it is about to learn this head's radio and columns
    fleet.move(site, node, head)


def _check_radios(site: Site, board: sqlite3.Row, facts: Facts) -> None:
    options = options_of(board)
    radio = options.radio or (options_of(fleet.get(site, board["head"])).radio if board["head"] else None)
    if not radio and (board["role"] == "relay" or fleet.members(site, board["node"])):
        raise UserError(f"Node {board['node']} needs a radio. Give --radio, or name one in the inventory.")
    for used in filter(None, (radio, options.uplink)):
        if facts.board.listed and used.kind not in facts.board.radios:
            raise UserError(f"{facts.board.title} has no {used.kind}, only {', '.join(facts.board.radios)}.")
