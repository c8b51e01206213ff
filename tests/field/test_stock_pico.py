"""Motewatch on MicroPython's own firmware for the Pico."""

import random
from collections import Counter
from contextlib import closing, contextmanager
from threading import Thread

import numpy as np
import pytest

from journeys import catch_a_member_over_uart, flash_replay_update_and_roll_back
from mote.protocol import NO_NODE
from motewatch.emulator import Emulator
from motewatch.errors import UserError
from motewatch.fieldtest.members import PlayedMembers
from motewatch.flashing.enrol import EnrolOptions
from motewatch.flashing.install import Request, flash
from motewatch.sink import replay
from motewatch.sink.session import drain, serial_sink, wait_for_heads
from motewatch.sink.updates import send_model
from motewatch.site import catalog
from rig import COLUMNS, model, one, plan_cluster, soak, sure_record, traffic

pytestmark = pytest.mark.slow
RECORDS = traffic(1).records(COLUMNS)[:20]


@pytest.fixture
def board():
    with Emulator("rp2040", uarts=1) as board:
        yield board


def test_flash_doctor_replay_update_and_rollback(site, board):
    assert "Raspberry Pi Pico" in flash_replay_update_and_roll_back(site, board, soak(100, 2000))
    assert not any(reset.timed_out for reset in board.clock.resets)


def test_a_head_judges_a_members_reports_over_uart(site, board):
    with Emulator("rp2040", uarts=1) as member:
        catch_a_member_over_uart(site, board, member)


def flash_bytes(board):
    return board.flash_programmed + 4096 * board.flash_erases


def was_cut(board, action, point):
    """Have power fail after `point` more bytes of flash have changed, if `action` changes that many."""
    board.cut_power_after(point)
    try:
        action()
    except UserError:
        assert board.wait_for_power_cut(10)
    is_cut = not board.powered
    board.power_cut()
    board.power_on()
    return is_cut


@contextmanager
def wait_for_head(site, board):
    with serial_sink(site, [board.port], wait=True) as sink:
        yield sink, wait_for_heads(sink, patience=120)[0]


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("way", "cuts"), [("update", soak(2, 18)), ("flash", soak(2, 16))])
def test_after_a_power_cut_it_detects_with_the_old_model_or_the_new(site, board, way, cuts):
    flash(site, board.port, Request(model()))
    catalog.add_model(site, model(seed=1))
    luck, outcomes = random.Random(way), Counter()

    def change():
        with wait_for_head(site, board) as (sink, head):
            other = 3 - head.health()["model"]
            if way == "update":
                Thread(target=lambda: (board.wait_for_power_cut(), sink.stopping.set()), daemon=True).start()
                return send_model(site, head, other)
        return flash(site, board.port, Request(catalog.get_model(site, other)), timeout=15)

    with wait_for_head(site, board):
        before = flash_bytes(board)
    change()
    span, running = flash_bytes(board) - before, 2
    while outcomes.total() < cuts:
        # Half of the cuts fall near the end, where the switch is.
        point = span - luck.randrange(min(span, 30_000) if outcomes.total() % 2 else span)
        is_cut = was_cut(board, change, point)
        with wait_for_head(site, board) as (_, head):
            now = head.health()["model"]
            scores = replay.stream(head, RECORDS, np.full(len(RECORDS), NO_NODE), 5)
        assert (scores == catalog.get_model(site, now).scores(RECORDS)).all()
        outcomes["old" if now == running else "new"] += is_cut
        running = now
    print(way, outcomes)


@pytest.mark.timeout(3600)
def test_power_cuts_while_alerts_are_queued_lose_none_and_repeat_none(site, board):
    plan_cluster(site, 1, nodes := range(10, 70))
    flash(site, board.port, Request(model(), EnrolOptions(node=1)))
    luck, unaccused, queued, cuts = random.Random(0), iter(nodes), [], 0

    class Members(PlayedMembers):
        def exchange(self, request):
            if not board.powered:
                raise UserError("The head is off.")
            return super().exchange(request)

    def attack():
        """Once the third report is answered, the alert of the second is queued."""
        node = next(unaccused)
        for _ in range(3):
            members.report(node, sure_record("Flooding"))
        queued.append(node)

    with closing(Members(site, 1, board.uart_ports[0])) as members:
        while cuts < soak(2, 16):
            attack()
            before = flash_bytes(board)
            attack()
            cuts += was_cut(board, attack, luck.randrange(flash_bytes(board) - before))
    with wait_for_head(site, board) as (sink, head):
        drain(sink, head)
    query = "SELECT node, sum(raised) FROM alerts WHERE source = 'model' GROUP BY node"
    raised = dict(site.db.execute(query).fetchall())
    assert set(queued) <= set(raised) and set(raised.values()) == {1}
    assert not one(site, "SELECT fault FROM boots WHERE fault LIKE '%Error%'")
