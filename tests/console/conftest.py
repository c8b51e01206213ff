import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from motewatch.addresses import Address
from motewatch.service import running_console
from motewatch.sink.hub import Sink
from motewatch.site import Site
from sinks import client

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site", create=True)


@pytest.fixture
def url(site):
    with running_console(Sink(site, []), Address("127.0.0.1", 0)) as address:
        yield address


@pytest.fixture
def api(url):
    with client(url) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test on any script error, and on any request that leaves this machine."""
    with browser.new_context() as context:
        opened, faults, requests = context.new_page(), [], []
        opened.on("pageerror", faults.append)
        opened.on("request", lambda request: requests.append(request.url))
        yield opened
    assert not faults
    assert all(address.removeprefix("blob:").startswith("http://127.0.0.1:") for address in requests)
