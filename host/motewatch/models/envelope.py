"""Where a model's training rows lie, in a kilobyte or two.

The rows are cut into groups of similar ones. For each column, each octave (values within a factor of
two) has a bit for each group in which it is not rare. A record is inside if some group has all its octaves.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.records import Column
from motewatch.records.values import Records

CUTS = 16
CLASS_ROWS = 6000  # drawn from each class
GROUP_ROWS = 200  # a smaller group is not cut, since its rare octaves would go unseen
RARE_SHARES = (0.03, 0.005, 0)  # the first is taken that leaves few enough training rows outside
MOST_OUTSIDE = 0.15
SPARSE_ROWS = 1000  # fewer show too little of the tails, so rare and neighbouring octaves count too
MAX_COLUMNS = 64
PROBES = 1000
_EMPTY = 999
_SMALLEST = -150  # float32 has no lower exponent

Rows = NDArray[np.intp]


def octaves(records: Records, columns: Sequence[Column] = ()) -> NDArray[np.int64]:
    """Zero and an empty cell each have a number of their own, and so has each text."""
    finite = np.where(np.isfinite(records), records, 0)
    cells = np.sign(finite) * (np.frexp(finite)[1] - _SMALLEST)
    texts = [place for place, column in enumerate(columns) if column.is_text]
    cells[:, texts] = np.clip(finite[:, texts], 0, 2**24)
    return np.where(np.isfinite(records), cells, _EMPTY).astype(np.int64)


def fit_envelope(
    records: Records,
    targets: Rows,
    columns: Sequence[Column],
    weights: NDArray[np.float64] | None = None,
    fewest_rows: int = GROUP_ROWS,
) -> dict[str, Any] | None:
    """JSON values. `outside` is the share of training rows that lie outside, judged on rows kept apart."""
    if len(targets) < fewest_rows:
        return None  # too few to say where records usually lie
    weights = np.ones(len(targets)) if weights is None else weights
    # Weighted draws without replacement.
    order = np.argsort(np.random.default_rng(0).exponential(size=len(targets)) / weights)
    apart = np.arange(len(order)) % 10 == 9
    probes, order = records[order[apart][:PROBES]], order[~apart]
    rows = np.concatenate([order[targets[order] == target][:CLASS_ROWS] for target in np.unique(targets)])
    class_weights, columns = np.bincount(targets, weights), columns[:MAX_COLUMNS]
    records, targets = records[rows, :MAX_COLUMNS], targets[rows]
    # Its root, so that rare classes get some of the cuts.
    mass = np.sqrt(class_weights[targets] / np.bincount(targets)[targets])
    groups, cells = _groups(_logs(records), targets, mass), octaves(records, columns)
    for rare in RARE_SHARES:
        masks = {
            column.name: _mask(values, groups, rare) for column, values in zip(columns, cells.T, strict=True)
        }
        outside = share_outside({"columns": masks}, probes, columns)
        if outside <= MOST_OUTSIDE:
            break
    return {"columns": masks, "outside": round(outside, 3)}


def _mask(cells: NDArray[np.int64], groups: list[Rows], rare: float) -> dict[str, int]:
    mask: dict[str, int] = {}
    for bit, group in enumerate(groups):
        seen, counts = np.unique(cells[group], return_counts=True)
        usual = seen[counts > rare * len(group)]
        if len(cells) < SPARSE_ROWS:
            usual = np.union1d(seen, usual[usual != 0, None] + [-1, 1])
        for cell in map(str, usual):
            mask[cell] = mask.get(cell, 0) | 1 << bit
    return mask


def joined(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """What is inside either."""
    groups = max(bits.bit_length() for mask in first["columns"].values() for bits in mask.values())
    columns = {name: dict(mask) for name, mask in first["columns"].items()}
    for name, mask in second["columns"].items():
        for cell, bits in mask.items():
            columns[name][cell] = columns[name].get(cell, 0) | bits << groups
    return first | {"columns": columns}


def share_outside(envelope: dict[str, Any], records: Records, columns: Sequence[Column]) -> float:
    probes = records[:: max(len(records) // PROBES, 1), :MAX_COLUMNS]
    return float(np.mean([bool(strange_columns(envelope, row, columns[:MAX_COLUMNS])) for row in probes]))


def strange_columns(envelope: dict[str, Any], record: Records, columns: Sequence[Column]) -> list[str]:
    """The columns that keep a record out of the group nearest to it: none, if it is inside."""
    cells = octaves(record[None], columns)[0].tolist()
    masks = {
        name: mask.get(str(cell), 0)
        for (name, mask), cell in zip(envelope["columns"].items(), cells, strict=True)
    }
    shared = -1
    for mask in masks.values():
        shared &= mask
    if shared:
        return []
    bits = range(max(max(masks.values()).bit_length(), 1))
    return min(([name for name, mask in masks.items() if not mask >> bit & 1] for bit in bits), key=len)


def _logs(records: Records) -> NDArray[np.float64]:
    """A log that starts from each column's own small values, so that units do not matter."""
    values = np.where(np.isfinite(records), records, 0).astype(np.float64)
    units = [np.quantile(sizes[sizes > 0], 0.01) if sizes.any() else 1 for sizes in np.abs(values).T]
    return np.arcsinh(values / units)


def _groups(logs: NDArray[np.float64], targets: Rows, mass: NDArray[np.float64]) -> list[Rows]:
    """Start from the classes. Cut the group with the most spread at the mean of its widest column."""

    def spread(group: Rows) -> float:
        return logs[group].var(axis=0).max() * mass[group].sum() if len(group) >= GROUP_ROWS else 0

    groups = [np.flatnonzero(targets == target) for target in np.unique(targets)]
    spreads = [spread(group) for group in groups]
    for _ in range(CUTS):
        widest = int(np.argmax(spreads))
        if spreads.pop(widest) < 1e-9:
            break
        group = groups.pop(widest)
        column = logs[group, logs[group].var(axis=0).argmax()]
        for half in (group[column <= column.mean()], group[column > column.mean()]):
            groups.append(half)
            spreads.append(spread(half))
    return groups
