import pytest

from motewatch.site import alerts, drills, retention
from motewatch.site.settings import Retention
from upkeep.network import START

MEMBERS = range(10, 16)


def sizes(net):
    tables = ("records", "alerts", "readings", "windows", "boots")
    return [net.site.value(f"SELECT count(*) FROM {table}") for table in tables]


def attack_for_a_while(net, node):
    net.behaviour[node], began = "flood", net.now
    net.play(4)
    net.behaviour.clear()
    net.play(20)
    return began


@pytest.mark.parametrize("error", [-8 * 3600, 1000 - START, 8 * 3600])
def test_what_was_stored_before_the_clock_was_set_is_corrected(net, error):
    net.clock_error = error
    net.start_sink()
    net.install({1: MEMBERS}, readings=["temperature"])
    first = attack_for_a_while(net, 11)
    net.clock_error = 0
    second = attack_for_a_while(net, 12)
    found = alerts.find(net.site, after=0)
    assert [alert.began for alert in found] == pytest.approx([first + 60, second + 60], abs=70)
    for table, column in (("records", "time"), ("readings", "time"), ("counts", "minute")):
        assert net.site.value(f"SELECT min({column}) FROM {table}") >= START - 60
        assert net.site.value(f"SELECT max({column}) FROM {table}") <= net.now
    before = sizes(net)
    retention.trim(net.site, Retention())
    assert sizes(net) == before

    drills.order(net.site, 13, "Flooding", 600)
    net.play(6)
    assert net.site.value("SELECT count(*) FROM labels") >= 3


@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_clock_that_is_years_ahead_deletes_nothing(net, is_restarted):
    net.install({1: MEMBERS}, readings=["temperature"])
    attack_for_a_while(net, 11)
    before = sizes(net)
    net.clock_error = 2 * 365 * 86400
    if is_restarted:
        net.start_sink()
    net.play(2)
    retention.trim(net.site, Retention())
    assert all(after >= size > 0 for after, size in zip(sizes(net), before, strict=True))
    assert net.site.value("SELECT min(time) FROM records") < START + 600


def test_a_backlog_that_comes_between_two_steps_is_dated_rightly_and_kept(net):
    net.install({1: MEMBERS})
    net.play(3)
    net.is_connected = False
    net.play(10)
    net.flash(1)
    net.is_connected, net.clock_error = True, 1000 - START
    net.play(4)
    net.clock_error = 0
    net.play(2)
    before = sizes(net)
    retention.trim(net.site, Retention())
    assert sizes(net) == before and net.site.value("SELECT min(time) FROM records") >= START
