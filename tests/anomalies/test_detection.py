"""What the detector catches, and what it leaves alone."""

import numpy as np
import pytest

from motewatch.anomalies import board_settings, by_counts, by_dislocation, detect
from motewatch.anomalies.grid import Grid
from motewatch.anomalies.neighbours import most_alike, nearest
from motewatch.anomalies.recording import Recording
from motewatch.anomalies.simulation import NOISE, simulate_field
from motewatch.errors import UserError
from motewatch.tables import read_table
from support import shared


def cluster(epochs=1200, size=10, seed=0):
    return simulate_field(epochs, groups=1, size=size, seed=seed)


def named(found):
    return {(alert.node, alert.kind) for alert in found.alerts}


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.05])
def test_sound_readings_alarm_at_the_chosen_rate(rate):
    found = detect(cluster(3000), rate)
    assert 0.6 * rate < found.alarms[512:].mean() < 1.4 * rate
    assert not found.alerts


def test_channels_share_the_rate_and_are_judged_apart():
    readings = np.dstack([cluster(), 1000 * cluster(seed=1)])
    readings[900:, 4, 1] += 2000
    found = detect(readings)
    assert [alert[:3] for alert in found.alerts] == [(4, 1, "step")]
    assert 0.006 < found.alarms[512:900].any(axis=2).mean() < 0.016


def test_spikes_are_caught_and_do_not_raise_the_threshold():
    readings = cluster(2500, 13)
    spiked = np.random.default_rng(0).random(readings.shape) < 0.02
    spiked[:512] = False
    found = detect(readings + spiked * 6 * NOISE)
    assert found.alarms[spiked].mean() > 0.986
    assert 0.006 < found.alarms[512:][~spiked[512:]].mean() < 0.013


def test_a_step_stays_flagged_while_it_lasts_and_no_longer():
    readings = cluster(2500)
    readings[800:2000, 3] -= 5 * NOISE
    found = detect(readings)
    assert named(found) == {(3, "step")}
    assert found.alarms[800:2000, 3].mean() > 0.95 and found.alarms[2000:, 3].mean() < 0.03
    assert (found.signed_scores[800:2000, 3] < 0).all()
    assert found.alerts[0].start < 830 and 2000 < found.alerts[0].stop < 2200


def test_a_stuck_value_is_named_unless_all_are_still():
    readings = cluster()
    readings[800:, 2] = readings[800, 2]
    assert named(detect(readings)) == {(2, "stuck")}
    readings[800:] = readings[800]
    assert not detect(readings).alerts


@pytest.mark.parametrize("slope", [0.001, 0.01])
def test_drift_cannot_hide_in_the_baseline(slope):
    readings = cluster(2500)
    readings[800:, 5] += slope * np.arange(1700)
    found = detect(readings)
    assert {alert.node for alert in found.alerts} == {5}
    assert found.alarms[-300:, 5].mean() > 0.9


@pytest.mark.parametrize("size", [2, 3, 10])
def test_a_jump_that_all_feel_blames_nobody(size):
    readings = cluster(size=size)
    for epoch in range(600, 1200, 20):
        readings[epoch:] += 4 if epoch % 40 else -4
    found = detect(readings)
    assert found.alarms[600::20].mean() < 0.05 and not found.alerts


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tiny_clusters_blame_the_right_member(size):
    readings = cluster(2000, size)
    readings[600::50, -1] += 15 * NOISE
    found = detect(readings)
    assert found.alarms[600::50, -1].all()
    assert found.alarms[600::50, :-1].sum() <= 3


def test_lost_readings_and_members_that_come_and_go():
    readings = cluster(2500)
    readings[np.random.default_rng(0).random(readings.shape) < 0.4] = np.nan
    readings[:900, 0] = readings[1200:, 1] = readings[1000:1700, 2] = np.nan
    readings[2000:, 0] += 8 * NOISE
    found = detect(readings)
    assert named(found) == {(0, "step")}
    assert np.isnan(found.scores[np.isnan(readings)]).all()
    assert found.alarms[512:, 1:].sum() < 0.02 * np.isfinite(readings[512:, 1:]).sum()


@pytest.mark.parametrize(
    ("scale", "origin"), [(1e-20, 0), (1e20, 0), (-1.8, 32), (1, -20), (5, 101325), (1, 1e9)]
)
def test_the_unit_does_not_matter(scale, origin):
    readings = cluster(900)
    readings[600::30, 1] += 8 * NOISE
    found = detect(readings * scale + origin)
    assert found.alarms[600::30, 1].all()
    assert (found.alarms != detect(readings).alarms)[100:].mean() < 0.005


def test_a_wild_liar_does_not_blind_the_head():
    readings = cluster()
    readings[:50, 0] = readings[700:, 1] = 1e30
    readings[800::30, 2] += 8 * NOISE
    found = detect(readings)
    assert found.alarms[700:, 1].all() and found.alarms[800::30, 2].all()
    assert found.alarms[700:, 3:].mean() < 0.02


def test_the_scale_follows_readings_that_grow_from_nothing():
    readings = cluster()
    readings[:100] *= 1e-9
    readings[900::30, 2] += 8 * NOISE
    found = detect(readings)
    assert found.alarms[900::30, 2].all() and found.alarms[900:, 3:].mean() < 0.03


@pytest.mark.parametrize("localise", [by_counts, by_dislocation])
def test_localisation_names_the_culprit_and_otherwise_nobody(localise):
    readings = cluster(1400, 14)
    for node in range(14):
        readings[600 + 55 * node :][:50, node] += 5 * NOISE
    found = detect(readings)
    assert [localise(found, 600 + 55 * node) for node in range(14)] == [[node] for node in range(14)]
    assert localise(found, 540) == []


def test_neighbours_come_from_the_data_or_from_positions():
    field = simulate_field(600, groups=3, size=15).astype(np.float32)[..., None]
    field[np.random.default_rng(0).random(field.shape) < 0.3] = np.nan
    assert (np.array(most_alike(field)) // 15 == np.arange(45)[:, None] // 15).all()
    assert nearest([[0, 0], [0, 0], [9, 0], [4, 0]], 4)[2][0] == 3


def test_adaptive_sampling_hurries_only_while_readings_are_rough():
    readings = cluster(5000, 5)
    readings[4000:4300] += 5 * (np.arange(300) % 7)[:, None]
    found = detect(readings, adaptive_sampling=True)
    assert found.sampled[3000:4000].mean() < 0.15 and found.sampled[4050:4300].mean() > 0.9
    assert np.isnan(found.scores[~found.sampled]).all()


def test_the_grid_is_finest_near_the_mean():
    grid = Grid(mean=20, deviation=2)
    np.testing.assert_array_equal(grid.encode([-1e30, 20, 1e30, np.nan]), [0, 128, 255, np.nan])
    np.testing.assert_array_equal(grid.encode(grid.decode(range(256))), range(256))
    widths = np.diff(grid.decode(range(256)))
    assert widths[127] == pytest.approx(4 * 2 / 256, rel=0.01) and widths[10] > 5 * widths[127]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: board_settings(1), "0.01 means 1%"),
        (lambda: detect([1, 2, 3]), "epochs x nodes"),
        (lambda: detect(cluster(20, 2), neighbours=[[1], [2]]), "another node"),
        (lambda: detect(cluster(20, 2), positions=[[0, 0]]), "each of the 2 nodes"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(UserError, match=message):
        call()


def test_telosb_events_are_caught_within_five_readings():
    table = read_table(shared("data/telosb/singlehop.csv"))
    readings = Recording.from_table(
        table, "mote_id", "reading", ["temperature", "humidity", "label"]
    ).readings
    alarms, labels = detect(readings[..., :2]).alarms.any(axis=2), readings[..., 2]
    assert all(alarms[labels[:, node] == 1, node][:5].any() for node in (0, 3))
    assert alarms[labels == 0].mean() <= 0.02


def test_intel_mote_18_is_named_in_time():
    files = [
        shared(f"data/intel-lab/motes/{mote}.txt.xz") for mote in (13, 14, 16, 17, *range(18, 24), 27, 29, 31)
    ]
    recording = Recording.from_table(read_table(files), "moteid", "epoch", ["temperature"])
    readings, failing = recording.readings[..., 0], recording.nodes.index("18")
    found = detect(readings)
    assert found.open_alerts[np.argmax(readings[:, failing] >= 40) - 1, failing]
    assert (
        np.delete(found.alarms, failing, 1).sum() <= 0.02 * np.isfinite(np.delete(readings, failing, 1)).sum()
    )
