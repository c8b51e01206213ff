"""Playing a scenario round by round, and noting when `status` names each node."""

import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass

import polars as pl

from mote.protocol import ROUND
from motewatch.emulator import Emulator
from motewatch.fieldtest.members import PlayedMembers
from motewatch.fieldtest.scenario import Scenario
from motewatch.flashing.enrol import EnrolOptions
from motewatch.flashing.install import Request, flash
from motewatch.models import Model
from motewatch.simulator import layout
from motewatch.sink.calls import Caller
from motewatch.sink.hub import Sink
from motewatch.sink.session import drain, serial_sink, wait_for_heads
from motewatch.site import Site, fleet, upkeep
from motewatch.site.situation import situation
from motewatch.tables.known import WSN_DS_FEATURES

# Rounds end when the test says so, not by the board's clock.
_OPTIONS = {"radio": {"kind": "uart"}, "columns": list(WSN_DS_FEATURES), "round_seconds": 86400}
_ARRIVALS_A_FRAME = 25


@dataclass(frozen=True)
class Outcome:
    delays: dict[int, int | None]  # for each node that attacked: its attacking rounds until it was named
    wrongly_named: list[int]


def run_field_test(
    site: Site, scenario: Scenario, model: Model, board: str, heap_kb: int, progress: Callable[[float], None]
) -> Outcome:
    heads = _enter_fleet(site, scenario)
    named: dict[int, int] = {}
    with ExitStack() as stack:
        boards = [stack.enter_context(Emulator(board, heap_kb, uarts=1)) for _ in heads]
        for head, emulator in zip(heads, boards, strict=True):
            flash(site, emulator.port, Request(model, EnrolOptions(node=head)))
        members = [
            stack.enter_context(closing(PlayedMembers(site, head, emulator.uart_ports[0])))
            for head, emulator in zip(heads, boards, strict=True)
        ]
        sink = stack.enter_context(serial_sink(site, [emulator.port for emulator in boards]))
        callers = wait_for_heads(sink, len(heads))
        pool = stack.enter_context(ThreadPoolExecutor(len(heads)))
        for (number,), rows in scenario.reports.partition_by("round", as_dict=True).items():
            areas = [rows.filter(pl.col("area") == area + 1) for area in range(len(heads))]
            list(pool.map(_play_round, [sink] * len(heads), callers, members, areas))
            named = {
                alert["node"]: number for alert in situation(site)["alerts"] if alert["source"] != "blind"
            } | named
            progress(number / scenario.settings.rounds)
        for caller in callers:
            drain(sink, caller)
    return _score(scenario, named)


def _enter_fleet(site: Site, scenario: Scenario) -> list[int]:
    places = layout(scenario.settings)
    first_head = 10 ** len(str(len(places)))
    with site.transaction():
        for (area,), nodes in places.partition_by("area", as_dict=True).items():
            fleet.add(site, first_head + area, "head")
            middle = nodes.select("x", "y").mean().row(0, named=True)
            fleet.change(site, first_head + area, options=_OPTIONS, **middle)
            for node, x, y in nodes.select("node", "x", "y").iter_rows():
                fleet.add(site, node, "member")
                fleet.change(site, node, x=x, y=y)
                upkeep.move(site, node, first_head + area)
    return [first_head + area for area in places["area"].unique().sort()]


def _play_round(sink: Sink, head: Caller, members: PlayedMembers, rows: pl.DataFrame) -> None:
    for row in rows.filter(~pl.col("silent")).iter_rows(named=True):
        # A member that got no schedule sends straight to the base station.
        peer = row["peer"] if row["SCH_R"] else 0
        members.report(row["node"], [row[name] for name in WSN_DS_FEATURES], peer)
    # The host plays the base station too, and tells the head what really arrived.
    arrivals = [
        struct.pack("<II", *row) for row in rows.filter(pl.col("arrived") > 0)["node", "arrived"].rows()
    ]
    while len(arrivals) > _ARRIVALS_A_FRAME:
        head.call(ROUND, b"\0" + b"".join(arrivals[:_ARRIVALS_A_FRAME]))
        del arrivals[:_ARRIVALS_A_FRAME]
    head.call(ROUND, b"\1" + b"".join(arrivals))
    head.wait_until_stored(sink.check)


def _score(scenario: Scenario, named: dict[int, int]) -> Outcome:
    delays: dict[int, int | None] = {}
    wrongly_named = [node for node in named if node not in scenario.attackers]
    for (node,), rows in scenario.reports.filter("attacking").partition_by("node", as_dict=True).items():
        delays[node] = int((rows["round"] <= named[node]).sum()) if node in named else None
        if delays[node] == 0:  # named while it was still honest, which is no catch
            delays[node] = None
            wrongly_named.append(node)
    return Outcome(delays, sorted(wrongly_named))
