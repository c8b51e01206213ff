"""What a head keeps for the site: the facts of its cluster's boards. It holds no key and no password."""

import hmac
import json
import zlib
from typing import Any

from pydantic import Field

from motewatch.records import Column, Layout
from motewatch.site import Site
from motewatch.site.fleet import Board
from motewatch.validation import Strict

_LARGEST = 1 << 20  # bytes, unpacked
Count = Field(ge=0, lt=1 << 30)


class Flash(Strict):
    """What `flash` noted of a board."""

    flashes: int = Count
    flashed: float | None
    unique_id: str | None
    kind: str | None
    arch: str | None
    backend: str | None
    layout: int | None
    format: int | None
    installed: dict[str, Any] | None


class Noted(Flash):
    node: int
    role: str
    head: int | None
    generation: int = Count
    term: int = Count
    life: int = Count
    rekeys: str
    moves: str
    revoked: float | None
    collects: bool  # it was flashed with no model


class Memo(Strict):
    boards: list[Noted]
    layouts: dict[int, list[tuple[str, bool]]]

    def columns(self, tag: int) -> Layout:
        return tuple(Column(*column) for column in self.layouts[tag])


def write_memo(site: Site, boards: list[Board], layouts: dict[int, Layout]) -> bytes:
    def noted(board: Board) -> dict[str, Any]:
        own = {
            "installed": board.installed and without_passwords(site, board.installed),
            "collects": board.last_model == 0,
        }
        return {name: own[name] if name in own else getattr(board, name) for name in Noted.model_fields}

    columns = {tag: [(column.name, column.is_text) for column in layout] for tag, layout in layouts.items()}
    return zlib.compress(json.dumps({"boards": list(map(noted, boards)), "layouts": columns}).encode(), 9)


def read_memo(data: bytes) -> Memo:
    return Memo.model_validate_json(zlib.decompressobj().decompress(data, _LARGEST))


def without_passwords(site: Site, options: dict[str, Any]) -> dict[str, Any]:
    """Each gives way to a keyed hash, which shows only whether two are the same."""

    def hidden(radio: Any) -> Any:
        if (
            not isinstance(radio, dict)
            or not (password := radio.get("password"))
            or password.startswith("\0")
        ):
            return radio
        return radio | {
            "password": "\0"
            + hmac.digest(site.keys.derive("password"), password.encode(), "sha256").hex()[:12]
        }

    return {name: hidden(value) for name, value in options.items()}
