"""From records to scores in integers. `board` generates the same steps for MicroPython.

A record's point is the weighted sum of its matches with the rules. That sum is linear in the
conditions, so it takes one look-up for each column however many rules there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewatch.models.rules.conditions import EMPTY_KEY, Rule, cell_keys
from motewatch.models.rules.schema import MAX_COORDINATE, MAX_COST, Classifier, Gaussian
from motewatch.records import Column
from motewatch.records.values import Records

WEIGHT_BITS = 4  # weights are in 1/16 of a coordinate
MAX_STEP = 255
WHITENING_BITS = 11  # dropping these leaves distances in 1/16 of a deviation
DISTANCE_UNIT = 16
COST_BITS = 4  # dropping these from a squared distance leaves costs in 1/32 of a nat
COST_UNIT = 32
MAX_DISTANCE = 1024  # on one axis; it alone costs MAX_COST
FULL_SHARE = 1 << 15
BLOCK_ROWS = 1 << 16


@dataclass(frozen=True)
class Lookup:
    """One column: a cell moves the point by the step of the first edge that its key does not exceed."""

    column: int
    edges: NDArray[np.int64]  # rising, and ending in EMPTY_KEY
    steps: NDArray[np.int64]  # edges by axes, never negative

    def bins(self, records: Records) -> NDArray[np.intp]:
        return np.searchsorted(self.edges, cell_keys(records[:, self.column]))


class Projection:
    """Records to points. Each column's least step counts as 0, so that no coordinate is negative."""

    def __init__(self, rules: Sequence[Rule], weights: ArrayLike, columns: Sequence[Column]) -> None:
        weights = np.asarray(weights, np.int64)
        ranges: dict[str, list[tuple[int, int, int]]] = {column.name: [] for column in columns}
        for at, rule in enumerate(rules):
            for condition in rule.conditions:
                ranges[condition.column].append((*condition.keys, at))
        self.lookups: list[Lookup] = []
        self.axes = weights.shape[1]
        for column, spans in enumerate(ranges.values()):
            if spans:
                lows, highs, owners = np.array(spans).T
                self._add_lookup(column, lows, highs, weights[owners])

    def _add_lookup(self, column: int, lows: NDArray, highs: NDArray, weights: NDArray) -> None:
        edges = np.unique([*lows[lows > -EMPTY_KEY], *highs, EMPTY_KEY])
        changes = np.zeros((len(edges) + 1, weights.shape[1]), np.int64)
        np.add.at(changes, np.searchsorted(edges, lows, side="right"), weights)
        np.subtract.at(changes, np.searchsorted(edges, highs, side="right"), weights)
        steps = (changes.cumsum(axis=0)[:-1] + (1 << WEIGHT_BITS - 1)) >> WEIGHT_BITS
        differs = np.append((steps[:-1] != steps[1:]).any(axis=1), True)
        self.lookups.append(Lookup(column, edges[differs], (steps - steps.min(axis=0))[differs]))

    def fullness(self) -> NDArray[np.float64]:
        """For each axis, the share of a board's range that it takes. Over 1 does not fit."""
        largest = np.array([lookup.steps.max(axis=0) for lookup in self.lookups])
        return np.maximum(largest.max(axis=0) / MAX_STEP, largest.sum(axis=0) / MAX_COORDINATE)

    def points(self, records: Records) -> NDArray[np.int32]:
        points = np.zeros((len(records), self.axes), np.int32)
        for lookup in self.lookups:
            points += lookup.steps.astype(np.int32).take(lookup.bins(records), axis=0)
        return points


def class_costs(points: NDArray[np.int32], gaussians: Sequence[Gaussian]) -> NDArray[np.int32]:
    """Classes by points: the cost of the class's cheapest Gaussian, which is -log of its weighted density."""
    costs = np.full((max(each.label for each in gaussians) + 1, len(points)), MAX_COST, np.int32)
    coordinates = np.ascontiguousarray(points.T)
    for gaussian in gaussians:
        apart = [axis - centre for axis, centre in zip(coordinates, gaussian.centre, strict=True)]
        factors = iter(gaussian.whitening)
        squares = np.zeros(len(points), np.int32)
        for axis in range(len(apart)):
            distance = sum(each * next(factors) for each in apart[: axis + 1]) >> WHITENING_BITS
            squares += np.minimum(np.abs(distance), MAX_DISTANCE) ** 2
        np.minimum(costs[gaussian.label], (squares >> COST_BITS) + gaussian.offset, out=costs[gaussian.label])
    return costs


def shares_of(costs: NDArray[np.int32], sharpness: int) -> NDArray[np.int32]:
    """A softmax's numerators: each gap of 16 halves the share, along a straight line in between."""
    gaps = np.minimum(((costs - costs.min(axis=0)) * sharpness + 255) >> 8, 255)
    return (FULL_SHARE - ((gaps & 15) << 10)) >> (gaps >> 4)


def scores_of(points: NDArray[np.int32], classifier: Classifier) -> NDArray[np.int8]:
    """The unknown intrusion costs the cheapest class's limit, so it wins just where that is exceeded."""
    costs = class_costs(points, classifier.gaussians)
    costs = np.vstack([costs, np.array(classifier.limits, np.int32)[costs.argmin(axis=0)]])
    shares = shares_of(costs, classifier.sharpness)
    return (np.minimum((shares << 8) // shares.sum(axis=0), 255) - 128).astype(np.int8).T


def scores(records: Records, projection: Projection, classifier: Classifier) -> NDArray[np.int8]:
    blocks = np.split(records, range(BLOCK_ROWS, len(records), BLOCK_ROWS))
    return np.vstack([scores_of(projection.points(block), classifier) for block in blocks])
