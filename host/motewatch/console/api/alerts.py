"""Listing, explaining and acknowledging alerts."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException
from pydantic import Field

from motewatch.console.context import LARGEST_ID, Context, Id, Limit, MaybeId
from motewatch.site import alerts, records
from motewatch.validation import Strict

router = APIRouter(prefix="/api")


class Acknowledgement(Strict):
    ids: list[Annotated[int, Field(ge=0, le=LARGEST_ID)]] = Field(max_length=1000)
    acknowledged: bool = True


@router.get("/alerts")
def list_alerts(
    console: Context,
    state: alerts.State = "all",
    node: MaybeId = None,
    head: MaybeId = None,
    after: MaybeId = None,
    before: MaybeId = None,
    limit: Limit = 1000,
) -> list[dict[str, Any]]:
    """Newest first. With `after`, oldest first, so that a script can follow on from the last id it saw."""
    found = alerts.find(console.site, state, node=node, head=head, after=after, before=before, limit=limit)
    return [alert._asdict() for alert in found]


@router.get("/alerts/{alert}")
def one_alert(console: Context, alert: Id) -> dict[str, Any]:
    """An alert, the record that raised it, and the rules which that record meets."""
    if not (found := alerts.get(console.site, alert)):
        raise HTTPException(404, f"There is no alert {alert}.")
    if not (record := records.find(console.site, found.record)):
        return found._asdict() | {"values": None, "rules": None}
    values = records.to_json(console.site, [record])[0]["values"]
    return found._asdict() | {"values": values, "rules": console.explainer.explain(values, found.kind)}


@router.post("/alerts/acknowledge")
def acknowledge(console: Context, request: Acknowledgement) -> dict[str, int]:
    """Mark alerts as seen, or as not seen after all. They stay open until the trouble ends."""
    return {"changed": alerts.acknowledge(console.site, request.ids, request.acknowledged)}
