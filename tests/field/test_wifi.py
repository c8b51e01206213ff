"""Linked firmware on stand-ins for an ESP32's and a Pico W's radios, with the real sink on loopback."""

from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import pytest

from desktop import install
from motewatch.boards import quirks_of
from motewatch.errors import UserError
from motewatch.flashing import bundle
from motewatch.flashing.install import MAIN
from motewatch.sink.hub import Sink
from motewatch.sink.links import UdpLink
from motewatch.site import catalog, fleet
from motewatch.site.inventory import apply_inventory, read_inventory
from rig import COLUMNS, one, plan_cluster
from standins.chips import Esp32, PicoW
from standins.world import World
from support import ROOT

MEMBER = (ROOT / "examples/member.py").read_bytes()
SINK = ("192.0.2.10", 4750)  # the example's. The stand-ins take what is meant for it to loopback
WIFI = {"kind": "udp", "ssid": "greenhouse", "password": "change me"}
ESPNOW = {"kind": "espnow", "channel": 6}


@pytest.fixture
def world(site):
    link = UdpLink("127.0.0.1", 0)
    with Sink(site, [link]), World() as world:
        world.on_loopback[SINK] = link.port
        yield world


@pytest.fixture
def start(site, world, tmp_path):
    def start(chip, node, main=None, **options):
        folder = tmp_path / str(node)
        install(site, node, folder, replace(quirks_of(chip.MACHINE), reset_numbers=chip.RESET_NUMBERS))
        (folder / "main.py").write_bytes(main or (MEMBER if fleet.get(site, node).head else MAIN))
        return chip(world, folder, **options)

    return start


@contextmanager
def outage(world):
    world.access_point.is_up = False
    yield
    world.access_point.is_up = True


def verdicts(site):
    return one(site, "SELECT coalesce(sum(verdicts), 0) FROM totals")


def assert_every_report_arrives(site, world, heads, members):
    """Once the members have had no time for another."""
    for member in members:
        while member.process and isinstance(member, Esp32):
            world.run(0.1)
        member.stop()
        world.boards.remove(member)
        assert not member.printed  # it would say that its head did not answer
    world.run(125)
    assert verdicts(site) == sum(len(member.starts) for member in members)
    assert [len(head.starts) for head in heads] == [1] * len(heads)


def test_the_example_fleet_loses_no_report_through_an_outage_of_its_access_point(site, world, start):
    apply_inventory(site, read_inventory(ROOT / "examples/inventory.toml"))
    heads = [start(Esp32, node) for node in (1, 2)]
    # Some of them wake just as their head looks for its access point.
    nodes = (10, 11, 12, 13, 20, 21, 22, 23)
    members = [start(Esp32, node, starts_in=28.5 + place / 2) for place, node in enumerate(nodes)]
    world.run(70)
    assert verdicts(site) == 8
    with outage(world):
        missed, searches = heads[0].misses, heads[0].station.searches
        world.run(240)
        assert verdicts(site) == 8
        assert heads[0].misses > missed and 6 <= heads[0].station.searches - searches <= 8
    world.run(40)
    assert [len(member.starts) for member in members] == [6] * 8
    assert_every_report_arrives(site, world, heads, members)
    assert one(site, "SELECT count(*) FROM alerts") == 0


@pytest.mark.slow
def test_a_member_gets_through_at_whatever_moment_of_a_search_it_wakes(site, world, start):
    plan_cluster(site, 1, range(10, 30), radio=ESPNOW, uplink=WIFI | {"host": SINK[0]})
    with outage(world):
        head = start(Esp32, 1)
        members = [start(Esp32, node, starts_in=28.5 + node / 7) for node in range(10, 30)]
        world.run(40)
    assert head.misses > len(members)
    assert_every_report_arrives(site, world, [head], members)


def test_a_head_starts_during_a_search_that_outlived_a_soft_reset(site, world, start):
    plan_cluster(site, 1, [10], radio=ESPNOW, uplink=WIFI | {"host": SINK[0]})
    head = start(Esp32, 1)
    world.run(0.1)
    head.reset("soft")  # as between the trials of `flash`
    world.run(10)
    assert (len(head.starts), head.printed, head.station.is_online()) == (2, "", True)


def test_a_head_stays_with_its_members_while_its_access_point_is_on_another_channel(site, world, start):
    plan_cluster(site, 1, [10], radio=ESPNOW, uplink=WIFI | {"host": SINK[0]})
    world.access_point.channel = 1
    head, member = start(Esp32, 1), start(Esp32, 10, starts_in=10)
    world.run(80)
    world.access_point.channel = 6
    assert_every_report_arrives(site, world, [head], [member])


@pytest.mark.slow
def test_more_members_than_peers_report_at_once_beside_a_strangers_long_frame(site, world, start):
    plan_cluster(site, 1, range(10, 34), radio=ESPNOW, uplink=WIFI | {"host": SINK[0]})
    head = start(Esp32, 1)
    twice = MEMBER.replace(b"member = Member()", b"Member().ping()\nmember = Member()")
    members = [start(Esp32, node, twice, starts_in=10) for node in range(10, 34)]
    world.run(5)
    head.espnow.hear(bytes(6), bytes(251), 6)
    world.run(15)
    assert not head.overflows
    assert_every_report_arrives(site, world, [head], members)


@pytest.mark.parametrize("chip", [Esp32, PicoW])
def test_a_name_that_no_server_answers_for_does_not_trip_the_watchdog(site, world, start, chip):
    plan_cluster(site, 1, radio=None, uplink=WIFI | {"host": "sink.example"})
    world.names["sink.example"], world.access_point.has_dns = SINK[0], False
    head = start(chip, 1)
    world.run(70)
    assert not one(site, "SELECT count(*) FROM boots")
    world.access_point.has_dns = True
    world.run(60)
    assert (len(head.starts), one(site, "SELECT count(*) FROM boots"), head.watchdog_ms) == (1, 1, 8000)


def test_a_pico_w_tells_a_reset_from_its_watchdog(site, world, start):
    plan_cluster(site, 1, radio=None, uplink=WIFI | {"host": SINK[0]})
    head = start(PicoW, 1)
    for cause in ("reset", "watchdog"):
        world.run(10)
        head.reset(cause)
    world.run(10)
    assert one(site, "SELECT group_concat(cause) FROM boots") == "power,restart,watchdog"


def test_pico_ws_sleep_their_whole_round_and_get_through_a_buffer_of_one_datagram(site, world, start):
    radio = WIFI | {"host": "192.0.2.1", "port": 4751}
    plan_cluster(site, 1, range(10, 18), radio=radio, uplink=WIFI | {"host": SINK[0]})
    with outage(world):  # so that the head has to try again by itself
        head = start(PicoW, 1, address=radio["host"])
        world.run(5)
    world.run(35)
    program = MEMBER.replace(b"60_000", b"10_000")
    members = [start(PicoW, node, program, address=f"192.0.2.{node + 10}") for node in range(10, 18)]
    world.run(22)
    assert head.overflows
    for member in members:
        assert [
            12_000 < later - earlier < 15_000 for (earlier, _), (later, _) in pairwise(member.starts)
        ] == [True]
    assert_every_report_arrives(site, world, [head], members)


@pytest.mark.parametrize(
    ("radio", "uplink", "message"),
    [
        (ESPNOW, ESPNOW | {"channel": 7}, "only one ESP-NOW channel"),
        (WIFI, WIFI | {"host": SINK[0], "ssid": "office"}, "only one Wi-Fi network"),
    ],
)
def test_radios_that_cannot_share_a_station_are_refused(site, radio, uplink, message):
    plan_cluster(site, 1, radio=radio, uplink=uplink)
    layout = catalog.add_layout(site, COLUMNS)
    with pytest.raises(UserError, match=message):
        bundle.settings_of(site, fleet.get(site, 1), layout, 1 << 20, 1 << 20)
