"""What a head and a member cost, on emulated boards: the figures of docs/field.md."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import serial

from mote.protocol import FLUSH, ROUND
from motewatch.emulator import Emulator, count_instructions
from motewatch.fieldtest.members import PlayedMembers
from motewatch.flashing.enrol import EnrolOptions
from motewatch.flashing.install import Request, flash
from motewatch.models import Model, load_model
from motewatch.repl import Repl
from motewatch.sink import replay
from motewatch.sink.session import drain, serial_sink, wait_for_heads
from motewatch.site import Site, fleet, upkeep
from motewatch.tables import Table, read_table
from rigs.modules import build_module


@contextmanager
def scratch_site() -> Iterator[Site]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Site(folder + "/site", create=True)


def record_path(model: Model, table: Table) -> None:
    """Instructions from a received batch to a counted verdict, on rows drawn from the whole table."""
    rows = np.random.default_rng(0).choice(len(table), 800, replace=False)
    batches = list(replay.batches(table.records(model.columns)[rows], replay.nodes_of(table, None)[rows]))
    with scratch_site() as site, Emulator("qemu-m4", 96) as board:
        build = flash(site, board.port, Request(model)).build
        with Repl(board.port) as repl:
            for module in ("unpacking", "counting", "tally", "wire"):
                repl.write(f"mote/{module}.mpy", build_module(module, board.arch))
            repl.exec(
                "from mote import a0, wire, tally\nimport gc\njudge = tally.Tally(a0, 64).judge"
                "\nkey, places = bytes(16), a0.PLACES"
            )
            judging = checking = 0
            for batch in batches:
                repl.exec(f"batch = {batch!r}\nframe = wire.seal(key, 0, 0, 0, 0, batch)")
                judging += count_instructions(repl, f"judge(batch, {len(batch)}, places)")
                checking += count_instructions(repl, "wire.unseal(key, frame)")
    print(f"Record path on M4 ({build}, {len(rows) / len(batches):.1f} records a batch):")
    print(f"  unpack, encode, infer and count: {judging / len(rows):,.0f} instructions a record")
    print(f"  the batch's MAC: {checking / len(rows):,.0f} a record")


def long_stream(
    model: Model, table: Table, board_name: str, heap: int, rows: int, backend: str | None
) -> None:
    records, nodes = table.records(model.columns)[:rows], replay.nodes_of(table, None)[:rows]
    with scratch_site() as site, Emulator(board_name, heap) as board:
        flashed = flash(site, board.port, Request(model, backend=backend))
        with serial_sink(site, [board.port]) as sink:
            head, free, scores, awake = wait_for_heads(sink)[0], [], [], board.instructions
            for part in np.array_split(np.arange(len(records)), 10):
                scores.append(replay.stream(head, records[part], nodes[part], len(model.classes)))
                drain(sink, head)
                free.append(head.health()["free_heap"])
            awake = board.instructions - awake
        counted = dict(site.db.execute("SELECT class, verdicts FROM totals").fetchall())
        boots = site.db.execute("SELECT boot FROM heads").fetchone()[0]
    expected = model.scores(records)
    verdicts = {name: n for name, n in zip(model.classes, np.bincount(expected.argmax(1)), strict=False) if n}
    # Each batch would travel in a frame of its own.
    forwarded = sum(len(batch) + 21 for batch in replay.batches(records, nodes))
    print(
        f"{len(records):,} records on {board_name}, {heap} KB, {flashed.build}{', lean' * bool(flashed.notes)}:"
    )
    print(f"  bytes that differ from the host's: {(np.vstack(scores) != expected).sum()}; boots: {boots}")
    print(
        f"  free heap {min(free):,} to {max(free):,} B; every verdict counted at the sink: {counted == verdicts}"
    )
    print(f"  uplink {sink.uplink_bytes:,} B, {sink.uplink_bytes / forwarded:.1%} of forwarding every record")
    print(
        f"  {awake / len(records):,.0f} instructions a record, with the USB link, the MAC and the scores sent back"
    )


def a_day(model: Model, table: Table, members: int = 30, rounds: int = 60) -> None:
    """An hour of one-minute rounds, times 24. Windows are closed by command, so that no hour need pass."""
    records = table.records(model.columns)[: members * rounds].reshape(rounds, members, -1).tolist()
    options = {"radio": {"kind": "uart"}, "round_seconds": 86400, "window_seconds": 86400}
    with (
        scratch_site() as site,
        Emulator("qemu-m0", 48, uarts=1) as board,
        Emulator("qemu-m0", 16, uarts=1) as mote,
    ):
        fleet.add(site, 1000, "head")
        fleet.change(site, 1000, options=json.dumps(options))
        for node in range(1, members + 1):
            fleet.add(site, node, "member")
            upkeep.move(site, node, 1000)
        flash(site, board.port, Request(model, EnrolOptions(node=1000)))
        for is_heard in (True, False):
            _head_day(site, board, records, is_heard)
        flash(site, mote.port, Request(None, EnrolOptions(node=1)))
        _member_day(mote, board, [column.name for column in model.columns], records[0][1])


def _head_day(site: Site, board: Emulator, records: list[list[list[float]]], is_heard: bool) -> None:
    scale = 1440 / len(records)
    with (
        closing(PlayedMembers(site, 1000, board.uart_ports[0])) as members,
        serial_sink(site, [board.port]) as sink,
    ):
        head = wait_for_heads(sink)[0]
        drain(sink, head)
        if not is_heard:
            site.db.execute("UPDATE heads SET sequence = 1 << 30")  # so every upload is refused as old
        before = np.array([board.instructions, board.flash_erases, board.flash_programmed, sink.uplink_bytes])
        for rows in records:
            for node, values in enumerate(rows, 1):
                members.report(node, values)
            head.call(ROUND, b"\1")
            head.call(FLUSH)
        after = np.array([board.instructions, board.flash_erases, board.flash_programmed, sink.uplink_bytes])
    awake, erases, programmed, uplink = (after - before) * scale
    print(f"A head's day, {len(records[0])} members, sink {'there' if is_heard else 'away'}:")
    print(
        f"  {awake / 1e6:,.0f} M instructions, {erases:,.0f} erases, {programmed:,.0f} B written, {uplink:,.0f} B up"
    )


def _member_day(mote: Emulator, head: Emulator, names: list[str], values: list[float]) -> None:
    report = "".join(f"member.set({name!r}, {value})\n" for name, value in zip(names, values, strict=True))
    with (
        Repl(mote.port) as repl,
        serial.Serial(mote.uart_ports[0], timeout=0.01) as near,
        serial.Serial(head.uart_ports[0], timeout=0.01) as far,
    ):
        start = count_instructions(repl, "global member\nfrom mote import Member\nmember = Member()")
        repl.exec(f"import emulator\ndef report():\n {report.replace(chr(10), ';')} assert member.report()")
        for title in ("with nothing kept", "with the head's epoch kept"):
            sent = received = 0
            programmed = mote.flash_programmed
            repl.start("a = emulator.instructions()\nreport()\nprint(emulator.instructions() - a)")
            while repl.serial.in_waiting < 4:
                sent += far.write(near.read(300)) or 0
                received += near.write(far.read(300)) or 0
            awake, written = int(repl.finish()), mote.flash_programmed - programmed
            print(f"A member's day, {title}: {1440 * sent:,} B sent, {1440 * received:,} B received,")
            print(f"  {1440 * awake / 1e6:,.0f} M instructions, {1440 * written} B written")
    print(f"  and {1440 * start / 1e6:,.0f} M instructions to load the library after each deep sleep")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="trained on WSN-DS")
    parser.add_argument("parts", nargs="*", default=["path", "exact", "stream", "day"])
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--rows", type=int, default=100_000, help="for `stream`")
    parser.add_argument("--heap", type=int, default=32, help="KB, for `stream`")
    arguments = parser.parse_args()
    model, table = load_model(arguments.model), read_table(arguments.shared / "data/wsn-ds/WSN-DS.csv.xz")
    if "path" in arguments.parts:
        record_path(model, table)
    if "exact" in arguments.parts:
        mixed = read_table(table.frame.sample(5000, seed=0))
        for board in ("qemu-m0", "qemu-m4"):
            for backend in (None, "viper"):
                long_stream(model, mixed, board, 32, 5000, backend)
    if "stream" in arguments.parts:
        long_stream(model, table, "qemu-m0", arguments.heap, arguments.rows, None)
    if "day" in arguments.parts:
        a_day(model, table)


if __name__ == "__main__":
    main()
