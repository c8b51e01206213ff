"""All that a lasting sink runs beside ingestion."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from motewatch.addresses import LOOPBACK, Address
from motewatch.console.access import site_token
from motewatch.console.app import build_app
from motewatch.console.server import DEFAULT_ADDRESS, listen, serving
from motewatch.errors import UserError
from motewatch.sink.hub import Sink


@contextmanager
def running_console(
    sink: Sink, address: Address = DEFAULT_ADDRESS, certificate: Path | None = None
) -> Iterator[str]:
    """Run the console, the alert feed and retention for a sink. Yield the console's URL, token included."""
    with ExitStack() as stack:
        listener = stack.enter_context(listen(address))
        try:
            stack.enter_context(FileLock(sink.site.folder / "sink.lock", timeout=0))
        except Timeout:
            raise UserError(
                f"A sink is running on {sink.site.folder} already. Stop it, and give one sink all the ports."
            ) from None
        token, name = site_token(sink.site), socket.gethostname()
        hosts = [address.host, *([] if address.is_loopback else [name, f"{name}.local"])]
        stack.enter_context(serving(build_app(sink, token, hosts), listener, certificate))
        shown = Address(
            LOOPBACK if address.host in ("0.0.0.0", "::") else address.host, listener.getsockname()[1]
        )
        yield f"{'https' if certificate else 'http'}://{shown}/#token={token}"
