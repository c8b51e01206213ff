"""Items: the conditions that rules are built from, and for each the set of rows that meet it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mote.text import text_code
from motewatch.models.rules.conditions import Condition, cell_keys, spell
from motewatch.records import Column
from motewatch.records.values import Records

FEW_VALUES = 4
MAX_CATEGORIES = 100
RAREST_ITEM = 0.01
MAX_ITEMS = 320  # keeps a model's tables within a small board's heap
TREE_LEAVES = 80


def paper_items(records: Records, columns: Sequence[Column]) -> list[Condition]:
    """One item for each category, or each of up to four bins, that 1% to 99% of the rows meet."""
    items = []
    for column, values in zip(columns, records.T, strict=True):
        candidates = _value_items(column, values, FEW_VALUES)
        if len(candidates) == 1 and (cuts := _quantile_cuts(values)):
            bins = pairwise([None, *cuts, None])
            candidates += [Condition(column=column.name, above=low, up_to=high) for low, high in bins]
        keys = cell_keys(values)
        items += [item for item in candidates if RAREST_ITEM <= item.holds(keys).mean() <= 1 - RAREST_ITEM]
    return items


def class_items(
    records: Records, pools: NDArray[np.intp], weights: NDArray[np.float64], columns: Sequence[Column]
) -> list[Condition]:
    """Categories, and both sides of each cut: a decision tree's cuts first, then the paper's most telling."""
    tree_cuts = _tree_cuts(records, pools, weights, columns)
    sizes = np.bincount(pools)
    merits: dict[Condition, float] = {}
    for at, (column, values) in enumerate(zip(columns, records.T, strict=True)):
        candidates = _value_items(column, values, 2)
        if len(candidates) == 1:
            cuts = sorted({*tree_cuts[at], *_quantile_cuts(values)})
            candidates += [Condition(column=column.name, up_to=cut) for cut in cuts]
            candidates += [Condition(column=column.name, above=cut) for cut in cuts]
        keys = cell_keys(values)
        for item in candidates:
            shares = np.bincount(pools, item.holds(keys)) / sizes
            if shares.max() >= RAREST_ITEM and shares.min() <= 1 - RAREST_ITEM:
                merits[item] = np.ptp(shares) + (item.above in tree_cuts[at] or item.up_to in tree_cuts[at])
    return sorted(merits, key=lambda item: -merits[item])[:MAX_ITEMS]


def _value_items(column: Column, values: NDArray[np.float32], few: int) -> list[Condition]:
    """One for an empty cell and, if the column is text or has `few` values, one for each value."""
    items = [Condition(column=column.name, empty=True)]
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if column.is_text or len(distinct) <= few:
        texts = {float(text_code(text)): text for text in column.categories}
        for value in distinct[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]].tolist():
            items.append(Condition(column=column.name, equals=texts.get(value, _short(value))))
    return items


def _quantile_cuts(values: NDArray[np.float32]) -> list[float]:
    values = values[np.isfinite(values)]
    if not len(values):
        return []
    least, most = values.min(), values.max()
    cuts = {least, *np.quantile(values[values > least], [1 / 3, 2 / 3], method="lower")} - {most}
    if len(cuts) < 3 and np.mean(values == most) > 0.05:
        cuts.add(values[values < most].max())
    return sorted(map(_short, cuts))


def _tree_cuts(
    records: Records, pools: NDArray[np.intp], weights: NDArray[np.float64], columns: Sequence[Column]
) -> list[set[float]]:
    """For each column, where one tree splits it. It sees ranks, so that scale does not matter."""
    from sklearn.tree import DecisionTreeClassifier

    ranks = np.zeros(records.shape, np.float32, order="F")
    distinct = [np.empty(0, np.float32)] * len(columns)
    for at in (at for at, column in enumerate(columns) if not column.is_text):
        distinct[at], ranks[:, at] = np.unique(records[:, at], return_inverse=True)
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=TREE_LEAVES, min_samples_leaf=3, random_state=0
    )
    nodes = tree.fit(ranks, pools, weights).tree_
    cuts: list[set[float]] = [set() for _ in columns]
    for at, rank in zip(nodes.feature, nodes.threshold.astype(int), strict=True):
        if at >= 0 and np.isfinite(around := distinct[at][rank : rank + 2]).all():
            cuts[at].add(_short(_roundest(*around.tolist())))
    return cuts


def _roundest(low: float, high: float) -> float:
    """The number of fewest digits from `low` to just under `high`, and of those the nearest the middle."""
    roundings = (float(np.float32(f"{(low + high) / 2:.{digits}e}")) for digits in range(9))
    if low.is_integer() and high == low + 1:
        return low
    return next((cut for cut in roundings if low <= cut < high), low)


def _short(number: float) -> float:
    return float(spell(number))


class RowSets:
    """For each item, one bit a row. Each pool's rows fill whole words, so one sum counts each pool's."""

    def __init__(
        self, items: Sequence[Condition], records: Records, pools: NDArray[np.intp], columns: Sequence[Column]
    ) -> None:
        self.sizes = np.bincount(pools)
        words = -(-self.sizes // 64)
        self.starts = np.cumsum(words) - words
        order = np.argsort(pools, kind="stable")
        padding = self.starts * 64 - (np.cumsum(self.sizes) - self.sizes)
        places = np.arange(len(pools)) + padding[pools[order]]
        self.bits = np.empty((len(items), words.sum()), np.uint64)
        flags = np.zeros(words.sum() * 64, bool)
        for column, values in zip(columns, records.T, strict=True):
            keys = cell_keys(values[order])
            for at in (at for at, item in enumerate(items) if item.column == column.name):
                flags[places] = items[at].holds(keys)
                self.bits[at] = np.packbits(flags).view(np.uint64)

    def count(self, bits: NDArray[np.uint64]) -> NDArray[np.int32]:
        """Sets by pools: how many of the pool's rows are in the set."""
        return np.add.reduceat(np.bitwise_count(bits), self.starts, axis=-1, dtype=np.int32)
