"""The inventory file, which describes a whole fleet."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from motewatch.errors import UserError
from motewatch.site import Site, fleet, upkeep, wanted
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


class Applied(NamedTuple):
    changes: list[str]  # in words
    to_flash: list[int]


def apply_inventory(site: Site, inventory: Inventory) -> Applied:
    """Add and update the boards that it names, and leave the rest."""
    members = _all_members(inventory)
    nodes = [entry.node for entry in [*inventory.head, *members, *inventory.relay]]
    if repeated := [node for node, times in Counter(nodes).items() if times > 1]:
        raise UserError(f"The inventory names node {repeated[0]} twice.")
    defaults = _options(inventory, inventory.wifi)
    with site.transaction():
        before = {board.node: board for board in fleet.everyone(site)}
        for head in inventory.head:
            _enter(site, head, "head", defaults | _options(head, inventory.wifi))
            wanted.columns_for(site, fleet.get(site, head.node))  # to refuse bad ones now
        for relay in inventory.relay:
            _enter(site, relay, "relay", _options(relay, inventory.wifi))
        for member in members:
            _enter(site, member, "member", _options(member, inventory.wifi))
            upkeep.move(site, member.node, member.head)
        lacking = wanted.to_flash(site)
        changes = [
            text for node in nodes if node in before for text in _changes(before[node], fleet.get(site, node))
        ]
    if added := [str(node) for node in nodes if node not in before]:
        changes.insert(0, f"Added: {', '.join(added)}.")
    return Applied(changes, [node for node in dict.fromkeys([*nodes, *lacking]) if node in lacking])


def _changes(old: fleet.Board, new: fleet.Board) -> Iterator[str]:
    """Names alone, since a value may be a password."""
    title = f"{new.role.capitalize()} {new.node}"
    if old.head != new.head:
        yield f"{title} moves from head {old.head} to head {new.head}."
    names = [name for name in ("name", "x", "y", "unique_id") if getattr(old, name) != getattr(new, name)]
    if names := names + wanted.differences(old.stated, new.stated, list(Options.model_fields)):
        yield f"{title} changes: {', '.join(names)}."
    if new.revoked:
        yield f"{title} stays revoked. `motewatch fleet replace {new.node}` readies its place for a new board."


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


def _enter(site: Site, entry: Entry, role: str, options: dict[str, Any]) -> None:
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
