"""Each region's history, window by window."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from motewatch.regions import leach
from motewatch.regions.hinge import Floats
from motewatch.regions.records import MOST_WINDOWS, Records
from motewatch.regions.topology import Regions

col = pl.col


@dataclass(frozen=True)
class History:
    """Regions by windows, with NaN where nothing is known."""

    readings: Floats  # by features, too
    intrusion: Floats  # the share of the labelled records that are attacks
    attacked: Floats  # 0 or 1
    damage: Floats | None
    nearness: Floats  # regions by regions: 1 for a region's best-linked neighbour, 0 for no link


def build_history(records: Records) -> History:
    readings = leach.HEALTH if records.is_leach else {name: col(name).mean() for name in records.features}
    damage = {"damage": col("damage").mean()} if "damage" in records.frame.columns else {}
    totals = records.frame.group_by("region", "window").agg(**readings, **damage, attack=col("attack").mean())
    names = totals.columns[2:]
    grid = np.full((len(records.regions), MOST_WINDOWS, len(names)), np.nan)
    grid[totals["region"], totals["window"]] = totals.select(names).to_numpy()
    health = grid[..., : len(readings)]
    damages = grid[..., -2] if damage else _leach_damage(health) if records.is_leach else None
    return History(squash(health), grid[..., -1], np.sign(grid[..., -1]), damages, nearness(records.regions))


def squash(values: Floats) -> Floats:
    """log(1 + value), mirrored for negative ones."""
    return np.sign(values) * np.log1p(np.abs(values))


def shortfall(values: Floats) -> Floats:
    """How far, from 0 to 1, each window lies below its region's mean so far."""
    return (1 - (values + 1) / (_mean_so_far(values) + 1)).clip(0)


def _mean_so_far(values: Floats) -> Floats:
    return np.nancumsum(values, axis=1) / np.maximum(np.cumsum(~np.isnan(values), axis=1), 1)


def _leach_damage(health: Floats) -> Floats:
    """The mean of throughput drop, loss and delay rise, each from 0 to 1."""
    throughput, loss, delay, _ = np.moveaxis(health, 2, 0)
    rise = (1 - (_mean_so_far(delay) + 1) / (delay + 1)).clip(0)
    return (shortfall(throughput) + loss + rise) / 3


def nearness(regions: Regions) -> Floats:
    """Where no links between regions are known, every other region counts a little."""
    links = regions.link_counts.toarray()
    np.fill_diagonal(links, 0)
    if not links.any():
        return (1 - np.eye(len(links))) / max(len(links) - 1, 1)
    return links / np.maximum(links.max(axis=1, keepdims=True), 1)
