"""Genetic network programming: a population of graphs, whose paths are candidate rules.

The whole population is held in three arrays and walked at once, so a generation is a few dozen
NumPy calls whatever its size.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.models.rules.conditions import MAX_CONDITIONS
from motewatch.rules.items import RowSets
from motewatch.rules.pools import NO_ITEM, Figures
from motewatch.rules.settings import Settings

INDIVIDUALS, JUDGMENT_NODES, PROCESSING_NODES = 120, 100, 10
PARENTS = INDIVIDUALS // 3
CROSSOVER_RATE, MUTATION_RATE = 1 / 5, 1 / 3
LENGTH_BONUS, NOVELTY_BONUS = 10, 150
RECENT_GENERATIONS = 5


class Found(NamedTuple):
    """One entry for each important rule that a generation holds."""

    rules: NDArray[np.intp]  # item numbers, padded with NO_ITEM
    labels: NDArray[np.intp]
    chi2: NDArray[np.float64]
    owners: NDArray[np.intp]

    def take(self, which: NDArray) -> "Found":
        return Found(self.rules[which], self.labels[which], self.chi2[which], self.owners[which])


class Evolution:
    def __init__(
        self,
        sample: RowSets,
        sizes: NDArray[np.intp],
        item_columns: NDArray[np.intp],
        settings: Settings,
        random: np.random.Generator,
    ) -> None:
        """`sizes` are the pools' numbers of training rows, for which the rows of `sample` stand."""
        self.sample, self.sizes, self.item_columns = sample, sizes, item_columns
        self.settings, self.random = settings, random
        self.items = random.integers(len(item_columns), size=(INDIVIDUALS, JUDGMENT_NODES))
        self.links = random.integers(JUDGMENT_NODES, size=(INDIVIDUALS, JUDGMENT_NODES))
        # A rule is known by the sum of its items' tags, whatever their order. NO_ITEM's is 0.
        self.tags = np.append(random.integers(1 << 53, size=len(item_columns)), 0)
        self.seen: set[int] = set()
        self.recent_items: deque[NDArray[np.intp]] = deque(maxlen=RECENT_GENERATIONS)

    def step(self) -> Found:
        """Run one generation, and return its important rules that were never seen before."""
        found = Found(*map(np.concatenate, zip(*self._walk(), strict=True)))
        names = self.tags[found.rules].sum(axis=1)
        distinct = np.unique(names * INDIVIDUALS + found.owners, return_index=True)[1]
        found, names = found.take(distinct), names[distinct]
        is_new = np.array([name not in self.seen for name in names.tolist()], bool)
        self.seen.update(names[is_new].tolist())
        new = found.take(is_new).take(np.unique(names[is_new], return_index=True)[1])
        self.recent_items.append(new.rules[new.rules != NO_ITEM])
        lengths = (found.rules != NO_ITEM).sum(axis=1)
        worth = found.chi2 + LENGTH_BONUS * (lengths - 1) + NOVELTY_BONUS * is_new
        self._breed(np.bincount(found.owners, worth, INDIVIDUALS))
        return new

    def _walk(self) -> Iterator[Found]:
        """Follow the links from every processing node, and yield each step's important rules."""
        owners = np.arange(INDIVIDUALS).repeat(PROCESSING_NODES)
        nodes = self.random.integers(JUDGMENT_NODES, size=len(owners))
        rules = np.full((len(owners), MAX_CONDITIONS), NO_ITEM)
        columns = np.append(self.item_columns, NO_ITEM)
        rows = np.full((len(owners), self.sample.bits.shape[1]), ~np.uint64(0))
        scale = self.sizes / self.sample.sizes
        least = self.settings.support * (self.sizes if self.settings.relative_support else self.sizes.sum())
        for step in range(MAX_CONDITIONS):
            items = self.items[owners, nodes]
            is_longer = (columns[rules] != columns[items, None]).all(axis=1)
            rules[is_longer, step] = items[is_longer]
            np.bitwise_and(rows, self.sample.bits[items], out=rows, where=is_longer[:, None])
            counts = self.sample.count(rows) * scale
            figures = Figures.of(counts, self.sizes)
            chi2 = figures.chi2 * self.sample.sizes.sum() / self.sizes.sum()
            yield Found(rules, figures.pool, chi2, owners).take(
                is_longer & figures.are_important(self.settings)
            )
            goes_on = (counts >= least).any(axis=1)
            nodes = self.links[owners, nodes][goes_on]
            owners, rules, rows = owners[goes_on], rules[goes_on], rows[goes_on]

    def _breed(self, fitness: NDArray) -> None:
        """The best third, three times: crossed in pairs, with new links, and with new items."""
        best = self.random.permutation(np.argsort(-fitness, kind="stable")[:PARENTS])
        items, links = self.items[best], self.links[best]
        shape = items.shape
        swaps = np.tile(self.random.random((PARENTS // 2, JUDGMENT_NODES)) < CROSSOVER_RATE, (2, 1))
        partners = np.roll(np.arange(PARENTS), PARENTS // 2)
        uses = 1 + np.bincount(np.concatenate(self.recent_items), minlength=len(self.item_columns))
        new_items = self.random.choice(len(uses), shape, p=uses / uses.sum())
        new_links = self.random.integers(JUDGMENT_NODES, size=shape)
        relinks, redraws = self.random.random((2, *shape)) < MUTATION_RATE
        self.items = np.vstack(
            [np.where(swaps, items[partners], items), items, np.where(redraws, new_items, items)]
        )
        self.links = np.vstack(
            [np.where(swaps, links[partners], links), np.where(relinks, new_links, links), links]
        )
