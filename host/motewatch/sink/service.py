"""All that a lasting sink runs beside ingestion."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import ValidationError

from motewatch.addresses import LOOPBACK, Address
from motewatch.console.access import site_token
from motewatch.console.app import build_app
from motewatch.console.context import Console
from motewatch.console.explaining import Explainer
from motewatch.console.server import DEFAULT_ADDRESS, listen, serving
from motewatch.errors import UserError
from motewatch.feeds.eve import EVE_FILE, EveFeed
from motewatch.loop.automatic import Retrainer
from motewatch.sink.chores import Chore
from motewatch.sink.hub import Sink
from motewatch.site import SETTINGS_FILE, Site
from motewatch.site.options import Strict, explain
from motewatch.site.retention import Retention, trim

Section = TypeVar("Section", bound=Strict)


class ConsoleSettings(Strict):
    hosts: list[str] = []  # other names by which browsers reach it


class FeedSettings(Strict):
    eve: Path = Path(EVE_FILE)


@contextmanager
def running_console(
    sink: Sink, address: Address = DEFAULT_ADDRESS, certificate: Path | None = None, rules: Path | None = None
) -> Iterator[str]:
    """Run the console, the alert feed, retention and retraining. Yield the console's URL, token included."""
    site = sink.site
    hosts = _host_names(address) + _read(site, "console", ConsoleSettings).hosts
    with ExitStack() as stack:
        listener = stack.enter_context(listen(address))
        try:
            stack.enter_context(FileLock(site.folder / "sink.lock", timeout=0))
        except Timeout:
            raise UserError(
                f"A sink is running on {site.folder} already. Stop it, and give one sink all the ports."
            ) from None
        token, explainer = site_token(site), Explainer(site, rules)
        chores = [stack.enter_context(chore) for chore in _chores(site)]
        console = Console(sink, stack.enter_context(Retrainer(site)), explainer, chores)
        stack.enter_context(serving(build_app(console, token, hosts), listener, certificate))
        stack.callback(console.close)
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(address.host, address.host)
        scheme = "https" if certificate else "http"
        yield f"{scheme}://{Address(host, listener.getsockname()[1])}/#token={token}"


def _host_names(address: Address) -> list[str]:
    name = socket.gethostname()
    return [address.host] if address.is_loopback else [address.host, name, f"{name}.local"]


def _chores(site: Site) -> list[Chore]:
    limits = _read(site, "retention", Retention)
    feed = EveFeed(site, site.folder / _read(site, "feeds", FeedSettings).eve.expanduser())
    return [
        Chore("The alert feed", lambda stopping: feed.catch_up(), seconds=0.2),
        Chore("Retention", lambda stopping: trim(site, limits, stopping), seconds=30),
    ]


def _read(site: Site, section: str, kind: type[Section]) -> Section:
    try:
        return kind.model_validate(site.settings(section))
    except ValidationError as error:
        raise UserError(f"In {site.folder / SETTINGS_FILE}, under [{section}], {explain(error)}.") from None
