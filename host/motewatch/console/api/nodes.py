"""One node: who it is, and what it has reported."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from motewatch.console import history
from motewatch.console.context import Context, Id, Limit
from motewatch.console.records import find_records

router = APIRouter(prefix="/api")

_BOARD = "SELECT node, role, name, head, x, y, kind AS board, nullif(model, 0) AS model, revoked FROM boards"
_LAST_HEAD = """
    SELECT head FROM (SELECT head, max(time) FROM records WHERE node = ?1) WHERE head
    UNION ALL SELECT head FROM (SELECT head, max(time) FROM involvement WHERE node = ?1) WHERE head
    UNION ALL SELECT head FROM alerts WHERE node = ?1 LIMIT 1
"""


@router.get("/nodes")
def search(
    console: Context, name: Annotated[str, Query(max_length=80)], limit: Limit = 20
) -> list[dict[str, Any]]:
    """Boards whose name holds this text."""
    rows = console.site.db.execute(f"{_BOARD} WHERE instr(lower(name), lower(?)) LIMIT ?", (name, limit))
    return [dict(row) for row in rows]


@router.get("/nodes/{node}")
def one_node(console: Context, node: Id) -> dict[str, Any]:
    """A board of the site, or a node that only a head has told of, which has no role."""
    db = console.site.db
    board = db.execute(f"{_BOARD} WHERE node = ?", (node,))
    fields = [column[0] for column in board.description]
    if row := board.fetchone():
        found = dict(row)
    elif told := db.execute(_LAST_HEAD, (node,)).fetchone():
        found = dict.fromkeys(fields) | {"node": node, "head": told["head"]}
    else:
        raise HTTPException(404, f"The site knows no node {node}.")
    starts = db.execute(
        "SELECT time, cause, fault FROM boots WHERE head = ? ORDER BY id DESC LIMIT 10", (node,)
    )
    return found | {"starts": [dict(start) for start in starts]}


@router.get("/nodes/{node}/records")
def records(console: Context, node: Id, limit: Limit = 20) -> list[dict[str, Any]]:
    """The newest that its head sent up."""
    return find_records(console.site, "node = ?", node, limit)


@router.get("/nodes/{node}/readings")
def readings(console: Context, node: Id, span: history.Span = "hour") -> dict[str, Any]:
    """For each sensor channel, the lowest, mean and highest reading in each step."""
    return history.readings(console.site, span, node)
