import os
import shlex
import signal
import socket
import ssl
import subprocess
from contextlib import closing

import pytest
from hypothesis import given, strategies

from motewatch.addresses import Address, parse_address
from motewatch.errors import UserError
from motewatch.service import running_console
from motewatch.sink.hub import Sink
from motewatch.sink.links import SerialLink
from rig import eventually
from sinks import add_alert, client, running_sink
from support import ROOT, motewatch


def refusal(site, *arguments):
    return motewatch("sink", "--site", site.folder, *arguments, fails=True, timeout=60).stderr


def test_it_keeps_to_loopback_and_to_one_sink_a_site_and_stops_on_ctrl_c(site, tmp_path):
    with running_sink(site, "--port", tmp_path / "not-plugged-in-yet", "--wait") as sink:
        token = site.folder / "console.token"
        assert sink.url.startswith("http://127.0.0.1:") and sink.url.endswith(token.read_text().strip())
        assert token.stat().st_mode & 0o077 == 0
        assert client(sink.url).get("/api/alerts").json() == []
        assert "running on" in refusal(site, "--listen", "0")
        sink.send_signal(signal.SIGINT)
        assert sink.wait(30) == 0


def test_a_port_or_an_address_that_is_taken_is_refused(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in refusal(site, "--listen", taken.getsockname()[1])
    ends = os.openpty()
    with closing(SerialLink(os.ttyname(ends[1]))):
        assert "is busy" in refusal(site, "--listen", "0", "--port", os.ttyname(ends[1]))
    for end in ends:
        os.close(end)


def test_it_serves_https_under_a_name_from_the_settings(site, tmp_path):
    pem = tmp_path / "both.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sink -keyout -"
    pem.write_bytes(subprocess.check_output([*making.split(), "-addext", "subjectAltName=IP:127.0.0.1"]))
    (site.folder / "site.toml").write_text('[console]\nhosts = ["Sink.example"]')
    with running_console(Sink(site, []), Address("127.0.0.1", 0), pem) as url:
        api = client(url, verify=ssl.create_default_context(cafile=pem))
        assert (
            url.startswith("https:") and api.get("/api/status", headers={"Host": "sink.example"}).is_success
        )


@pytest.mark.parametrize(
    "setting", ["[retention]\ndetail_days = 0", "[retention]\nmax_gb = 1", "[console]\nhosts = 1"]
)
def test_a_bad_setting_is_named(site, setting):
    (site.folder / "site.toml").write_text(setting)
    with (
        pytest.raises(UserError, match=setting.split()[1]),
        running_console(Sink(site, []), Address("127.0.0.1", 0)),
    ):
        pass


def test_a_feed_that_cannot_be_written_shows_on_the_console_and_then_catches_up(site, api):
    path = site.folder / "eve.json"
    path.unlink()
    path.mkdir()
    add_alert(site, 10)
    assert "alert feed" in eventually(lambda: api.get("/api/status").json()["troubles"])[0]
    path.rmdir()
    eventually(lambda: not api.get("/api/status").json()["troubles"])
    assert len(path.read_text().splitlines()) == 1


def test_the_systemd_unit_uses_options_that_exist():
    lines = (ROOT / "examples/motewatch-sink.service").read_text().splitlines()
    command = shlex.split(next(line for line in lines if line.startswith("ExecStart=")))
    assert "no site at /var/lib/motewatch" in motewatch(*command[1:], fails=True).stderr


@pytest.mark.parametrize(
    ("text", "address"),
    [("9", "127.0.0.1:9"), (":9", "127.0.0.1:9"), ("Gateway", "gateway:1"), ("[::1]:9", "[::1]:9")],
)
def test_addresses_as_people_type_them(text, address):
    assert str(parse_address(text, 1)) == address


@given(strategies.text("a1:.[]/@ -#²", max_size=12))
def test_any_address_is_understood_or_refused(text):
    try:
        address = parse_address(text, 1)
    except UserError:
        return
    assert address.host and 0 <= address.port < 65536
