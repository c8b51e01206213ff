"""The labelling queue."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from motewatch.console.context import LARGEST_ID, Context, Limit, MaybeId
from motewatch.labelling import queue
from motewatch.labelling.time_span import parse_span
from motewatch.site import labels
from motewatch.site.records import Span
from motewatch.validation import Strict

router = APIRouter(prefix="/api/labels")

Number = Annotated[int, Field(ge=0, le=LARGEST_ID)]


class RecordLabels(Strict):
    labels: dict[Number, str] = Field(min_length=1, max_length=10_000)


class SpanLabel(Strict):
    label: str
    node: Number
    since: str | None = Field(None, max_length=80)
    until: str | None = Field(None, max_length=80)


class Undo(Strict):
    batch: Number


@router.get("")
def summary(console: Context) -> dict[str, Any]:
    """How many records are labelled, the classes, and the latest batches."""
    return labels.summary(console.site) | {"batches": labels.batches(console.site, 8)}


@router.get("/queue")
def waiting(console: Context, node: MaybeId = None, limit: Limit = 50) -> list[dict[str, Any]]:
    """Unlabelled records, the most informative first."""
    return queue.waiting(console.site, limit, Span(nodes=() if node is None else (node,)))


@router.post("")
def label_records(console: Context, request: RecordLabels) -> dict[str, Any]:
    """Give each record, by its id, a class."""
    return labels.label_records(console.site, request.labels, description="in the console")


@router.post("/span")
def label_span(console: Context, request: SpanLabel) -> dict[str, Any]:
    """Give a class to all of a node's records between two times, typed as for `motewatch label`."""
    since, until = parse_span(request.since or None, request.until or None)
    return labels.label_span(console.site, request.label, Span((request.node,), None, since, until))


@router.post("/undo")
def undo(console: Context, request: Undo) -> dict[str, Any]:
    """Take back a batch of labels."""
    return labels.undo(console.site, request.batch)
