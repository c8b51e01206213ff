"""The web application: the page's files, and one module of routes for each subject."""

import mimetypes
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from motequant.errors import ModelError
from motewatch.console.access import Gate
from motewatch.console.api import alerts, feeds, labels, models, network, nodes
from motewatch.console.context import Console
from motewatch.errors import UserError

_STATIC = Path(__file__).with_name("static")

# The Windows registry may call it plain text, which a browser will not run.
mimetypes.add_type("text/javascript", ".js")


def build_app(console: Console, token: str, hosts: Iterable[str]) -> Gate:
    # FastAPI's own documentation pages load from the internet.
    app = FastAPI(
        title="Motewatch", version="1", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.console = console
    for subject in (network, alerts, nodes, labels, models, feeds):
        app.include_router(subject.router)
    app.add_route("/", lambda request: FileResponse(_STATIC / "index.html"))
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (HTTPException, RequestValidationError, UserError, ModelError, sqlite3.DatabaseError):
        app.add_exception_handler(kind, _refuse)
    return Gate(app, token, hosts)


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        status, message = 400, f"{' '.join(map(str, problem['loc']))}: {problem['msg']}."
    elif isinstance(error, sqlite3.DatabaseError):
        status, message = 503, f"Cannot use the site's database: {error}."
    else:
        status, message = 400, str(error)
    return JSONResponse({"error": message}, status)
