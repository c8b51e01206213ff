"""Metrics and whole tables."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.background import BackgroundTask

from motewatch.console.context import Context
from motewatch.errors import UserError
from motewatch.feeds.metrics import metrics_text
from motewatch.jobs import Job
from motewatch.site.contents import table_names

router = APIRouter()


@router.get("/metrics")
def metrics(console: Context) -> Response:
    """For Prometheus."""
    return Response(metrics_text(console.sink), media_type=CONTENT_TYPE_LATEST)


@router.get("/api/tables")
def tables(console: Context) -> list[str]:
    """The names of the site's tables."""
    return table_names(console.site)


@router.get("/api/tables/{table}.{ending}")
async def table_file(console: Context, table: str, ending: Literal["csv", "parquet"]) -> FileResponse:
    """A whole table, as `motewatch dump` writes it."""
    if table not in table_names(console.site):
        raise HTTPException(404, "There is no such table. /api/tables lists them.")
    scratch = TemporaryDirectory(prefix="motewatch-")
    path = Path(scratch.name, f"{table}.{ending}")
    job = Job(console.site, "dump")
    job.start(table, str(path))
    while job.is_running:
        if console.is_closing:
            job.stop()
        await asyncio.sleep(0.05)
    if error := job.state()["error"]:
        scratch.cleanup()
        raise UserError(error)
    return FileResponse(path, filename=path.name, background=BackgroundTask(scratch.cleanup))
