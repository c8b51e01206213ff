"""What tests of the console and the feeds share: running commands that stay up, and a site with a past."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import httpx

from motewatch.site import fleet


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(*arguments, python=("-m", "motewatch")):
    """A `motewatch` command. Unless the test has killed it, it must end cleanly on SIGTERM."""
    command = [sys.executable, *python, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.wait(30)
        log.seek(0)
        messages = log.read()
        assert process.returncode in (0, -9) and "Traceback" not in messages, messages


@contextmanager
def running_sink(site, *arguments):
    with running("sink", "--site", site.folder, "--listen", "0", *arguments) as process:
        process.url = process.stdout.readline().strip()
        assert process.url
        yield process


def client(url, **options):
    address, token = url.split("/#token=")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=address, headers=headers, timeout=60, trust_env=False, **options)


def add_alert(site, node, kind="Blackhole", head=1, source="model", began=None, **more):
    began = began or time.time()
    row = {"head": head, "node": node, "source": source, "kind": kind, "began": began, "last_seen": began}
    row |= {"model": 1, "time_is_exact": 1, "mark": 0, **more}
    query = f"INSERT INTO alerts ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return site.db.execute(query, list(row.values())).lastrowid


def add_head(site, head=1, members=(), **fields):
    with site.transaction() as db:
        fleet.add(site, head, "head")
        fleet.change(site, head, flashed=1, **fields)
        db.execute("REPLACE INTO heads (node, boot, heard) VALUES (?, 1, ?)", (head, time.time()))
        db.executemany(
            "INSERT INTO boards (node, role, head) VALUES (?, 'member', ?)", [(n, head) for n in members]
        )
