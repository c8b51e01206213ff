"""Where the nodes and base stations stand, and what each area is like."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.simulator.settings import Settings

AREA_METRES = 100
BASE_STATION_METRES = 75  # beyond the area's edge, as in LEACH's paper and WSN-DS


@dataclass(frozen=True)
class Terrain:
    name: str
    size: float  # nodes, relative to other areas
    traffic: float
    loss: float  # the chance that a short link loses a packet
    catches: float  # the chance, each round, of catching an outbreak from one attacked neighbour
    clears: float  # the chance, each round, that an outbreak here ends


TERRAINS = (
    Terrain("field", size=1.0, traffic=1.0, loss=0.01, catches=0.8, clears=0.8),
    Terrain("plant", size=1.5, traffic=2.0, loss=0.05, catches=0.3, clears=0.25),
    Terrain("outpost", size=0.5, traffic=0.3, loss=0.03, catches=0.05, clears=0.5),
)


@dataclass(frozen=True)
class Field:
    """Nodes and areas are counted from 0 here. Areas lie on a grid, row by row."""

    positions: NDArray[np.float64]
    area: NDArray[np.intp]  # of each node
    terrains: tuple[Terrain, ...]  # of each area
    base_distance: NDArray[np.float64]  # of each node

    def of_areas(self, quality: str) -> NDArray[np.float64]:
        return np.array([getattr(terrain, quality) for terrain in self.terrains])

    def neighbours(self) -> NDArray[np.intp]:
        """Pairs of areas that share a side."""
        count = len(self.terrains)
        width = _grid_width(count)
        beside = [(area, area + 1) for area in range(count - 1) if (area + 1) % width]
        above = [(area, area + width) for area in range(count - width)]
        return np.array(beside + above, dtype=np.intp).reshape(-1, 2)


def make_field(settings: Settings) -> Field:
    random = np.random.default_rng([settings.seed, 0])
    count = settings.area_count
    kinds = random.permutation(count) % len(TERRAINS) if settings.varied else np.zeros(count, dtype=int)
    terrains = tuple(TERRAINS[kind] for kind in kinds)
    area = _share_out(settings.nodes, np.array([terrain.size for terrain in terrains]))
    row, column = np.divmod(area, _grid_width(count))
    if settings.positions is None:
        positions = (np.column_stack([column, row]) + random.random((settings.nodes, 2))) * AREA_METRES
    else:
        positions = np.array(settings.positions, dtype=float).reshape(settings.nodes, 2)
        if not np.isfinite(positions).all():
            raise UserError("Every node's position needs both an x and a y.")
        area = _cut_into_areas(positions, area, row)
    return Field(positions, area, terrains, _base_distances(positions, area, count))


def _grid_width(areas: int) -> int:
    return math.ceil(math.sqrt(areas))


def _share_out(nodes: int, sizes: NDArray[np.float64]) -> NDArray[np.intp]:
    ends = np.rint(np.cumsum(sizes) / sizes.sum() * nodes).astype(int)
    return np.repeat(np.arange(len(sizes)), np.diff(ends, prepend=0))


def _cut_into_areas(
    positions: NDArray[np.float64], areas: NDArray[np.intp], rows: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Deal the sorted `areas` to the nodes: into strips from south to north, and each from west to east."""
    strip, area = np.empty_like(rows), np.empty_like(areas)
    strip[np.argsort(positions[:, 1], kind="stable")] = rows
    area[np.lexsort((positions[:, 0], strip))] = areas
    return area


def _base_distances(
    positions: NDArray[np.float64], area: NDArray[np.intp], count: int
) -> NDArray[np.float64]:
    x, y = positions.T
    middle = np.bincount(area, x, count) / np.maximum(np.bincount(area, minlength=count), 1)
    north = np.full(count, -np.inf)
    np.maximum.at(north, area, y)
    return np.hypot(x - middle[area], y - north[area] - BASE_STATION_METRES)


def places_within(groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each item, how many before it are in the same group."""
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
