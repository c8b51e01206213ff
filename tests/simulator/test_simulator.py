import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from motewatch.errors import UserError
from motewatch.simulator import ATTACKS, TRUTH_COLUMNS, Attack, Settings, layout, simulate
from motewatch.tables import read_table
from motewatch.tables.known import WSN_DS_COLUMNS, WSN_DS_FEATURES, WSN_DS_LABEL
from support import motewatch, shared

col = pl.col


@pytest.fixture(scope="module")
def usual():
    return simulate()


@pytest.fixture(scope="module")
def forest(usual):
    return RandomForestClassifier(15, random_state=0).fit(features(usual), usual[WSN_DS_LABEL])


def features(frame):
    return frame.select(WSN_DS_FEATURES).to_numpy()


def rows_of(frame, label):
    return frame.filter(col(WSN_DS_LABEL) == label)


@settings(max_examples=30)
@given(st.data(), st.integers(2, 150), st.booleans(), st.sampled_from([None, 0, 1]), st.floats(0.001, 5))
def test_what_heads_count_agrees_with_their_members(data, nodes, varied, spread, traffic):
    areas = data.draw(st.integers(1, nodes // 2))
    frame = simulate(Settings(nodes, 12, nodes, areas, varied=varied, spread=spread, traffic=traffic))
    members = (
        frame.filter(col("JOIN_S") == 1)
        .group_by("round", "area", node="peer")
        .agg(asked=pl.len(), sent=(col("DATA_S") * col("SCH_R")).sum(), last=col("Rank").max())
    )
    heads = frame.filter(col("Is_CH") == 1).join(members, on=["round", "area", "node"])
    assert len(frame) == 12 * nodes
    assert len(heads) == len(members)  # so every node joined a head, and in its own area
    assert (
        heads.select(col("JOIN_R").is_between("last", "asked") & (col("DATA_R") <= col("sent")))
        .to_series()
        .all()
    )
    assert (frame["arrived"] <= frame["Data_Sent_To_BS"]).all()
    assert np.isfinite(features(frame)).all()
    assert features(frame).min() >= 0


def test_every_node_is_head_once_an_epoch():
    frame = simulate(Settings(rounds=60, attackers=0))
    turns = frame.group_by("node", (col("round") - 1) // 20).agg(col("Is_CH").sum())
    assert turns["Is_CH"].unique().to_list() == [1]


def test_each_attack_leaves_its_mark(usual):
    assert min(len(rows_of(usual, kind)) for kind in ATTACKS) > 300
    assert usual.filter("attacker")["node"].n_unique() == 20
    assert rows_of(usual, "Blackhole")["Data_Sent_To_BS"].max() == 0
    assert rows_of(usual, "Flooding")["ADV_S"].min() > 2
    tdma = rows_of(usual, "TDMA")
    assert (tdma["SCH_S"] == tdma["JOIN_R"]).all()
    assert tdma["DATA_R"].max() == 0


def test_the_task_can_be_learnt_but_is_not_trivial(forest):
    other = simulate(Settings(seed=1))
    scores = f1_score(other[WSN_DS_LABEL], forest.predict(features(other)), average=None)
    assert 0.85 < scores.min() < 0.99


def test_the_columns_mean_what_they_do_in_wsn_ds(forest):
    real = read_table(sorted(shared("data/wsn-ds").iterdir())).frame.sample(30_000, seed=0)
    assert f1_score(real[WSN_DS_LABEL], forest.predict(features(real)), average="macro") > 0.75


def test_a_schedule_is_followed():
    schedule = [Attack(17, "blackhole", 5, 8), Attack.parse("3:Flooding:9")]
    frame = simulate(Settings(nodes=30, rounds=10, schedule=schedule)).filter("attacker")
    expected = [(17, r, "Blackhole") for r in range(5, 9)] + [(3, r, "Flooding") for r in (9, 10)]
    assert frame.select("node", "round", WSN_DS_LABEL).rows() == expected


def test_attackers_can_be_limited_and_rotated():
    limits = {"attacks": ["grayhole"], "attackers": 2, "first_attack_round": 3, "last_attack_round": 12}
    frame = simulate(Settings(rounds=20, bursts=False, rotate_every=5, **limits)).filter("attacker")
    assert frame["round"].to_list() == sorted([*range(3, 13)] * 2)
    assert set(frame[WSN_DS_LABEL]) == {"Grayhole"}
    assert frame["node"].n_unique() == 4


@pytest.mark.parametrize("change", [{"traffic": 0.1}, {"round_seconds": 5}])
def test_a_tenth_of_the_traffic(usual, change):
    quiet = simulate(Settings(**change))
    assert quiet["DATA_S"].mean() == pytest.approx(usual["DATA_S"].mean() / 10, rel=0.05)
    assert quiet["Time"].max() == 300 * change.get("round_seconds", 50)


def test_nodes_die_when_their_energy_is_spent():
    frame = simulate(Settings(rounds=200, battery_joules=5))
    assert frame["round"].max() < 200
    assert np.allclose(
        frame.group_by("node").agg(col("Expaned Energy").sum())["Expaned Energy"], 5, atol=0.01
    )


def test_given_positions_are_cut_into_areas():
    positions = [(x, 0) for x in (900, 0, 910, 10)]
    assert layout(Settings(nodes=4, areas=2, positions=positions))["area"].to_list() == [2, 1, 2, 1]


@pytest.mark.parametrize(("spread", "least", "most"), [(1, 2, 30), (0, 0.7, 1.4)])
def test_outbreaks_pass_to_neighbours_only_if_they_spread(spread, least, most):
    frame = simulate(Settings(nodes=640, areas=64, rounds=300, spread=spread))
    attacked = frame.group_by("round", "area").agg(col("attacker").any()).sort("round", "area")
    grid = attacked["attacker"].to_numpy().reshape(300, 8, 8)
    starts, exposed = (grid[1:] & ~grid[:-1])[:, 1:], grid[:-1, :-1]
    assert least < starts[exposed].mean() / starts[~exposed].mean() < most


def test_the_command_is_seeded_and_writes_wsn_ds(tmp_path):
    paths = [tmp_path / name for name in ("a.csv", "b.csv", "c.csv")]
    for path, seed in zip(paths, (1, 1, 2), strict=True):
        motewatch("simulate", "-o", path, "--nodes", 20, "--rounds", 5, "--seed", seed)
    table = read_table(paths[0])
    assert paths[0].read_bytes() == paths[1].read_bytes() != paths[2].read_bytes()
    assert (table.kind, tuple(table.frame.columns)) == ("wsn-ds", WSN_DS_COLUMNS)
    assert table.nodes().tolist() == [*range(1, 21)] * 5


def test_a_large_network_keeps_its_nodes_apart(tmp_path):
    records, places = tmp_path / "records.parquet", tmp_path / "layout.csv"
    motewatch("simulate", "-o", records, "--nodes", 1500, "--rounds", 3, "--truth", "--layout", places)
    table = read_table(records)
    assert tuple(table.frame.columns) == WSN_DS_COLUMNS + TRUTH_COLUMNS
    assert table.frame["id"].is_unique().all()
    assert table.nodes().tolist() == [*range(1, 1501)] * 3
    assert read_table(places).frame["area"].n_unique() == 15


@pytest.mark.parametrize(
    "mistake",
    [
        {"nodes": 1},
        {"rounds": 10**9},
        {"seed": -1},
        {"traffic": float("nan")},
        {"attacks": ["wormhole"]},
        {"attackers": 101},
        {"schedule": [Attack(101, "TDMA")]},
        {"positions": [(0, 0)]},
    ],
)
def test_mistakes_are_refused(mistake):
    with pytest.raises(UserError):
        Settings(**mistake)


@given(st.text("0123456789:-abT ", max_size=12))
def test_any_text_is_an_attack_or_a_clear_error(text):
    try:
        assert Attack.parse(text).node == int(text.replace(" ", "").split(":")[0])
    except UserError as error:
        assert "17:blackhole" in str(error)
