"""Deciding which node of the site a board is."""

from dataclasses import dataclass
from typing import Any

from motewatch.errors import UserError
from motewatch.flashing.probe import Facts
from motewatch.flashing.suitability import check_radio
from motewatch.site import Site, fleet, upkeep
from motewatch.site.fleet import Board


@dataclass(frozen=True)
class EnrolOptions:
    """What the user asked for. The rest comes from the inventory, or from the board's last flash."""

    role: str | None = None
    node: int | None = None
    head: int | None = None
    radio: dict[str, Any] | None = None
    uplink: dict[str, Any] | None = None
    take_over: bool = False


def enrol(site: Site, facts: Facts, asked: EnrolOptions) -> Board:
    installed = facts.installation
    if installed and installed.site != site.keys.site_id and not asked.take_over:
        raise UserError(
            f"This board is node {installed.node} of another site than {site.folder}. "
            "Give that site with --site, or add --take-over, which drops the reports still queued on it."
        )
    with site.transaction():
        known = fleet.with_unique_id(site, facts.unique_id)
        node = _choose_node(site, known, asked)
        planned = fleet.find(site, node)
        role = asked.role or (planned.role if planned else "member" if asked.head else "head")
        if asked.head is not None and role != "member":
            raise UserError(f"Node {node} is a {role}, and only a member has a head. Leave out --head.")
        board = fleet.add(site, node, role)
        _check_place_is_free(board, facts)
        if known and known.node != node:
            upkeep.replace(site, known.node)
        ours = (site.keys.site_id, node, board.generation)
        if board.flashed and (
            not installed or (installed.site, installed.node, installed.generation) != ours
        ):
            upkeep.rekey(site, node)  # it was wiped, so it has forgotten which frames it has seen
        given = {name: value for name in ("radio", "uplink") if (value := getattr(asked, name))}
        fleet.change(site, node, unique_id=facts.unique_id, options=board.stated | given)
        if role == "member":
            _join(site, node, asked, facts)
        _check_radios(site, fleet.get(site, node), facts)
        return fleet.get(site, node)


def _choose_node(site: Site, known: Board | None, asked: EnrolOptions) -> int:
    is_same = known and asked.node in (None, known.node) and asked.role in (None, known.role)
    if known and is_same:
        return known.node
    if known and known.flashed and not known.revoked and not asked.take_over:
        raise UserError(
            f"This board is {known.role} {known.node}. To make it another node, add --take-over, "
            "which drops the reports still queued on it."
        )
    if asked.node is not None:
        return asked.node
    role = asked.role or ("member" if asked.head else "head")
    waiting = [board.node for board in fleet.unrevoked(site, role) if not board.unique_id]
    if len(waiting) > 1:
        numbers = ", ".join(map(str, waiting[:10]))
        raise UserError(f"Several nodes are waiting for a board ({numbers}). Choose one with --node.")
    return waiting[0] if waiting else fleet.unused_number(site)


def _check_place_is_free(board: Board, facts: Facts) -> None:
    node = board.node
    if board.revoked:
        raise UserError(
            f"Node {node} is revoked. `motewatch fleet replace {node}` lets a board take its place."
        )
    if board.unique_id not in (None, facts.unique_id):
        raise UserError(
            f"Node {node} is another board ({board.unique_id}). "
            f"If this one takes its place, run `motewatch fleet replace {node}` first."
        )


def _join(site: Site, node: int, asked: EnrolOptions, facts: Facts) -> None:
    head = asked.head if asked.head is not None else fleet.get(site, node).head
    if head is None:
        heads = fleet.unrevoked(site, "head")
        if len(heads) != 1:
            raise UserError("Say which head this member reports to, with --head.")
        head = heads[0].node
    options = fleet.add(site, head, "head").stated
    if not options.get("radio"):
        radio = asked.radio or {"kind": "espnow" if "espnow" in facts.board.radios else "uart"}
        fleet.change(site, head, options=options | {"radio": radio})
    upkeep.move(site, node, head, is_being_flashed=True)


def _check_radios(site: Site, board: Board, facts: Facts) -> None:
    options = board.options
    radio = options.radio or (fleet.get(site, board.head).options.radio if board.head else None)
    if not radio and (board.role == "relay" or fleet.members(site, board.node)):
        raise UserError(f"Node {board.node} needs a radio. Give --radio, or name one in the inventory.")
    for used in filter(None, (radio, options.uplink)):
        check_radio(facts, board.role, used)
