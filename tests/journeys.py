"""A user's main jobs, for tests that repeat them on several kinds of board."""

from contextlib import closing

import numpy as np

from mote.protocol import ROUND
from motewatch.fieldtest.members import PlayedMembers
from motewatch.flashing.enrol import EnrolOptions
from motewatch.flashing.install import Request, flash
from motewatch.repl import Repl
from motewatch.sink.session import drain
from motewatch.sink.updates import send_model
from motewatch.site import catalog
from motewatch.site.situation import situation
from motewatch.tables.known import WSN_DS_FEATURES
from rig import COLUMNS, Air, connected, model, one, plan_cluster, sure_record, traffic
from support import motewatch

MEMBER = """
from mote import Member
member = Member()
for _ in range(3):
    for attempt in range(20):
        for name, value in {values}.items():
            member.set(name, value)
        if member.report():
            break
"""


def model_file(site, seed=0):
    path = site.folder.parent / f"model{seed}.tflite"
    path.write_bytes(model(seed=seed).to_bytes())
    return path


def on_board(site, board, *words):
    return motewatch(*words, "--port", board.port, "--site", site.folder).stdout


def flash_replay_update_and_roll_back(site, board, rows):
    """Return what `doctor` said."""
    table, first, second = site.folder.parent / "rows.csv", model_file(site), model_file(site, seed=1)
    records = np.random.default_rng(0).permutation(traffic(1).records(COLUMNS))[:rows]
    np.savetxt(table, records, "%.9g", ",", header=",".join(WSN_DS_FEATURES), comments="")
    hosts = {file: motewatch("predict", file, table).stdout for file in (first, second)}
    assert hosts[first] != hosts[second]

    assert "It runs model 1" in on_board(site, board, "flash", first)
    findings = on_board(site, board, "doctor")
    assert all(f"ok      {topic}" in findings for topic in ("board", "firmware", "known answers", "link"))
    assert on_board(site, board, "replay", table) == hosts[first]
    on_board(site, board, "update", second)
    assert on_board(site, board, "replay", table) == hosts[second]
    on_board(site, board, "update", "--rollback")
    assert on_board(site, board, "replay", table) == hosts[first]
    assert one(site, "SELECT sum(verdicts) FROM totals") == 3 * rows
    assert not one(site, "SELECT fault FROM boots WHERE fault != ''")
    return findings


def catch_a_member_over_uart(site, head, member):
    plan_cluster(site, 1, [11])
    on_board(site, head, "flash", model_file(site), "--node", 1)
    on_board(site, member, "flash", "--node", 11)
    values = dict(zip(WSN_DS_FEATURES, sure_record("Blackhole"), strict=True))
    with Air(head.uart_ports[0], member.uart_ports[0]), connected(site, head.port) as (sink, caller):
        with Repl(member.port) as repl:
            repl.exec(MEMBER.format(values=values), timeout=200)
        drain(sink, caller)
    assert one(site, "SELECT sum(verdicts) FROM totals") >= 3
    assert {(alert["node"], alert["kind"]) for alert in situation(site)["alerts"]} == {(11, "Blackhole")}


def name_a_faulty_sensor_after_an_update(site, board):
    nodes, noise = range(10, 30), np.random.default_rng(0)

    def play(rounds, offset):
        for _ in range(rounds):
            shared = 20 + noise.normal(0, 0.05)
            for node in nodes:
                reading = shared + node / 10 + noise.normal(0, 0.1) + (offset if node == 17 else 0)
                members.report(node, [*sure_record("Normal"), reading])
            head.call(ROUND, b"\1")

    plan_cluster(site, 1, nodes, readings=["temperature"])
    flash(site, board.port, Request(model(), EnrolOptions(node=1)))
    with (
        closing(PlayedMembers(site, 1, board.uart_ports[0])) as members,
        connected(site, board.port) as (sink, head),
    ):
        play(40, 0)
        drain(sink, head)
        assert not situation(site)["alerts"]
        # It restarts, and must not start learning anew.
        send_model(site, head, catalog.add_model(site, model(seed=1)))
        play(20, 3)
        drain(sink, head)
    assert [(alert["node"], alert["source"]) for alert in situation(site)["alerts"]] == [(17, "sensor")]
    assert 23 < one(site, "SELECT value FROM readings WHERE node = 17 ORDER BY time DESC, rowid DESC") < 26
