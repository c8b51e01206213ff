"""The web application: the page's files, and one module of routes for each subject."""

from collections.abc import Iterable
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from motequant.errors import ModelError
from motewatch.console.access import Gate
from motewatch.console.api import alerts, feeds, labels, models, network, nodes
from motewatch.console.context import Console
from motewatch.errors import UserError
from motewatch.site.database import DatabaseError

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def build_app(console: Console, token: str, hosts: Iterable[str]) -> Gate:
    # FastAPI's own documentation pages load from the internet.
    app = FastAPI(
        title="Motewatch", version="1", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.console = console
    for subject in (network, alerts, nodes, labels, models, feeds):
        app.include_router(subject.router)
    _add_page(app)
    for kind in (HTTPException, RequestValidationError, UserError, ModelError, DatabaseError):
        app.add_exception_handler(kind, _refuse)
    return Gate(app, token, hosts)


def _add_page(app: FastAPI) -> None:
    """From memory, so that a page's twenty small files take no thread from the API."""
    paths = [path for path in _STATIC.rglob("*") if path.suffix in _TYPES]
    files = {
        f"/static/{path.relative_to(_STATIC).as_posix()}": (path.read_bytes(), path.suffix) for path in paths
    }
    files["/"] = files["/static/index.html"]

    async def send(request: Request) -> Response:
        content, suffix = files[request.scope["path"]]
        return Response(content, media_type=_TYPES[suffix])

    for address in files:
        app.add_route(address, send, include_in_schema=False)


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        status, message = 400, f"{' '.join(map(str, problem['loc']))}: {problem['msg']}."
    elif isinstance(error, DatabaseError):
        status, message = 503, f"Cannot use the site's database: {error}."
    else:
        status, message = 400, str(error)
    return JSONResponse({"error": message}, status)
