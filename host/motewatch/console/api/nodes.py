"""One node: who it is, and what it has reported."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from motewatch.console.context import Context, Id, Limit
from motewatch.site import fleet, heads, history
from motewatch.site.network_map import last_head
from motewatch.site.records import Span, newest, to_json

router = APIRouter(prefix="/api")
_FIELDS = ("node", "role", "name", "head", "x", "y", "revoked")


@router.get("/nodes")
def search(
    console: Context, name: Annotated[str, Query(max_length=80)], limit: Limit = 20
) -> list[dict[str, Any]]:
    """Boards whose name holds this text."""
    return [_describe(board) for board in fleet.named(console.site, name)[:limit]]


@router.get("/nodes/{node}")
def one_node(console: Context, node: Id) -> dict[str, Any]:
    """A board of the site, or a node that only a head has told of, which has no role."""
    if board := fleet.find(console.site, node):
        found = _describe(board)
    elif head := last_head(console.site, node):
        found = dict.fromkeys([*_FIELDS, "board", "model"]) | {"node": node, "head": head}
    else:
        raise HTTPException(404, f"The site knows no node {node}.")
    return found | {"starts": [start._asdict() for start in heads.starts(console.site, node, 10)]}


def _describe(board: fleet.Board) -> dict[str, Any]:
    return {name: getattr(board, name) for name in _FIELDS} | {
        "board": board.kind,
        "model": board.model or None,
    }


@router.get("/nodes/{node}/records")
def records(console: Context, node: Id, limit: Limit = 20) -> list[dict[str, Any]]:
    """The newest that its head sent up."""
    return to_json(console.site, newest(console.site, Span([node]), limit))


@router.get("/nodes/{node}/readings")
def readings(console: Context, node: Id, span: history.Span = "hour") -> dict[str, Any]:
    """For each sensor channel, the lowest, mean and highest reading in each step."""
    return history.readings(console.site, span, node)
