"""Fitting the input encoding, which decides how each column spends its 256 levels."""

import numpy as np
from numpy.typing import NDArray

from motequant.encoding import COLD, HOT, Curve, OneHot, order_keys
from motewatch.errors import UserError
from motewatch.training.options import Examples

MAX_KNOTS = 16  # the board holds a table entry for each
MAX_CATEGORIES = 64  # of one column; rarer ones count as unseen
RANK_SHARE = 0.7  # of a curve; the rest is the log
SAMPLE_ROWS = 20_000  # of each class

Floats = NDArray[np.float64]
Part = Curve | OneHot


def fit_encoding(examples: Examples, linear: bool = False) -> list[Part]:
    """A curve for each column of numbers, and an input for each category of a column of text."""
    rows, weights = _balanced_sample(examples.targets)
    encoding: list[Part] = []
    for number, column in enumerate(examples.columns):
        cells = examples.records[:, number]
        values, mass = _distribution(cells, rows, weights)
        if len(values) > 1 and column.is_text:
            commonest = np.sort(np.argsort(-mass, kind="stable")[:MAX_CATEGORIES])
            encoding.append(OneHot(number, tuple(values[commonest].tolist())))
        elif len(values) > 1:
            encoding.append(_fit_curve(number, values, mass, linear))
        if len(values) and np.isnan(cells).any():
            # That a cell is empty may be evidence in itself.
            encoding.append(Curve(number, (0.0,), (COLD,), missing=HOT))
    if not encoding:
        raise UserError("Every column holds one value throughout, so nothing tells the classes apart.")
    return encoding


def linear_curve(column: int, low: float, high: float, missing: int = COLD) -> Curve:
    """Min-max scaling: `low` gives -128 and `high` 127, to within a level."""
    # Keys are straight between powers of two, so those are the only knots needed.
    powers = 2.0 ** (np.floor(np.log2(max(abs(low), abs(high)))) - np.arange(10))
    inner = [knot for knot in (*-powers, 0.0, *powers) if low < knot < high]
    knots = np.unique(np.array([low, *inner, high], np.float32))
    levels = np.rint(np.interp(knots, [low, high], [COLD, HOT])).astype(int)
    return Curve(column, tuple(knots.tolist()), tuple(levels.tolist()), missing)


def best_inputs(encoding: list[Part], examples: Examples, count: int) -> list[Part]:
    """The encoding with only the `count` inputs that have the best Fisher scores."""
    if sum(part.width for part in encoding) <= count:
        return encoding
    rows, _ = _balanced_sample(examples.targets)
    records, targets = examples.records[rows], examples.targets[rows]
    scores = np.concatenate(
        [fisher_scores(part.encode(records[:, part.column]), targets) for part in encoding]
    )
    flags = iter(np.argsort(np.argsort(-scores, kind="stable")) < count)
    parts: list[Part] = []
    for part in encoding:
        if isinstance(part, OneHot):
            if codes := tuple(code for code in part.codes if next(flags)):
                parts.append(OneHot(part.column, codes))
        elif next(flags):
            parts.append(part)
    return parts


def fisher_scores(inputs: NDArray[np.int8], targets: NDArray[np.intp]) -> Floats:
    """How far apart each input's class means lie, against its spread within the classes."""
    classes = [inputs[targets == target] for target in np.unique(targets)]
    between = np.sum([(rows.mean(0) - inputs.mean(0)) ** 2 for rows in classes], axis=0)
    within = np.sum([rows.var(0, dtype=np.float32) for rows in classes], axis=0)
    return np.where(within > 0, between / np.maximum(within, 1e-9), np.where(between > 0, 100, -1))


def _balanced_sample(targets: NDArray[np.intp]) -> tuple[NDArray[np.intp], Floats]:
    """Evenly spaced rows of each class, weighted so that all classes count the same."""
    classes = [np.flatnonzero(targets == target) for target in range(targets.max() + 1)]
    samples = [rows[:: -(-len(rows) // SAMPLE_ROWS)] for rows in classes]
    return np.concatenate(samples), np.concatenate([np.full(len(rows), 1 / len(rows)) for rows in samples])


def _distribution(
    cells: NDArray[np.float32], rows: NDArray[np.intp], weights: Floats
) -> tuple[NDArray[np.float32], Floats]:
    """The distinct finite values among `rows`, rising, and the share of the weight that each has."""
    finite = cells[np.isfinite(cells)]
    # The sample may miss the ends of the range, so they join it with next to no weight.
    ends = np.array([finite.min(), finite.max()] if len(finite) else [np.nan, np.nan], np.float32)
    sample, weights = np.append(cells[rows], ends), np.append(weights, [1e-12, 1e-12])
    known = np.isfinite(sample)
    values, places = np.unique(sample[known], return_inverse=True)
    return values, np.bincount(places, weights[known] / weights[known].sum()).astype(float)


def _fit_curve(column: int, values: NDArray[np.float32], mass: Floats, linear: bool) -> Curve:
    median = values[np.searchsorted(np.cumsum(mass), 0.5)]
    if linear:
        curve = linear_curve(column, float(values[0]), float(values[-1]))
    else:
        curve = _approximate(column, values, COLD + (HOT - COLD) * _rank_and_log(values, mass))
    return Curve(column, curve.knots, curve.levels, missing=int(curve.encode(np.array([median]))[0, 0]))


def _rank_and_log(values: NDArray[np.float32], mass: Floats) -> Floats:
    """Where each value lies from 0 to 1. Rank spreads crowded values, and the log keeps the tails apart."""
    rank = np.cumsum(mass) - mass / 2
    sizes = np.abs(values[values != 0])
    # The log starts from the column's own small values, so the unit of measure does not matter.
    log = np.arcsinh(values.astype(np.float64) / np.quantile(sizes, 0.01, method="lower"))
    return RANK_SHARE * _stretch(rank) + (1 - RANK_SHARE) * _stretch(log)


def _stretch(rising: Floats) -> Floats:
    return (rising - rising[0]) / max(rising[-1] - rising[0], 1e-300)


def _approximate(column: int, values: NDArray[np.float32], levels: Floats) -> Curve:
    """A curve through `levels`, made by adding a knot wherever it strays furthest."""
    keys, knots = order_keys(values), [0, len(values) - 1]
    while len(knots) < MAX_KNOTS:
        error = np.abs(np.interp(keys, keys[knots], levels[knots]) - levels)
        if error.max() < 1:
            break
        knots = sorted([*knots, int(error.argmax())])
    whole_levels = np.rint(levels[knots]).astype(int)
    return Curve(column, tuple(values[knots].tolist()), tuple(whole_levels.tolist()), COLD)
