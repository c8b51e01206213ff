"""`motewatch anomalies`, and how rows become epochs."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch.anomalies import detect, report
from motewatch.anomalies.recording import Recording, assign_epochs
from motewatch.anomalies.simulation import simulate_field
from motewatch.errors import UserError
from motewatch.tables import read_table
from support import motewatch

NAMES = ["hall", "roof", "=cellar", "$x$ lab", "yard"]


def rows(epochs=400):
    readings = simulate_field(epochs, groups=1, size=5)
    readings[300:, 1] += 3
    epoch, node = np.indices(readings.shape).reshape(2, -1)
    return pl.DataFrame({"node": np.array(NAMES)[node], "time": epoch, "value": readings.ravel()})


def judged(frame):
    recording = Recording.from_table(read_table(frame), "node", "time", ["value"])
    return report.verdict_frame(recording, detect(recording.readings))


def test_verdicts_keep_the_date_of_a_time_of_day():
    frame = rows(20).with_columns(date=pl.lit("2024-01-31"), time=pl.format("10:{}:00", pl.col("time") + 10))
    assert judged(frame)["time"][0] == "2024-01-31 10:10:00"


def test_the_command_writes_verdicts_alerts_suspects_and_a_plot(tmp_path):
    frame = rows().rename({"node": "Mote ID", "value": "Temp"}).sample(fraction=1, shuffle=True, seed=0)
    frame.write_csv(tmp_path / "in.csv", separator=";")
    pl.DataFrame({"id": NAMES, "x": range(5), "y": 0}).write_csv(tmp_path / "places.csv")
    options = "--value temp -o out.csv --positions places.csv --alerts a.csv --suspects s.csv --plot p.png"
    done = motewatch("anomalies", "in.csv", "--node", "mote id", *options.split(), cwd=tmp_path)
    out = pl.read_csv(tmp_path / "out.csv")
    assert out.columns[:4] == ["node", "time", "score", "alarm"]
    assert out["time"].equals(frame["time"]) and "'=cellar" in out["node"]
    assert (out["alarm"] == (out["score"] > 1)).all()
    assert out.filter(pl.col("time") >= 300, node="roof")["alarm"].min() == 1
    assert pl.read_csv(tmp_path / "a.csv").rows() == [("roof", "Temp", "step", 315, 399, 85)]
    assert pl.read_csv(tmp_path / "s.csv").rows() == [("roof", 300, 349), ("roof", 350, 399)]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "Node 'roof'" in done.stderr and not done.stdout


def test_a_short_file_is_answered_and_explained(tmp_path):
    rows(3).write_csv(tmp_path / "in.csv")
    done = motewatch(
        "anomalies", "in.csv", "--alerts=a.csv", "--suspects=s.csv", "--plot=p.svg", cwd=tmp_path
    )
    assert len(done.stdout.splitlines()) == 16 and "needs 16 readings" in done.stderr


def test_order_repeats_and_jittered_timestamps_change_nothing():
    frame = rows()
    jitter = np.random.default_rng(0).uniform(-5, 5, len(frame))
    stamps = [
        str(datetime(2024, 3, 1) + timedelta(seconds=s)) for s in frame["time"].to_numpy() * 31 + jitter
    ]
    picks = np.random.default_rng(1).permutation(np.r_[: len(frame), :300])
    messy = frame.with_columns(time=pl.Series(stamps))[picks]
    assert judged(messy)["score"].equals(judged(frame)["score"][picks])


@given(
    seed=st.integers(0, 999),
    period=st.sampled_from([0.01, 1, 30, 3.6e6]),
    loss=st.sampled_from([0, 0.3, 0.6]),
)
def test_epochs_are_recovered_through_loss_and_jitter(seed, period, loss):
    random = np.random.default_rng(seed)
    epochs, nodes = np.nonzero(random.random((60, 8)) >= loss)
    times = (1000 + epochs + random.uniform(-0.1, 0.1, len(epochs))) * period
    assert (assign_epochs(nodes, times, times[:, None]) == epochs - epochs.min()).all()


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.floats(-1e30, 1e30), st.sampled_from([1, 2, np.nan])), min_size=1
    )
)
def test_different_readings_of_a_node_never_share_an_epoch(cells):
    nodes, times, values = map(np.array, zip(*cells, strict=True))
    epochs = assign_epochs(nodes, times, values[:, None].astype(float))
    assert len(set(zip(nodes, epochs, strict=True))) == len(set(cells))


def test_nodes_with_their_own_phases_and_a_coarse_clock_are_all_judged():
    frame = rows()
    phases = np.tile([0, 0.2, 0.45, 0.7, 0.9], 400)
    for times in (frame["time"] + phases, frame["time"] // 2):
        verdicts = judged(frame.with_columns(time=times))
        assert verdicts["judged"].sum() == len(frame) - 5 * 16
        assert verdicts.drop_nulls("alert")["node"].unique().to_list() == ["roof"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"value": pl.lit(None, pl.Float64)}, "'value' is empty"),
        ({"node": pl.when(pl.col("time") != 7).then("node")}, "Name the row's node"),
        ({"node": pl.int_range(pl.len()), "time": pl.int_range(pl.len())}, "hardly ever report together"),
    ],
)
def test_unusable_tables_are_explained(change, message):
    with pytest.raises(UserError, match=message):
        judged(rows().with_columns(**change))


def test_a_missing_position_is_named():
    recording = Recording.from_table(read_table(rows(3)), "node", "time", ["value"])
    with pytest.raises(UserError, match="no position for node 'yard'"):
        recording.positions(read_table(pl.DataFrame({"node": NAMES[:4], "x": range(4)})))
