"""Learning from a board's files what the site lost by being restored, before `flash` overwrites them."""

import json
from contextlib import suppress

from motewatch.flashing.probe import Installation
from motewatch.flashing.storage import Storage
from motewatch.image.checks import check_of
from motewatch.site import Site, catch_up, fleet, upkeep


def recall(site: Site, storage: Storage, old: Installation) -> None:
    board = fleet.find(site, old.node)
    if old.site != site.keys.site_id or (board and (board.revoked or old.generation < board.generation)):
        return
    if not board or old.generation > board.generation or not board.flashed:
        catch_up.from_generation(site, old.node, board.role if board else old.role, old.generation)
        if not fleet.with_unique_id(site, storage.facts.unique_id):
            fleet.change(site, old.node, unique_id=storage.facts.unique_id)
    elif board.unique_id == "":  # release 0.1.0 found none on an nRF
        fleet.change(site, old.node, unique_id=storage.facts.unique_id)
    if old.role == "head":
        _recall_head(site, storage, old)
    with suppress(ValueError, LookupError, TypeError):
        # A member never goes back to an earlier term.
        term, member = int(json.loads(storage.read(f"{old.state}term") or b"")[0]), fleet.get(site, old.node)
        if member.head and term > member.term:
            with site.transaction():
                upkeep.assign(site, member, member.head, term + 1, member.moves)


def _recall_head(site: Site, storage: Storage, old: Installation) -> None:
    roster = storage.read(f"{old.side}roster") or b""
    if check_of(roster) != fleet.get(site, old.node).roster_check:
        catch_up.from_roster(site, old.node, roster)
    if roster:  # its number must rise even if it is of format 1, which tells nothing more
        serial = int.from_bytes(roster[:4], "little") if old.format == 1 else 0
        fleet.change(site, old.node, roster=max(fleet.get(site, old.node).roster, serial))
    with suppress(ValueError, LookupError, TypeError):
        running = int(json.loads(storage.read(f"{old.side}slots") or b"")[0])
        # The other slot's too, since the queue may hold its reports.
        for slot in (1 - running, running):
            version = catch_up.from_model(site, storage.read(f"{old.side}{slot}.mpy") or b"")
        if version:
            fleet.change(site, old.node, model=version, last_model=version)
