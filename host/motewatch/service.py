"""All that a lasting sink runs beside ingestion."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from motewatch.addresses import LOOPBACK, Address
from motewatch.console.access import site_token
from motewatch.console.app import build_app
from motewatch.console.context import Console
from motewatch.console.explaining import Explainer
from motewatch.console.server import DEFAULT_ADDRESS, listen, serving
from motewatch.errors import UserError
from motewatch.feeds.eve import EveFeed
from motewatch.jobs.retrainer import Retrainer
from motewatch.sink.chores import Chore
from motewatch.sink.clock import steady
from motewatch.sink.duties import watch_heads
from motewatch.sink.hub import Sink
from motewatch.site.database import SINK_LOCK
from motewatch.site.retention import trim
from motewatch.site.settings import read_settings


@contextmanager
def running_console(
    sink: Sink, address: Address = DEFAULT_ADDRESS, certificate: Path | None = None, rules: Path | None = None
) -> Iterator[str]:
    """Run the console, the alert feed, retention and retraining. Yield the console's URL, token included."""
    site, settings = sink.site, read_settings(sink.site)
    hosts = _host_names(address) + settings.console.hosts
    with ExitStack() as stack:
        listener = stack.enter_context(listen(address))
        try:
            stack.enter_context(FileLock(site.folder / SINK_LOCK, timeout=0))
        except Timeout:
            raise UserError(
                f"A sink is running on {site.folder} already. Stop it, and give one sink all the ports."
            ) from None
        token, explainer = site_token(site), Explainer(site, rules)
        feed = EveFeed(site, site.folder / settings.feeds.eve.expanduser())
        began = steady()
        chores = [
            stack.enter_context(Chore("The alert feed", lambda stopping: feed.catch_up(), seconds=0.2)),
            stack.enter_context(
                Chore("Watching the heads", lambda stopping: watch_heads(sink, began), seconds=2)
            ),
            stack.enter_context(Chore("Retention", partial(trim, site, settings.retention), seconds=30)),
        ]
        console = Console(sink, stack.enter_context(Retrainer(site)), explainer, chores)
        stack.enter_context(serving(build_app(console, token, hosts), listener, certificate))
        stack.callback(console.close)
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(address.host, address.host)
        scheme = "https" if certificate else "http"
        yield f"{scheme}://{Address(host, listener.getsockname()[1])}/#token={token}"


def _host_names(address: Address) -> list[str]:
    name = socket.gethostname()
    return [address.host] if address.is_loopback else [address.host, name, f"{name}.local"]
