"""Listing, explaining and acknowledging alerts."""

import json
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import Field

from motewatch.console.context import LARGEST_ID, Context, Id, Limit, MaybeId
from motewatch.console.records import find_records
from motewatch.site.options import Strict
from motewatch.situation import ALERT_FIELDS, describe_alert

router = APIRouter(prefix="/api")

_STATES = {
    "all": "TRUE",
    "open": "ended IS NULL",
    "unacknowledged": "acknowledged IS NULL",
}


class Acknowledgement(Strict):
    ids: list[Annotated[int, Field(ge=0, le=LARGEST_ID)]] = Field(max_length=1000)
    acknowledged: bool = True


@router.get("/alerts")
def alerts(
    console: Context,
    state: Literal["all", "open", "unacknowledged"] = "all",
    node: MaybeId = None,
    head: MaybeId = None,
    after: MaybeId = None,
    before: MaybeId = None,
    limit: Limit = 1000,
) -> list[dict[str, Any]]:
    """Newest first. With `after`, oldest first, so that a script can follow on from the last id it saw."""
    filters = {"alerts.node = ?": node, "alerts.head = ?": head, "id > ?": after, "id < ?": before}
    given = {condition: value for condition, value in filters.items() if value is not None}
    order = "DESC" if after is None else "ASC"
    index = "INDEXED BY open_alerts" if state == "open" else ""
    rows = console.site.db.execute(
        f"SELECT {ALERT_FIELDS} FROM alerts {index} LEFT JOIN boards USING (node)"
        f" WHERE {' AND '.join([_STATES[state], *given])} ORDER BY id {order} LIMIT ?",
        [*given.values(), limit],
    )
    return [describe_alert(row) for row in rows]


@router.get("/alerts/{alert}")
def one_alert(console: Context, alert: Id) -> dict[str, Any]:
    """An alert, the record that raised it, and the rules which that record meets."""
    query = f"SELECT {ALERT_FIELDS} FROM alerts LEFT JOIN boards USING (node) WHERE id = ?"
    if not (row := console.site.db.execute(query, (alert,)).fetchone()):
        raise HTTPException(404, f"There is no alert {alert}.")
    found = describe_alert(row) | {"values": None, "rules": None}
    for record in find_records(console.site, "id = ?", row["record"], 1):
        found |= {
            "values": record["values"],
            "rules": console.explainer.explain(record["values"], row["kind"]),
        }
    return found


@router.post("/alerts/acknowledge")
def acknowledge(console: Context, request: Acknowledgement) -> dict[str, int]:
    """Mark alerts as seen, or as not seen after all. They stay open until the trouble ends."""
    with console.site.transaction() as db:
        changed = db.execute(
            "UPDATE alerts SET acknowledged = ?1"
            " WHERE id IN (SELECT value FROM json_each(?2)) AND (acknowledged IS NULL) != (?1 IS NULL)",
            (time.time() if request.acknowledged else None, json.dumps(request.ids)),
        ).rowcount
    return {"changed": changed}
