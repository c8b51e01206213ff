"""Learning again, from the boards, what a site lost by being restored from a backup.

Where both histories have acted on a board, the site's act wins, since it came after the restore. No key
that either has shut out is ever let in again.
"""

import json
import time
import zlib
from typing import Any

from motewatch.errors import UserError
from motewatch.image.checks import check_of
from motewatch.image.model_builds import about
from motewatch.site import Site, catalog, fleet, lineage, rosters, upkeep, wanted
from motewatch.site.fleet import Board
from motewatch.site.memos import Flash, Noted, read_memo, without_passwords
from motewatch.site.options import Options


def from_model(site: Site, file: bytes) -> int | None:
    """Return the version of the model in a head's slot, if the file says which it is."""
    if not (said := about(file)):
        return None
    catalog.learn_model(site, said.tag, said.sha256, said.classes, said.normal)
    return catalog.tagged(site, said.tag)


def from_roster(site: Site, node: int, file: bytes) -> None:
    """Afterwards the head's roster is either up to date, or has a lower number than the one that is due."""
    if not check_of(file):
        return
    try:
        memo = read_memo(rosters.site_note(file))
    except (ValueError, zlib.error) as error:
        raise UserError(f"Head {node}'s roster has notes that make no sense. Flash it again.") from error
    with site.transaction():
        for tag in memo.layouts:
            catalog.add_layout(site, memo.columns(tag), tag)
        for noted in sorted(memo.boards, key=lambda noted: noted.role != "head"):
            _merge(site, noted, node)
        serial = int.from_bytes(file[:4], "little")
        fleet.change(site, node, roster_check=check_of(file))
        head = fleet.get(site, node)
        if head.roster <= serial:
            fleet.change(site, node, roster=serial)
            is_same = head.layout and rosters.roster_file(site, fleet.get(site, node)) == file
            fleet.change(site, node, roster=serial + (not is_same))


def from_generation(site: Site, node: int, role: str, generation: int) -> None:
    """A board holds keys of this generation, so the site must once have given them out."""
    with site.transaction():
        board = fleet.add(site, node, role)
        if generation > board.generation:
            upkeep.shut_out(site, board, {"generation": generation, "unique_id": None})
        fleet.change(site, node, flashed=time.time())


def _merge(site: Site, noted: Noted, teller: int) -> None:
    known = fleet.find(site, noted.node)
    if known and known.role != noted.role:
        return  # the number has since been given to another kind of board
    board = known or fleet.add(site, noted.node, noted.role)
    site_knows_more = lineage.has_more(board.rekeys, noted.rekeys)
    head_knows_more = lineage.has_more(noted.rekeys, board.rekeys)
    if noted.generation < board.generation and not head_knows_more:
        return
    if site_knows_more or noted.generation < board.generation:
        # Each history has shut out the board, so either may have meant the other's.
        generation, term = max(board.generation, noted.generation), max(board.term, noted.term)
        rekeys = lineage.joined(board.rekeys, noted.rekeys)
        fleet.change(site, board.node, generation=generation, term=term, rekeys=rekeys)
        revoked = board.revoked if site_knows_more else noted.revoked
        upkeep.rekey(site, board.node, revoked=revoked, flashed=None, unique_id=None)
        return
    is_other = noted.generation > board.generation or head_knows_more
    if noted.generation > board.generation or (is_other and noted.revoked):
        upkeep.shut_out(site, board, {"generation": noted.generation, "revoked": noted.revoked})
    if is_other:
        fleet.change(site, board.node, rekeys=noted.rekeys, revoked=noted.revoked)
    if is_other or noted.flashes > board.flashes:
        _take_flash(site, board, noted)
    if noted.life > board.life:
        fleet.change(site, board.node, life=noted.life)
    if noted.head:
        _merge_place(site, fleet.get(site, board.node), noted, teller)


def _merge_place(site: Site, member: Board, noted: Noted, teller: int) -> None:
    assert noted.head
    head_knows_more = lineage.has_more(noted.moves, member.moves)
    moves = lineage.joined(member.moves, noted.moves)
    if not member.head or (head_knows_more and not lineage.has_more(member.moves, noted.moves)):
        term = noted.term if noted.term > member.term or not member.head else member.term + 1
        upkeep.assign(site, member, noted.head, term, noted.moves)
    elif noted.term > member.term or (noted.term == member.term and noted.head != member.head):
        upkeep.assign(site, member, member.head, noted.term + (noted.head != member.head), moves)
    elif head_knows_more:
        upkeep.assign(site, member, member.head, member.term, moves)
    if fleet.get(site, member.node).head != teller:
        upkeep.note_departure(site, teller, member.node)


def _take_flash(site: Site, board: Board, noted: Noted) -> None:
    fields = {name: getattr(noted, name) for name in Flash.model_fields}
    if (
        noted.unique_id
        and (other := fleet.with_unique_id(site, noted.unique_id))
        and other.node != board.node
    ):
        fields["unique_id"] = None
    if noted.layout not in catalog.layouts(site):
        fields["layout"] = board.layout
    if noted.installed is not None:
        Options.model_validate(noted.installed)
        stated = wanted.options_for(board, fleet.find(site, board.head or noted.head or 0))
        fields["installed"] = installed = _with_passwords(site, noted.installed, stated)
        # What was flashed later was wanted later, unless the operator has asked for something else since.
        if board.role == "head" and (board.installed is None or board.installed == board.stated):
            fields["options"] = json.loads(json.dumps(installed), object_hook=_without_unknown_password)
    if board.role == "head" and noted.collects:
        fields["last_model"] = 0
    fleet.change(site, board.node, **fields)


def _with_passwords(site: Site, hidden: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
    """Those that the site still knows."""
    pairs = zip(without_passwords(site, known).values(), known.values(), strict=True)
    passwords = {masked["password"]: radio["password"] for masked, radio in pairs if masked != radio}

    def shown(value: Any) -> Any:
        is_known = isinstance(value, dict) and value.get("password") in passwords
        return value | {"password": passwords[value["password"]]} if is_known else value

    return {name: shown(value) for name, value in hidden.items()}


def _without_unknown_password(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name != "password" or not value.startswith("\0")}
