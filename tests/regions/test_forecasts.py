"""Forecasts from tables and from a site."""

import json
import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from motewatch.errors import UserError
from motewatch.regions import Borrowing, Columns, Question, Topology, forecast, read_records
from motewatch.regions.forecasting import METHODS, Forecaster, Lenders
from motewatch.regions.history import build_history
from motewatch.regions.reading import node_facts
from motewatch.regions.similarity import Match
from motewatch.simulator import Attack, Settings, layout, simulate
from motewatch.tables import read_table, write_table
from motewatch.tables.known import WSN_DS_LABEL
from support import motewatch

col = pl.col
FIELD = Settings(nodes=480, areas=16, rounds=150, seed=7, varied=True, spread=1)


@pytest.fixture(scope="module")
def field():
    return simulate(FIELD)


def records_of(frame, **options):
    return read_records(read_table(frame), Columns(), **options)


def by_name(outlook):
    return {region.region: region for region in outlook.regions}


def plain_table(windows=60):
    """Four sites, each attacked on the day after its `probes` have been high."""
    chance, rows = random.Random(0), []
    for site in "ABCD":
        was_probed = False
        for day in range(windows):
            is_probed = site == "A" if day == windows - 1 else chance.random() < 0.3
            label = "Worm" if was_probed else "clean"
            rows.append((site, np.datetime64("2024-01-01") + day, 50 * is_probed + chance.random(), label))
            was_probed = is_probed
    return pl.DataFrame(
        [(s, str(d), p, a) for s, d, p, a in rows], ["Site", "Date", "probes", "Label"], orient="row"
    )


def test_spreading_attacks_are_forecast_better_than_by_the_last_window(field):
    outlook = forecast(
        records_of(field, topology=Topology.from_positions(node_facts(read_table(layout(FIELD)))))
    )
    errors = {method: np.mean([region.errors[method] for region in outlook.regions]) for method in METHODS}
    assert errors["multitask"] < 0.85 * min(errors["same as last window"], errors["pooled"])
    assert all(region.error == min(region.errors.values()) for region in outlook.regions)
    terrains = dict(layout(FIELD).select(col("area").cast(pl.String), "terrain").rows())
    assert all(terrains[region.similar[0]["region"]] == terrains[region.region] for region in outlook.regions)


@pytest.mark.parametrize("by_damage", [False, True])
def test_nothing_later_reaches_a_model(field, by_damage):
    history, until = build_history(records_of(field)), 450
    later = field.with_columns(
        pl.when(col("round") > 101).then(pl.lit("TDMA")).otherwise(WSN_DS_LABEL).alias(WSN_DS_LABEL),
        DATA_R=col("DATA_R") * (col("round") <= 101),
    )
    lenders = Lenders(0, [Match(1, 1, {}), Match(2, 1, {})], tuple(range(16)))
    first, second = Forecaster(history, by_damage), Forecaster(build_history(records_of(later)), by_damage)
    assert not np.array_equal(first.outcomes[:, until + 1], second.outcomes[:, until + 1])
    for method in METHODS:
        assert np.allclose(
            *(each.chances(method, lenders, until, np.array([until])) for each in (first, second))
        )


def test_too_little_history_forecasts_nothing(field):
    for region in forecast(records_of(field.filter(col("round") <= 10))).regions:
        assert (region.risk, region.method) == (None, None)
        assert "too little history (9 labelled windows" in region.note


def test_a_network_that_was_never_attacked_forecasts_nothing():
    outlook = forecast(records_of(simulate(Settings(nodes=40, areas=2, rounds=30, schedule=[]))))
    assert all(region.risk is None and "nothing to learn" in region.note for region in outlook.regions)


def test_regions_without_labels_are_estimated():
    schedule = [Attack(node, "Blackhole", 10) for node in (1, 2, 3, 51, 52, *range(101, 106))]
    frame = simulate(Settings(nodes=200, areas=4, rounds=30, schedule=schedule))
    frame = frame.with_columns(pl.when(col("area") <= 2).then(WSN_DS_LABEL))
    found = by_name(forecast(records_of(frame), Question(borrowing=Borrowing(threshold=0.5))))
    assert (found["1"].intrusion, found["1"].estimated) == (0.06, False)
    assert (found["3"].intrusion, found["3"].estimated, found["3"].risk) == (0.1, True, None)
    assert (found["4"].intrusion, found["4"].svm_intrusion) == (0, 0)
    assert {match["region"] for match in found["3"].similar} == {"1", "2"}
    vetoed = Question(borrowing=Borrowing(vetoes=["1", "2"]))
    assert by_name(forecast(records_of(frame), vetoed))["3"].intrusion is None


def test_row_order_does_not_matter(field):
    short = field.filter(col("round") <= 40, col("area") <= 4)
    first, second = (
        by_name(forecast(records_of(frame)))
        for frame in (short, short.sample(fraction=1, shuffle=True, seed=0))
    )
    assert {name: region.risk for name, region in first.items()} == {
        name: region.risk for name, region in second.items()
    }


def test_damage_levels_of_a_named_column():
    frame = plain_table().with_columns(cost=col("probes").shift(1).over("Site"))
    columns = Columns(region="site", normal="clean", damage="cost")
    found = by_name(forecast(read_records(read_table(frame), columns), Question(by_damage=True)))
    assert found["A"].level >= 4 > found["B"].level


def test_spellings_and_missing_features_do_no_harm():
    clean, is_odd = plain_table().drop("probes"), pl.int_range(pl.len()) % 7 == 0
    typed = clean.with_columns(
        pl.when(is_odd).then(col("Site").str.to_lowercase()).otherwise("Site"),
        pl.when(is_odd).then(col("Label").str.to_uppercase() + ".").otherwise("Label"),
    )
    columns = Columns(region="site", normal="Clean")
    first, second = (forecast(read_records(read_table(frame), columns)) for frame in (clean, typed))
    assert first == second
    assert all(region.risk for region in first.regions)


def test_mistakes_are_named(field):
    table, columns = read_table(plain_table()), Columns(region="site", normal="clean")
    with pytest.raises(UserError, match="--normal"):
        read_records(table, replace(columns, normal=None))
    with pytest.raises(UserError, match="region"):
        read_records(table, Columns())
    with pytest.raises(UserError, match="--damage"):
        forecast(read_records(table, columns), Question(by_damage=True))
    with pytest.raises(UserError, match="names no region"):
        forecast(read_records(table, columns), Question(borrowing=Borrowing(vetoes=["Z"])))
    with pytest.raises(UserError, match="keep one run"):
        records_of(pl.concat([field[:1000]] * 2))
    with pytest.raises(UserError, match="node '2' is in no region"):
        records_of(field[:1000], assignment=pl.DataFrame({"node": ["1"], "region": ["a"]}))


def test_the_command_on_a_plain_table(tmp_path):
    write_table(plain_table(), tmp_path / "days.csv")
    arguments = ["forecast", tmp_path / "days.csv", "--region", "site", "--normal", "CLEAN"]
    outlook = json.loads(motewatch(*arguments, "--json", "-o", tmp_path / "out.csv").stdout)
    first, second, *_ = outlook["regions"]
    assert (outlook["window"], first["region"], first["error"]) == (86400, "A", 0)
    assert first["risk"] > 0.8 > 0.2 > second["risk"]
    assert read_table(tmp_path / "out.csv").frame["risk"][0] == first["risk"]
    assert first["method"] in motewatch(*arguments).stdout.splitlines()[1]
