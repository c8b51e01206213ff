"""Checking this machine, and a board, for what Motewatch needs."""

import importlib.util
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from serial.tools import list_ports

from mote.protocol import STATUS
from motequant.errors import ModelError
from motequant.mpy import cross_compile
from motewatch.errors import UserError
from motewatch.flashing.probe import Facts, probe
from motewatch.flashing.takeover import excuse_restart
from motewatch.image.model_builds import probing_records
from motewatch.repl import BoardError, Repl
from motewatch.sink.session import drain, serial_sink, wait_for_heads
from motewatch.site import KEY_FILE, Site, catalog, contents, fleet
from motewatch.site.situation import situation

OK, ABSENT, FAIL = "ok", "absent", "FAIL"

_TIME_MODEL = """
import json, time
try:
    _model = __import__('mote.{side}' + str(json.load(open({home!r} + '/{side}slots'))[0]), None, None, ('run',))
except ImportError:
    _model = None
def _time(record):
    run, scores, start = _model.run, bytearray(len(_model.CLASSES)), time.ticks_us()
    for _ in range(10):
        run(record, scores)
    print((bytes(scores), time.ticks_diff(time.ticks_us(), start) // 10))
print(_model and _model.VERSION)
"""


class Finding(NamedTuple):
    state: str
    topic: str
    detail: str


def check_machine(site: Path) -> Iterator[Finding]:
    try:
        cross_compile("pass", "check", "armv6m")
        yield Finding(OK, "mpy-cross", "compiles for boards")
    except (ModelError, OSError) as error:
        yield Finding(FAIL, "mpy-cross", f"{error}. Reinstall it with pip.")
    for module, job, extra in (("torch", "training", "train"), ("tensorflow", "`convert`", "keras")):
        is_there = importlib.util.find_spec(module)
        advice = "" if is_there else f": install Motewatch with its `{extra}` extra"
        yield Finding(OK if is_there else ABSENT, module, f"for {job}{advice}")
    yield from _check_emulator()
    ports = [f"{port.device} ({port.description})" for port in list_ports.comports() if port.vid]
    yield Finding(OK if ports else ABSENT, "USB ports", ", ".join(ports) or "no board is plugged in")
    if not site.exists():
        yield Finding(ABSENT, "site", f"none at {site}; `flash` makes one")
        return
    try:
        verdict = contents.soundness(Site(site))
        yield Finding(OK if verdict == "ok" else FAIL, "site", f"{site}: the database is {verdict}")
    except UserError as error:
        yield Finding(FAIL, "site", str(error))


def _check_emulator() -> Iterator[Finding]:
    try:
        from motewatch.emulator.targets import TARGETS
    except UserError as error:  # on Windows
        yield Finding(ABSENT, "emulator", str(error))
        return
    for name, target in TARGETS.items():
        missing = [program for program in (target.program, *target.build_tools) if not shutil.which(program)]
        advice = f"no {', '.join(missing)}: on Debian or Ubuntu, install {target.packages}"
        yield Finding(ABSENT if missing else OK, name, advice if missing else "can be emulated")


def check_board(port: str, folder: Path) -> Iterator[Finding]:
    """Interrupts the board for a few seconds. It changes nothing that it runs, and leaves it running."""
    with Repl(port, timeout=15, patience=6) as repl:
        try:
            excuse_restart(repl)
            facts = probe(repl)
            version = ".".join(map(str, facts.version))
            summary = (
                f"{facts.board.title}, {facts.board.arch}, MicroPython {version}, {facts.heap:,} B of heap"
            )
            findings = [Finding(OK, "board", summary)]
            if facts.has_unsafe_flash:
                state = FAIL if facts.installation and facts.installation.role == "head" else OK
                findings.append(
                    Finding(state, "filesystem", "fit only for a member or a relay: see docs/boards.md")
                )
            elif facts.is_fat:
                findings.append(
                    Finding(FAIL, "filesystem", "FAT, which a power cut can ruin: see docs/boards.md")
                )
            role, finding = _identify(facts, folder)
            findings.append(finding)
            if role == "head":
                findings += _check_model(repl, facts, Site(folder))
            if role == "member":
                findings.append(_check_members_radio(repl))
        finally:
            repl.restart()
    yield from findings
    if role == "head":
        yield from _check_link(Site(folder), repl.port)


def _identify(facts: Facts, folder: Path) -> tuple[str | None, Finding]:
    installed = facts.installation
    if not installed:
        return None, Finding(ABSENT, "firmware", "none yet: `motewatch flash` it, then run this again")
    site = Site(folder) if (folder / KEY_FILE).exists() else None
    board = fleet.find(site, installed.node) if site and site.keys.site_id == installed.site else None
    if not board or board.generation != installed.generation:
        return None, Finding(
            FAIL, "firmware", f"node {installed.node} of another site, or shut out of {folder}"
        )
    return board.role, Finding(OK, "firmware", f"{board.role} {board.node} of {folder}")


def _check_model(repl: Repl, facts: Facts, site: Site) -> list[Finding]:
    assert facts.installation
    program = _TIME_MODEL.format(home=facts.home, side=facts.installation.side)
    if not (version := repl.evaluate_last(facts.without_pointer + program)):
        return [Finding(ABSENT, "model", "none, so the head collects records")]
    if not (number := catalog.tagged(site, version)):
        return [Finding(FAIL, "model", "one that this site does not know: run the sink, or flash it")]
    model = catalog.get_model(site, number)
    records = probing_records(model)
    results = [repl.evaluate_last(f"_time({record.tobytes()!r})") for record in records]
    right = sum(
        got == wanted.tobytes() for (got, _), wanted in zip(results, model.scores(records), strict=True)
    )
    microseconds = statistics.mean(took for _, took in results)
    caveat = " of an emulator's time, which is no board's" if facts.board.name.startswith("qemu") else ""
    return [
        Finding(OK if right == len(results) else FAIL, "known answers", f"{right} of {len(results)} right"),
        Finding(OK, "timing", f"a record takes {microseconds:,.0f} µs{caveat}"),
    ]


def _check_members_radio(repl: Repl) -> Finding:
    try:
        answered = repl.evaluate_last("from mote import Member\nprint(Member().ping())")
    except BoardError as error:
        return Finding(FAIL, "radio", str(error).splitlines()[-1])
    return Finding(
        OK if answered else FAIL, "radio", f"its head {'answers' if answered else 'does not answer'}"
    )


def _check_link(site: Site, port: str) -> Iterator[Finding]:
    with serial_sink(site, [port], wait=True) as sink:
        head = wait_for_heads(sink, patience=15)[0]
        head.health()
        trips = []
        for _ in range(20):
            start = time.perf_counter()
            head.call(STATUS, bytes(range(200)))
            trips.append(time.perf_counter() - start)
        damaged = sink.drops["forged"]
        detail = f"20 authenticated round trips, median {1000 * statistics.median(trips):.1f} ms, {damaged} damaged"
        yield Finding(OK if damaged < 2 else FAIL, "link", detail)
        drain(sink, head)
    if members := fleet.members(site, head.node):
        silent = [str(alert["node"]) for alert in situation(site)["silent"] if alert["head"] == head.node]
        detail = f"open, for {len(members)} members. Run `doctor` on one of them to test it both ways"
        yield Finding(
            FAIL if silent else OK, "radio", f"silent members: {', '.join(silent)}" if silent else detail
        )
