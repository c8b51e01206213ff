"""How the site's few labels stand beside the original data's many rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.models.envelope import fit_envelope, joined, share_outside
from motewatch.records import Column
from motewatch.retraining.rows import Rows

LABEL_SHARE = 0.25  # labels are weighted up towards this share of the original rows
# Where the original data has rows too, a heavy label would only amplify a slip of the operator's.
MOST_WEIGHT = 3
MOST_WEIGHT_ALONE = 50  # for a new class, or a network unlike the original data
_FEWEST_ROWS = 20  # for an envelope


def label_weights(original: Rows, labelled: Rows, columns: tuple[Column, ...]) -> NDArray[np.float64]:
    """How many original rows each label counts for."""
    if not len(labelled):
        return np.ones(0)
    if not len(original):
        # A few drills beside days of quiet make attacks look rarer than they will be.
        _, targets, sizes = np.unique(labelled.label, return_inverse=True, return_counts=True)
        return (sizes.max() / sizes[targets]) ** 0.25
    names, sizes = np.unique(original.label, return_counts=True)
    envelope, usual = _envelope(original, columns), labelled.records[labelled.label == names[sizes.argmax()]]
    is_elsewhere = envelope and len(usual) >= _FEWEST_ROWS and share_outside(envelope, usual, columns) > 0.5
    most = MOST_WEIGHT_ALONE if is_elsewhere else MOST_WEIGHT
    weights = np.full(len(labelled), np.clip(LABEL_SHARE * len(original) / len(labelled), 1, most), float)
    # A new class also stands in for the rows that the original data would have had of it.
    commonest_attack = np.sort(sizes)[-2:][0]
    for name in np.setdiff1d(labelled.label, names):
        members = labelled.label == name
        weights[members] += commonest_attack / members.sum()
    return np.minimum(weights, MOST_WEIGHT_ALONE)


def envelope_of_both(original: Rows, labelled: Rows, columns: tuple[Column, ...]) -> dict[str, Any] | None:
    """In one envelope of all the rows, the site's own would be too rare to count."""
    first, second = _envelope(original, columns), _envelope(labelled, columns)
    return joined(first, second) if first and second else first or second


def _envelope(rows: Rows, columns: tuple[Column, ...]) -> dict[str, Any] | None:
    targets = np.unique(rows.label, return_inverse=True)[1]
    return fit_envelope(rows.records, targets, columns, fewest_rows=_FEWEST_ROWS)
