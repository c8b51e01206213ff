"""Choosing the candidates that each node is compared with. The detector weighs them as it goes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewatch.errors import UserError

CANDIDATES = 12
MOST_NEIGHBOURS = 24  # the detector's sums are sized for this many

_SAMPLED_EPOCHS = 2048
_BLOCK = 256  # nodes compared at a time, so that memory grows with their number and not its square


def nearest(positions: ArrayLike, nodes: int) -> list[list[int]]:
    from scipy.spatial import KDTree

    points = np.asarray(positions, dtype=np.float64)
    if points.ndim != 2 or len(points) != nodes or not np.isfinite(points).all():
        raise UserError(f"Positions must be one row of finite coordinates for each of the {nodes} nodes.")
    _, found = KDTree(points).query(points, k=range(1, min(CANDIDATES + 1, nodes) + 1))
    return [[other for other in row if other != node][:CANDIDATES] for node, row in enumerate(found.tolist())]


def most_alike(values: NDArray[np.float32]) -> list[list[int]]:
    """The nodes whose difference from each varies least, favouring those that are often heard with it."""
    nodes = values.shape[1]
    if nodes <= CANDIDATES + 1:
        return [[other for other in range(nodes) if other != node] for node in range(nodes)]
    busy = np.flatnonzero(~np.isnan(values).all(axis=(1, 2)))
    sample = values[busy[:: len(busy) // _SAMPLED_EPOCHS + 1]]
    channels = [_centred(channel) for channel in np.moveaxis(sample, 2, 0)]
    chosen = []
    for first in range(0, nodes, _BLOCK):
        distances = np.sum(
            [_distances(*channel, slice(first, first + _BLOCK)) for channel in channels], axis=0
        )
        np.fill_diagonal(distances[:, first:], np.inf)
        chosen += np.argsort(distances, axis=1, kind="stable")[:, :CANDIDATES].tolist()
    return chosen


def checked(neighbours: Iterable[Iterable[int]], nodes: int) -> list[list[int]]:
    rows = [list(dict.fromkeys(map(int, row))) for row in neighbours]
    if len(rows) != nodes:
        raise UserError(f"There are {nodes} nodes but {len(rows)} lists of neighbours. Give one for each.")
    for node, row in enumerate(rows):
        if len(row) > MOST_NEIGHBOURS or not all(0 <= other < nodes and other != node for other in row):
            raise UserError(
                f"Node {node} needs at most {MOST_NEIGHBOURS} neighbours, each the index of another node."
            )
    return rows


def _centred(channel: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each node's readings about their median with the extremes pulled in, and 1 where it was heard."""
    heard = ~np.isnan(channel)
    centred = np.zeros(channel.shape)
    for node in np.flatnonzero(heard.any(axis=0)):
        own = channel[heard[:, node], node].astype(np.float64)
        low, middle, high = np.quantile(own, [0.02, 0.5, 0.98], method="nearest")
        centred[heard[:, node], node] = own.clip(low, high) - middle
    return centred, heard.astype(np.float64)


def _distances(values: NDArray[np.float64], heard: NDArray[np.float64], block: slice) -> NDArray[np.float64]:
    """The logarithm of the variance of each difference, so that channels add up whatever their units."""
    own, own_heard = values[:, block].T, heard[:, block].T
    together = np.maximum(own_heard @ heard, 1)
    mean = (own @ heard - own_heard @ values) / together
    square = (own**2 @ heard - 2 * own @ values + own_heard @ values**2) / together
    distances = np.log(np.maximum(square - mean**2, 1e-90) / together)
    return np.where(together < 8, 1000, distances)
