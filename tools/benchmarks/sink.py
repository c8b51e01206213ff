"""How much one sink takes, and how quickly the console answers when its database is large.

python tools/benchmarks/sink.py [--seconds 120] [--records 10000000]
"""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
from playwright.sync_api import Page, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from motewatch.site import Site, catalog
from motewatch.site.contents import table_names, used_bytes
from motewatch.terminal import table_text
from sink_heads import Crowd, Tags, member
from sink_site import fill, make_site, traffic

TARGET_RATE = 10_000
PAGES = (
    "/alerts", "/?span=year", "/alerts?state=all", "/heads", "/node/7", "/node/7001", "/node/8?span=day",
    "/node/8001?span=month", "/label", "/models", "/forecast", "/data", "/",
)  # fmt: skip
VISIT = """async (address) => {
    const [started, frame] = [performance.now(), () => new Promise(requestAnimationFrame)];
    location.hash = address;
    while (!document.querySelector(`main[data-page='${address.split("?")[0]}'] .card`)) await frame();
    await frame();
    return performance.now() - started;
}"""
QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


class Running(NamedTuple):
    url: str
    crowd: Crowd

    def metric(self, name: str) -> float:
        address, token = self.url.split("#token=")
        text = httpx.get(
            f"{address}metrics", headers={"Authorization": f"Bearer {token}"}, trust_env=False
        ).text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return next(sample.value for sample in samples if sample.name == name)


@contextmanager
def running_sink(site: Site, heads: int) -> Iterator[Running]:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "motewatch",
        "sink",
        f"--site={site.folder}",
        f"--udp={port}",
        "--listen=0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            keys = {head: site.keys.link(head, 1) for head in range(1, heads + 1)}
            normal = catalog.get_model(site, 1).classes.index("Normal")
            tags = Tags(catalog.tag_of(site, 1), next(iter(catalog.layouts(site))), normal)
            yield Running(
                process.stdout.readline().strip() if process.stdout else "", Crowd(keys, tags, port)
            )
        finally:
            process.terminate()


def ingestion(site: Site, sink: Running, seconds: float, rates: list[int]) -> str:
    """One row for each rate. The sink's own metrics say what it stored and what that cost."""
    records, rows = traffic("Normal"), []
    names = ("motewatch_records_total", "process_cpu_seconds_total")
    for rate in rates:
        before, size, started = [sink.metric(name) for name in names], used_bytes(site), time.monotonic()
        offered = sink.crowd.run(records, seconds, rate)
        wall = time.monotonic() - started
        stored, cpu = (sink.metric(name) - was for name, was in zip(names, before, strict=True))
        assert stored == offered, f"{offered} records were sent and {stored} stored"
        memory = sink.metric("process_resident_memory_bytes") / 2**20
        figures = (
            stored / wall,
            100 * cpu / wall,
            1e6 * cpu / stored,
            (used_bytes(site) - size) / stored,
            memory,
        )
        rows.append([f"{rate:,.0f}", *(f"{figure:,.0f}" for figure in figures)])
    titles = [
        "Offered a second",
        "Stored a second",
        "% of a core",
        "CPU µs a record",
        "Disk B a record",
        "Memory MB",
    ]
    return table_text(titles, rows, left=0)


def spread(times: list[float]) -> list[str]:
    return [f"{statistics.median(times):.0f}", f"{max(times):.0f}"]


def page_times(page: Page) -> list[list[str]]:
    """From following a link until the page is drawn, with all its data fetched afresh."""
    times = defaultdict(list)
    for _ in range(5):
        for path in PAGES:
            times[path].append(page.evaluate(VISIT, path))
        page.reload(wait_until="commit")
        drawn = page.wait_for_function("() => document.querySelector('.banner') && performance.now()")
        times["Reloading the whole console"].append(drawn.json_value())
    return [[name, *spread(each)] for name, each in times.items()]


def status_times(site: Site) -> list[str]:
    command, times = [sys.executable, "-m", "motewatch", "status", f"--site={site.folder}"], []
    for _ in range(5):
        started = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        times.append(1000 * (time.monotonic() - started))
    return ["motewatch status", *spread(times)]


def alert_times(page: Page, site: Site, sink: Running, rate: float) -> list[str]:
    """From a head's raising an alert until the overview shows it, while other heads send `rate` records a second."""
    page.goto(sink.url)
    page.wait_for_selector(".banner")
    number, head = sink.crowd.heads.popitem()
    alone = Crowd({number: head.key}, head.site, sink.crowd.link.getpeername()[1])
    kind, evidence = catalog.get_model(site, 1).classes.index("Blackhole"), traffic("Blackhole")[0]
    times = []
    with ThreadPoolExecutor() as pool:
        load = pool.submit(sink.crowd.run, traffic("Normal"), 20, rate) if rate else None
        for attacker in (member(number, 100 + each) for each in range(10)):
            time.sleep(0.7)
            started = time.monotonic()
            alone.heads[number].alert(attacker, kind, evidence)
            alone.drain()
            page.wait_for_function(
                "text => document.querySelector('.alerts')?.textContent.includes(text)",
                arg=f"Node {attacker}",
            )
            times.append(1000 * (time.monotonic() - started))
    if load:
        load.result()
    return [f"Alert to screen, beside {rate:,.0f} records a second", *spread(times)]


def console(site: Site, sink: Running) -> None:
    site.db.execute("DELETE FROM alerts WHERE kind = 'Blackhole'")  # those of an earlier run
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER)
        page = browser.new_page()
        page.goto(sink.url)
        page.wait_for_selector(".banner")
        rows = [alert_times(page, site, sink, rate) for rate in (0, TARGET_RATE)] + page_times(page)
    print(table_text(["", "Median ms", "Slowest ms"], [*rows, status_times(site)], left=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heads", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=120, help="of ingestion at 10,000 records a second")
    parser.add_argument("--records", type=int, default=10_000_000, help="stored beforehand")
    parser.add_argument("--site", type=Path, help="keep the site here, and use it again if it is there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.site or Path(scratch)
        if not (folder / "site.db").exists():
            fill(make_site(folder, arguments.heads), arguments.heads, arguments.records)
        site = Site(folder)
        rows = sum(
            site.db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in table_names(site)
        )
        print(f"{rows:,} rows in {used_bytes(site) / 2**20:,.0f} MB, {os.cpu_count()} cores", flush=True)
        with running_sink(site, arguments.heads) as sink:
            print(
                ingestion(site, sink, arguments.seconds / 4, [TARGET_RATE] * 4 + [100, 100_000]), flush=True
            )
            console(site, sink)


if __name__ == "__main__":
    main()
