"""The inventory file, which describes a whole fleet."""

from collections import Counter
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from motewatch.errors import UserError
from motewatch.site import Site, fleet
from motewatch.site.options import Options, Radio
from motewatch.validation import Strict, read_toml


class Entry(Strict):
    node: int
    name: str | None = Field(default=None, max_length=80)
    x: float | None = Field(default=None, allow_inf_nan=False)
    y: float | None = Field(default=None, allow_inf_nan=False)
    unique_id: str | None = Field(default=None, pattern=r"^([0-9a-fA-F]{2})+$")


class HeadEntry(Entry, Options):
    members: list[int] = []


class MemberEntry(Entry):
    head: int
    radio: Radio | None = None  # only where its pins differ from its head's


class RelayEntry(Entry):
    radio: Radio


class Wifi(Strict):
    ssid: str
    password: str = ""


class Inventory(Options):
    """Options at the top are the defaults of every head."""

    version: Literal[1] = 1
    wifi: Wifi | None = None
    head: list[HeadEntry] = []
    member: list[MemberEntry] = []
    relay: list[RelayEntry] = []


def read_inventory(path: Path) -> Inventory:
    return read_toml(Inventory, path)


def apply_inventory(site: Site, inventory: Inventory) -> list[int]:
    """Add and update the boards that it names, and leave the rest. Return those to be flashed."""
    members = _all_members(inventory)
    nodes = [entry.node for entry in [*inventory.head, *members, *inventory.relay]]
    if repeated := [node for node, times in Counter(nodes).items() if times > 1]:
        raise UserError(f"The inventory names node {repeated[0]} twice.")
    defaults = _options(inventory, inventory.wifi)
    to_flash = []
    with site.transaction():
        for head in inventory.head:
            to_flash += _enter(site, head, "head", defaults | _options(head, inventory.wifi))
        for relay in inventory.relay:
            to_flash += _enter(site, relay, "relay", _options(relay, inventory.wifi))
        for member in members:
            to_flash += _enter(site, member, "member", _options(member, inventory.wifi))
            fleet.move(site, member.node, member.head)
    return to_flash


def _all_members(inventory: Inventory) -> list[MemberEntry]:
    described = {(member.node, member.head) for member in inventory.member}
    listed = [(node, head.node) for head in inventory.head for node in head.members]
    return inventory.member + [
        MemberEntry(node=n, head=head) for n, head in listed if (n, head) not in described
    ]


def _options(entry: Strict, wifi: Wifi | None) -> dict[str, Any]:
    options = entry.model_dump(mode="json", include=set(Options.model_fields), exclude_unset=True)
    for name in ("radio", "uplink"):
        if wifi and options.get(name, {}).get("kind") == "udp":
            options[name] = wifi.model_dump() | options[name]
    return options


def _enter(site: Site, entry: Entry, role: str, options: dict[str, Any]) -> list[int]:
    board = fleet.add(site, entry.node, role)
    fleet.change(site, entry.node, name=entry.name, x=entry.x, y=entry.y, options=options)
    if entry.unique_id and (unique_id := entry.unique_id.lower()) != board.unique_id:
        taken = fleet.with_unique_id(site, unique_id)
        if board.flashed or taken:
            other = taken.node if taken else entry.node
            raise UserError(
                f"Board {unique_id} cannot be node {entry.node} while node {other} is as it is. "
                f"`motewatch fleet replace {other}` frees it."
            )
        fleet.change(site, entry.node, unique_id=unique_id)
    is_current = board.flashed and board.stated == options
    return [] if is_current or board.revoked else [entry.node]
