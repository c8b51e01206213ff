"""Choosing the rows that training never sees. Each function gives a mask of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import UserError

Mask = NDArray[np.bool_]


def random_split(targets: NDArray[np.intp], share: float, seed: int) -> Mask:
    """The same share of each class. Every class keeps a row for training."""
    random = np.random.default_rng(seed)
    held_out = np.zeros(len(targets), bool)
    for target in np.unique(targets):
        rows = random.permutation(np.flatnonzero(targets == target))
        held_out[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return held_out


def group_split(groups: NDArray[Any], targets: NDArray[np.intp], share: float, seed: int) -> Mask:
    """Whole groups, taken in random order if they bring the classes' held-out shares nearer to `share`."""
    _, group_of_row = np.unique(groups, return_inverse=True)
    shares = np.zeros((group_of_row.max() + 1, targets.max() + 1))
    np.add.at(shares, (group_of_row, targets), 1 / np.bincount(targets)[targets])
    taken, chosen = np.zeros(shares.shape[1]), np.zeros(len(shares), bool)
    for group in np.random.default_rng(seed).permutation(len(shares)):
        after = taken + shares[group]
        nearer = np.square(after - share).sum() < np.square(taken - share).sum()
        if (nearer or not chosen.any()) and after.max() < 1 - 1e-9:
            taken, chosen[group] = after, True
    if not chosen.any():
        raise UserError(
            "Each group holds all the rows of some class, so none can be held out. "
            "Choose a column with more groups, or another --split."
        )
    return chosen[group_of_row]


def time_split(times: NDArray[Any], share: float) -> Mask:
    """The latest rows. Rows of the same time stay together."""
    held_out = times > np.quantile(times, 1 - share, method="lower")
    if not held_out.any():
        held_out = times == times.max()
    if held_out.all():
        raise UserError("Every row has the same time, so there are no later rows to hold out.")
    return held_out
