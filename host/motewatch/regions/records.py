"""From a user's table to records that each have a region, a window and perhaps a label."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.records.classes import label_key
from motewatch.regions import leach
from motewatch.regions.partition import cut
from motewatch.regions.reading import NODE_NAMES, REGION_NAMES, add_facts, filled, first_column, respelled
from motewatch.regions.topology import Regions, Topology, positions_in
from motewatch.tables import Table, known

col = pl.col

MOST_WINDOWS = 500  # the latest is always number MOST_WINDOWS - 1, and older ones than 0 are not used
MOST_FEATURES = 100
_TIME_NAMES = ("time", "timestamp", "round", "window", "epoch", "date")
_QUIET_LABELS = ("normal", "benign", "none", "no", "ok", "quiet", "false", "0")
_IDENTIFIERS = (*NODE_NAMES, *_TIME_NAMES, *known.LABEL_NAMES, "prediction", *REGION_NAMES)


@dataclass(frozen=True)
class Columns:
    """Which columns are which. None means the one with a usual name."""

    time: str | None = None
    node: str | None = None
    region: str | None = None
    label: str | None = None
    normal: str | None = None  # the label that is no attack
    damage: str | None = None
    drop: tuple[str, ...] = ()
    day_first: bool | None = None


@dataclass(frozen=True)
class Records:
    """`frame` has `region` (an index), `node`, `window`, `attack` (0, 1 or null) and the features."""

    frame: pl.DataFrame
    features: tuple[str, ...]
    regions: Regions
    is_leach: bool
    window: float  # in the unit of the table's times
    last_time: float


def read_records(
    table: Table,
    columns: Columns,
    topology: Topology | None = None,
    assignment: pl.DataFrame | None = None,
    size: int | None = None,
    window: float | None = None,
    facts: Path | None = None,
) -> Records:
    """The regions are `assignment`'s, or else those that the table or the topology names, or else are cut."""
    nodes, regions = _divide(table, columns, topology, assignment, size)
    if facts:
        regions = replace(regions, topology=add_facts(regions.topology, facts))
    places = positions_in(nodes, regions.topology.facts["node"])
    if places.min() < 0:
        row = int(places.argmin())
        raise UserError(
            f"{table.place(row)}: node {nodes[row]!r} is in no region. Add it to the regions or topology."
        )
    times = table.times(columns.time or first_column(table, _TIME_NAMES) or "time", columns.day_first)
    frame = pl.DataFrame({"node": places, "time": times})
    if table.kind == "wsn-ds" and table.get("id") and frame.is_duplicated().any():
        raise UserError(
            f"{table.source} has a node twice at one time, as WSN-DS does, which joins many runs. "
            "A forecast needs one network's history: keep one run."
        )
    window = _usual_step(frame) if window is None else window
    if not 1e-9 <= window < np.inf:
        raise UserError(f"A window must be longer than zero and finite, not {window}.")
    ages = np.floor((times.max() - times) / window + 1e-3)
    features = _features(table, columns)
    damage = {"damage": table.numbers(columns.damage)} if columns.damage else {}
    frame = (
        pl.DataFrame(features | damage | {"node": places})
        .fill_nan(None)
        .with_columns(
            region=regions.of_node[places],
            window=pl.Series(MOST_WINDOWS - 1 - ages).clip(-1).cast(pl.Int64),
            attack=_attacks(table, columns),
        )
    )
    recent = frame.filter(col("window") >= 0)
    return Records(recent, tuple(features), regions, table.kind == "wsn-ds", window, float(times.max()))


def quiet_facts(records: Records) -> pl.DataFrame:
    """Each node's usual traffic, from the windows in which its region had no attack, if there are any."""
    is_quiet = col("attack").max().over("region", "window").fill_null(0) == 0
    frame = records.frame.with_columns(quiet=is_quiet).filter(
        col("quiet") | ~col("quiet").any().over("region")
    )
    facts = (
        leach.NODE_FACTS
        if records.is_leach
        else {f"usual {name}": col(name).mean() for name in records.features}
    )
    names = pl.lit(records.regions.topology.facts["node"]).gather(col("node"))
    return frame.group_by("node").agg(**facts).with_columns(node=names)


def _divide(
    table: Table,
    columns: Columns,
    topology: Topology | None,
    assignment: pl.DataFrame | None,
    size: int | None,
) -> tuple[pl.Series, Regions]:
    region = columns.region or (first_column(table, REGION_NAMES) if size is None else None)
    if table.kind == "wsn-ds" and not columns.node and table.get("id"):
        nodes = leach.node_names(table)
        topology = topology or (leach.join_topology(table) if table.get("who CH") else None)
    elif node := columns.node or first_column(table, NODE_NAMES):
        nodes = filled(table, node)
    else:  # each region stands as one node, and a topology links regions
        nodes = respelled(filled(table, region or "region"))
    topology = topology or Topology.from_links(nodes[:0], nodes[:0])
    if assignment is None and region:
        assignment = pl.DataFrame({"node": nodes, "region": respelled(filled(table, region))})
    if assignment is None and size is None and "region" in topology.facts.columns:
        assignment = topology.facts.drop_nulls("region")
    if assignment is not None:
        return nodes, Regions.given(topology, assignment)
    if not topology.links.nnz:
        raise UserError(
            f"{table.source} names no regions. Add a `region` column, or give --regions or --topology."
        )
    return nodes, cut(topology, size)


def _usual_step(frame: pl.DataFrame) -> float:
    """The usual time between one node's records."""
    steps = frame.sort("node", "time").select(col("time").diff().filter(col("node").diff() == 0)).to_numpy()
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0


def _features(table: Table, columns: Columns) -> dict[str, NDArray[np.float64]]:
    if table.kind == "wsn-ds":
        return {name: table.numbers(name) for name in known.WSN_DS_FEATURES}
    named = (columns.time, columns.node, columns.region, columns.label, columns.damage, *columns.drop)
    others = {table.find(name) for name in named if name} | set(map(table.get, _IDENTIFIERS))
    names = [name for name in table.frame.columns if name not in others and not table.is_text(name)]
    if len(names) > MOST_FEATURES:
        raise UserError(
            f"{table.source} has {len(names)} features. Leave at most {MOST_FEATURES}, with --drop."
        )
    # Numbered, so that no name of the user's can clash with ours.
    return {f"feature {number}": table.numbers(name) for number, name in enumerate(names)}


def _attacks(table: Table, columns: Columns) -> pl.Series:
    """An empty label means that nobody knows, as in a region with no detector."""
    name = columns.label or first_column(table, (*known.LABEL_NAMES, "prediction"))
    if name is None:
        return pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    labels, quiet = table.texts(name), [label_key(columns.normal)] if columns.normal else _QUIET_LABELS
    is_quiet = labels.is_in([label for label in labels.drop_nulls().unique() if label_key(label) in quiet])
    if labels.count() and not is_quiet.any():
        raise UserError(
            f"No label in {table.source} means that all is well. Name the one that does with --normal."
        )
    return (~is_quiet).cast(pl.Float64)
