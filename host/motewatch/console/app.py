"""The web application."""

from collections.abc import Iterable
from typing import Any

from fastapi import FastAPI

from motewatch.console.access import Gate
from motewatch.sink.hub import Sink
from motewatch.situation import situation


def build_app(sink: Sink, token: str, hosts: Iterable[str]) -> Gate:
    app = FastAPI(docs_url=None, redoc_url=None)

    @app.get("/api/status")
    def status() -> dict[str, Any]:
        return situation(sink.site)

    return Gate(app, token, hosts)
