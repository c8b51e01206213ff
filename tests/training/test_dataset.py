"""Which columns are features, and which rows are held out."""

import numpy as np
import polars as pl
import pytest

from motewatch.errors import UserError
from motewatch.simulator import Settings, simulate
from motewatch.tables import known, read_table
from motewatch.training import Options
from motewatch.training.dataset import Selection, prepare

ROWS = 600
RANDOM = np.random.default_rng(0)
KIND = RANDOM.choice(3, ROWS, p=[0.7, 0.2, 0.1])
FRAME = pl.DataFrame({"load": RANDOM.normal(KIND), "label": np.array(["normal", "flood", "hole"])[KIND]})


def prepared(selection=None, **added):
    return prepare(read_table(FRAME.with_columns(**added)), selection or Selection(), Options())


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("nodeID", RANDOM.integers(0, 9, ROWS), "is an identifier"),
        ("SRC_IP", RANDOM.choice(["10.0.0.1", "10.0.0.2"], ROWS), "is an identifier"),
        ("ticket", RANDOM.permutation(ROWS) + 5000, "is an identifier"),
        ("reading", np.arange(ROWS) % 100, "is an identifier"),
        ("uptime", np.arange(ROWS) // 10 * 31, "keeps rising, like a clock"),
        ("from", RANDOM.choice(["fe80::212:7401", "10.0.0.2"], ROWS), "is an identifier"),
        ("seen", RANDOM.choice(["1/3/2024 10:00", "2/3/2024 10:00"], ROWS), "is a clock"),
        ("Reading#", RANDOM.integers(0, 9, ROWS), "is an identifier"),
        ("note", np.array([f"packet {n}" for n in range(ROWS)]), "is an identifier"),
        ("Time (s)", RANDOM.random(ROWS), "is a clock"),
        ("code", KIND * 7, "restates the label"),
        ("bad", KIND > 0, "restates the label"),
        (
            "tool",
            np.char.add(np.array(["a", "b", "c"])[KIND], RANDOM.choice(["x", "y"], ROWS)),
            "restates the label",
        ),
        ("attack_number", KIND * 2 + RANDOM.integers(0, 2, ROWS), "restates the label"),
        ("src_bytes", RANDOM.integers(0, 10**6, ROWS), None),
        ("response time", RANDOM.random(ROWS), None),
        ("adverts", KIND * 10 + RANDOM.integers(0, 5, ROWS), None),
        ("rare_flag", np.arange(ROWS) == 7, None),
        ("protocol", RANDOM.choice(["tcp", "udp"], ROWS), None),
    ],
)
def test_columns_that_would_flatter_are_left_out_unless_kept(name, cells, reason):
    assert prepared(**{name: cells}).left_out.get(name) == reason
    assert name in [
        column.name for column in prepared(Selection(keep=[name.lower()]), **{name: cells}).columns
    ]


def test_wsn_ds_has_the_same_features_in_any_order_and_the_papers_recipe_adds_the_clock():
    frame = simulate(Settings(nodes=30, rounds=30))
    table = read_table(pl.concat([frame, frame]).select(reversed(frame.columns)))
    assert (
        tuple(column.name for column in prepare(table, Selection(), Options()).columns)
        == known.WSN_DS_FEATURES
    )
    paper = prepare(table, Selection(), Options("cnn", "paper"))
    assert [column.name for column in paper.columns] == ["Time", *known.WSN_DS_FEATURES]
    assert len(paper.training_rows) + len(paper.test_rows) <= len(frame)


def test_a_random_split_is_stratified_and_disjoint():
    data = prepared()
    assert sorted([*data.training_rows, *data.test_rows]) == list(range(ROWS))
    assert np.bincount(KIND[data.test_rows]).tolist() == np.rint(np.bincount(KIND) / 5).tolist()


def test_a_group_split_keeps_groups_whole_and_their_column_out():
    site = RANDOM.integers(0, 25, ROWS)
    data = prepared(Selection(split="group", split_column="Site"), site=site)
    assert not set(site[data.training_rows]) & set(site[data.test_rows])
    assert 0.12 < len(data.test_rows) / ROWS < 0.28
    assert [column.name for column in data.columns] == ["load"]


def test_a_time_split_holds_out_the_latest_rows():
    minutes = RANDOM.integers(0, 60, ROWS)
    data = prepared(
        Selection(split="time"), timestamp=pl.Series([f"2024-03-01 10:{n:02}:00" for n in minutes])
    )
    assert minutes[data.training_rows].max() < minutes[data.test_rows].min()
    assert 0.15 < len(data.test_rows) / ROWS <= 0.2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop": ["load", "kind"]}, "No column is left"),
        ({"drop": ["lode"]}, "Did you mean 'load'"),
        ({"label": "load"}, "at most 64 classes"),
        ({"split": "group"}, "--split-column"),
        ({"split": "time"}, "--split-column"),
        ({"split": "group", "split_column": "kind"}, "none can be held out"),
        ({"split": "time", "split_column": "kind", "holdout": 0.5}, "only one class"),
        ({"split_column": "kind"}, "needs --split"),
        ({"holdout": 20}, "under 1"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        prepared(Selection(**settings), kind=KIND)
