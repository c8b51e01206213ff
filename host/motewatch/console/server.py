"""Running the console in a thread of its own."""

import errno
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from motewatch.addresses import LOOPBACK, Address
from motewatch.errors import UserError

DEFAULT_ADDRESS = Address(LOOPBACK, 8750)


def listen(address: Address) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        return socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"{address} is in use. Stop the sink or program that has it, or choose another with --listen."
            ) from None
        cause = (error.strerror or "").partition(" (while")[0]
        raise UserError(f"Cannot listen on {address}: {cause}. Choose another with --listen.") from None


@contextmanager
def serving(app: ASGIApp, listener: socket.socket, certificate: Path | None = None) -> Iterator[None]:
    """`certificate` is a PEM file with the key in it too."""
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
        ssl_certfile=certificate,
    )
    try:
        config.load()
    except ssl.SSLError:
        raise UserError(f"{certificate} must hold a certificate and its private key, as PEM.") from None
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
