import subprocess
import sys

import numpy as np
import pytest

from motewatch.labelling.ground_truth import Stream
from motewatch.models.envelope import fit_envelope, share_outside, strange_columns
from motewatch.records import Column
from motewatch.retraining.candidate import retrain
from motewatch.retraining.training_set import Sources
from motewatch.site import catalog
from motewatch.site.fits import Fit
from motewatch.site.situation import situation
from motewatch.tables import read_table
from motewatch.training import Options, train_model
from rig import COLUMNS, one
from support import motewatch, shared

NAMES = [column.name for column in COLUMNS]


def play(place, stream, size=40):
    for start in range(0, len(stream), size):
        place.head.feed(stream.records[start : start + size], stream.nodes[start : start + size])
    return situation(place.site)


def accused(found):
    return {alert["node"] for alert in found["alerts"] if alert["source"] == "model"}


def like_blackholes(stream_of, share):
    """A network whose honest nodes, in this share of their rounds, look to the model like blackholes."""
    stream, attack = stream_of(traffic=0.1, schedule=[], rounds=60), stream_of(attacks=("Blackhole",))
    record = attack.records[attack.truth == "Blackhole"][0].copy()
    record[NAMES.index("Expaned Energy")] *= 1000
    stream.records[np.random.default_rng(0).random(len(stream)) < share] = record
    return stream, record


def test_a_fitting_network_under_attack_shows_only_the_attack(deployed, stream_of):
    stream = stream_of(attacks=("Blackhole", "Flooding"), attackers=4, bursts=False)
    found = play(deployed, stream)
    assert accused(found) == set(stream.nodes[stream.truth != "Normal"])
    assert found["misfit"] is None and found["heads"][0]["fit"]["text"] is None


def test_a_tenth_of_the_traffic_does_not_fit(deployed, stream_of):
    play(deployed, stream_of(traffic=0.1, schedule=[], rounds=10))
    text = motewatch("status", "--site", deployed.folder).stdout
    assert text.count("does not fit this network") == 1 and "DATA_S" in text and "No attack" not in text


@pytest.mark.parametrize(("share", "most_alerts"), [(1, 4), (0.6, 4)])
def test_a_flood_of_accusations_becomes_one_alert(deployed, stream_of, share, most_alerts):
    found = play(deployed, like_blackholes(stream_of, share)[0])
    assert [alert["kind"] for alert in found["alerts"]] == ["misfit"] and not found["under_attack"]
    assert found["heads"][0]["fit"]["held"] == 40
    assert one(deployed.site, "SELECT count(*) FROM alerts") <= most_alerts


def test_a_steady_attacker_stands_out_of_a_misfit(deployed, stream_of):
    stream, record = like_blackholes(stream_of, 0.25)
    stream.records[stream.nodes == 17] = record
    found = play(deployed, stream)
    assert found["misfit"] and accused(found) == {17}


@pytest.mark.parametrize(("quiet_rounds", "attackers"), [(1, 12), (30, 30)])
def test_an_attack_so_wide_that_it_moves_all_inputs_is_not_hidden(
    deployed, stream_of, quiet_rounds, attackers
):
    play(deployed, stream_of(schedule=[], rounds=quiet_rounds))
    stream = stream_of(attacks=("Blackhole",), attackers=attackers, bursts=False)
    stream.records[:, NAMES.index("ADV_R")] += 500
    for part in (stream[:400], stream[400:]):
        found = play(deployed, part)
        assert accused(found) >= set(stream.nodes[stream.truth != "Normal"])
    assert found["misfit"] and found["under_attack"]


def test_retraining_on_the_sites_records_ends_the_misfit(deployed, stream_of):
    stream = stream_of(traffic=0.1, rounds=300)
    assert play(deployed, stream[:2000])["misfit"]
    play(deployed, stream[2000:], 500)
    stream.label(deployed.site)
    deployed.head.run(retrain(deployed.site, Sources(deployed.data))["version"])
    found = play(deployed, stream_of(traffic=0.1, schedule=[], rounds=20, seed=2))
    assert found["heads"][0]["fit"]["state"] == "fits" and not found["alerts"]


def test_falling_margins_are_noticed_and_a_loud_node_is_not_a_cluster():
    fit = Fit()
    fit.add_window(1000, 250_000, {"mean": 253, "deviation": 14})
    assert fit.margin_fell_from is None
    fit.add_window(1000, 150_000, {"mean": 253, "deviation": 14})
    assert fit.margin_fell_from == 253
    for turn in range(100):
        fit.add_sample(*(("loud", ["DATA_S"]) if turn % 4 else (str(turn), [])), usual=0.05)
    assert fit.state == "fits"


def test_the_envelope_names_the_strange_column(deployed):
    envelope, record = deployed.study.model.training["envelope"], deployed.study.dataset.records[100].copy()
    assert strange_columns(envelope, record, COLUMNS) == []
    for value in (-5, np.nan, np.inf, 1e30):
        record[NAMES.index("Rank")] = value
        assert strange_columns(envelope, record, COLUMNS) == ["Rank"]


def test_a_wide_table_of_readings_lies_inside_its_envelope_until_it_moves():
    columns, random = tuple(Column(f"x{number}") for number in range(30)), np.random.default_rng(0)
    training, later = random.normal(size=(2, 8000, 30)).astype(np.float32)
    envelope = fit_envelope(training, np.arange(8000) % 2, columns)
    later_share = share_outside(envelope, later, columns)
    assert later_share < 0.25 and abs(later_share - envelope["outside"]) < 0.05
    later[:, 7] += 20
    assert share_outside(envelope, later, columns) == 1


def test_status_imports_no_numpy(deployed):
    code = "import sys, motewatch.site.situation, motewatch.commands.common.status_text"
    code += "; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_wsn_ds_fits_its_own_model(collecting):
    stream = Stream.of(read_table(shared("data/wsn-ds/WSN-DS.csv.xz")), COLUMNS)
    model = train_model(stream.records[::20], stream.truth[::20], COLUMNS, Options(effort=0.3))
    collecting.head.run(catalog.add_model(collecting.site, model))
    play(collecting, stream[1::4], 5000)
    assert not one(collecting.site, "SELECT count(*) FROM alerts WHERE source = 'drift'")
