"""The file by which a head knows its members, and sends away those that have moved."""

import struct

from mote import wire
from mote.protocol import ASSIGNMENT, ROSTER_ENTRY
from mote.roster import mask
from motewatch.site import Site, fleet
from motewatch.site.fleet import Board
from motewatch.site.options import Udp


def roster_file(site: Site, node: int) -> bytes:
    with site.transaction():
        head = fleet.get(site, node, "head")
        boards = [*fleet.members(site, node), *fleet.departed(site, node)]
        return struct.pack("<I", head.roster) + b"".join(_entry(site, head, member) for member in boards)


def _entry(site: Site, head: Board, member: Board) -> bytes:
    node, term, is_ours = member.node, member.term, member.head == head.node
    report_key = site.keys.report(node, member.generation, term)
    key = mask(site.keys.update(head.node, head.generation), node, term, report_key) if is_ours else b""
    address = _address(head if is_ours else fleet.get(site, member.head))
    frame = wire.seal(site.keys.member(node, member.generation), ASSIGNMENT, node, term, 0, address)
    return struct.pack(ROSTER_ENTRY, node, term, key, is_ours, len(frame), frame)


def _address(head: Board) -> bytes:
    """Where members find a head. Only UDP needs telling: on the other radios, all hear all."""
    radio = head.options.radio
    return f"{radio.host}:{radio.port}".encode() if isinstance(radio, Udp) and radio.host else b""
