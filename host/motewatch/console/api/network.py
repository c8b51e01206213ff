"""The network at a glance."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool

from motewatch.console.context import Context, MaybeId
from motewatch.site import alerts, history
from motewatch.site.network_map import network_map
from motewatch.site.situation import situation

router = APIRouter(prefix="/api")

_FORECAST_SECONDS = 300


@router.get("/status")
def status(console: Context) -> dict[str, Any]:
    """What `motewatch status --json` prints, and what troubles the sink."""
    return situation(console.site) | {"troubles": console.troubles()}


@router.get("/changes")
async def changes(
    console: Context, seen: str = "", wait: Annotated[float, Query(ge=0, le=60)] = 25
) -> dict[str, str]:
    """Answers as soon as an alert has opened, ended or been acknowledged since the mark `seen`."""
    deadline = time.monotonic() + wait
    while (mark := await run_in_threadpool(alerts.change_mark, console.site)) == seen:
        if console.is_closing or time.monotonic() >= deadline:
            break
        await asyncio.sleep(0.1)
    return {"mark": mark}


@router.get("/map")
def map_(console: Context, head: MaybeId = None) -> dict[str, Any]:
    """Clusters and their nodes, by state."""
    return network_map(console.site, head)


@router.get("/timeline")
def timeline(
    console: Context, span: history.Span = "hour", head: MaybeId = None, node: MaybeId = None
) -> dict[str, Any]:
    """Verdicts over time, by class, for the site, one cluster or one node."""
    return history.timeline(console.site, span, head, node)


@router.get("/forecast")
def forecast(console: Context) -> dict[str, Any]:
    """The latest regional forecast. Asking starts a new one if that is five minutes old."""
    console.forecast.start(unless_within=_FORECAST_SECONDS)
    return console.forecast.state()
