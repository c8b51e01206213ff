"""Which rules are important, and which of those are different enough to keep."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.rules.items import RowSets
from motewatch.rules.settings import Settings

NO_ITEM = -1  # pads a row of item numbers


class Figures(NamedTuple):
    """One entry for each rule. `pool` is the class that most of its rows have."""

    pool: NDArray[np.intp]
    support: NDArray[np.float64]
    class_support: NDArray[np.float64]
    confidence: NDArray[np.float64]
    chi2: NDArray[np.float64]

    @classmethod
    def of(cls, counts: NDArray, sizes: NDArray[np.intp]) -> "Figures":
        """`counts` is rules by pools: how many of the pool's `sizes` rows meet the rule."""
        rows = sizes.sum()
        pool = counts.argmax(axis=1)
        x, y, z = counts.sum(axis=1) / rows, sizes[pool] / rows, counts.max(axis=1) / rows
        chi2 = rows * (z - x * y) ** 2 / np.maximum(x * y * (1 - x) * (1 - y), 1e-30)
        return cls(pool, z, z / y, z / np.maximum(x, 1e-30), np.where(z > x * y, chi2, 0))

    def are_important(self, settings: Settings) -> NDArray[np.bool_]:
        support = self.class_support if settings.relative_support else self.support
        return (
            (support >= settings.support)
            & (self.confidence >= settings.confidence)
            & (self.chi2 >= settings.chi2)
        )


class Pools:
    """The rules kept so far, as rows of item numbers."""

    def __init__(
        self, rows: RowSets, sample: RowSets, item_columns: NDArray[np.intp], settings: Settings
    ) -> None:
        self.rules: list[NDArray[np.intp]] = []
        self.labels: list[int] = []
        self._rows, self._sample, self._item_columns, self._settings = rows, sample, item_columns, settings
        self._sizes = np.zeros(len(rows.sizes), np.int64)
        self._room = max(settings.max_rules // len(rows.sizes), 1) if settings.max_rules else np.inf
        self._items = np.zeros((0, len(item_columns) + 1), np.float32)  # rules by items, one-hot
        self._columns = np.zeros((0, item_columns.max() + 2), np.float32)

    @property
    def are_full(self) -> bool:
        return bool((self._sizes >= self._room).all())

    def figures(self, rules: NDArray[np.intp]) -> Figures:
        """Counted on all training rows, where evolution may have seen only a sample."""
        bits = self._rows.bits
        counts = [self._rows.count(np.bitwise_and.reduce(bits[rule[rule != NO_ITEM]])) for rule in rules]
        return Figures.of(np.array(counts), self._rows.sizes)

    def offer(self, rules: NDArray[np.intp], labels: NDArray[np.intp]) -> None:
        """Admit, in order, each rule whose mean distance to every pool is large enough."""
        if not self._settings.distance:
            self.rules.extend(rules)
            self.labels.extend(labels.tolist())
            return
        has_room = self._sizes[labels] < self._room
        rules, labels = rules[has_room], labels[has_room]
        items, columns = self._one_hot(rules)
        members = np.eye(len(self._sizes), dtype=np.float32)[self.labels]
        likeness = _likeness(items, columns, self._items, self._columns) @ members
        is_waiting = np.ones(len(rules), bool)
        if self._settings.least_gain:
            is_waiting = self._are_far(likeness)
            is_waiting[is_waiting] = self._are_lean(rules[is_waiting], labels[is_waiting])
        while (is_fit := is_waiting & self._are_far(likeness) & (self._sizes[labels] < self._room)).any():
            at = is_fit.argmax()
            is_waiting[: at + 1] = False
            figures = self.figures(rules[[at]])
            if figures.are_important(self._settings)[0] and figures.pool[0] == labels[at]:
                self.rules.append(rules[at])
                self.labels.append(int(labels[at]))
                self._sizes[labels[at]] += 1
                self._items = np.vstack([self._items, items[at]])
                self._columns = np.vstack([self._columns, columns[at]])
                likeness[:, labels[at]] += _likeness(items, columns, items[[at]], columns[[at]])[:, 0]

    def _are_far(self, likeness: NDArray[np.float32]) -> NDArray[np.bool_]:
        """`likeness` is rules by pools, summed over each pool's members."""
        return np.all(likeness <= (1 - self._settings.distance) * self._sizes + 1e-6, axis=1)

    def _are_lean(self, rules: NDArray[np.intp], labels: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether every condition pays its way. Evolution pads rules with ones that nearly always hold."""
        bits = self._sample.bits[rules.T]
        bits[rules.T == NO_ITEM] = ~np.uint64(0)
        errors = self._errors(np.bitwise_and.reduce(bits), labels)
        is_lean = np.ones(len(rules), bool)
        for place, items in enumerate(rules.T):
            asked = np.flatnonzero(is_lean & (items != NO_ITEM) & ((rules != NO_ITEM).sum(axis=1) > 1))
            others = np.bitwise_and.reduce(np.delete(bits[:, asked], place, axis=0))
            is_lean[asked] = self._errors(others, labels[asked]) > errors[asked] * (
                1 + self._settings.least_gain
            )
        return is_lean

    def _errors(self, bits: NDArray[np.uint64], labels: NDArray[np.intp]) -> NDArray[np.float64]:
        """One less the confidence, in the sample. The extra row keeps it above 0."""
        counts = self._sample.count(bits) * (self._rows.sizes / self._sample.sizes)
        return 1 - counts[np.arange(len(labels)), labels] / (counts.sum(axis=1) + 1)

    def _one_hot(self, rules: NDArray[np.intp]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each has one place more than needed, where NO_ITEM lands and is wiped."""
        items = np.zeros((len(rules), self._items.shape[1]), np.float32)
        columns = np.zeros((len(rules), self._columns.shape[1]), np.float32)
        np.put_along_axis(items, rules, 1, axis=1)
        np.put_along_axis(columns, np.append(self._item_columns, NO_ITEM)[rules], 1, axis=1)
        items[:, NO_ITEM] = columns[:, NO_ITEM] = 0
        return items, columns


def _likeness(items: NDArray, columns: NDArray, other_items: NDArray, other_columns: NDArray) -> NDArray:
    """One less the distance: the items that two rules share, over the columns that either has."""
    either = columns.sum(axis=1)[:, None] + other_columns.sum(axis=1) - columns @ other_columns.T
    return items @ other_items.T / either
