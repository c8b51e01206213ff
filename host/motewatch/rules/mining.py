"""From examples to rules: make the items, evolve, and keep what the pools admit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.models.rules.conditions import INTRUSION, Condition, Rule
from motewatch.rules.evolution import Evolution
from motewatch.rules.items import RowSets, class_items, paper_items
from motewatch.rules.pools import NO_ITEM, Pools
from motewatch.rules.settings import Settings
from motewatch.training.options import Examples

EVOLUTION_ROWS = 16_000  # a generation's time grows with these; a rule is admitted on all rows
FITTING_ROWS = 200_000


class Miner:
    def __init__(self, examples: Examples, settings: Settings, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.settings, self.sample = settings, sample_of(examples, FITTING_ROWS, random)
        self.labels, pool_of = _pools_of_classes(examples, settings)
        records, pools, columns = self.sample.records, pool_of[self.sample.targets], examples.columns
        if settings.cut_by_class:
            self.items = class_items(records, pools, self.sample.weights, columns)
        else:
            self.items = paper_items(records, columns)
        if not self.items:
            raise UserError("No rule can be made, because no column varies from row to row.")
        # A rule has one item a column. A column's lower bounds count as another, so that ranges can form.
        slots = [repr((item.column, settings.cut_by_class and item.above is not None)) for item in self.items]
        item_columns = np.unique(slots, return_inverse=True)[1]
        rows = RowSets(self.items, examples.records, pool_of[examples.targets], columns)
        few = sample_of(examples, EVOLUTION_ROWS, random)
        few_rows = RowSets(self.items, few.records, pool_of[few.targets], columns)
        self.pools = Pools(rows, few_rows, item_columns, settings)
        self._evolution = Evolution(few_rows, rows.sizes, item_columns, settings, random)

    def evolve(self) -> Iterator[int]:
        """Run until the generations or the room run out, and yield the number of rules after each."""
        for _ in range(self.settings.generations):
            found = self._evolution.step()
            self.pools.offer(found.rules, found.labels)
            yield len(self.pools.rules)
            if self.pools.are_full:
                return

    def _conditions(self, rule: NDArray[np.intp]) -> tuple[Condition, ...]:
        """In the table's order, and a lower bound before its upper one."""
        names = [column.name for column in self.sample.columns]
        conditions = (self.items[item] for item in rule if item != NO_ITEM)
        return tuple(sorted(conditions, key=lambda each: (names.index(each.column), each.above is None)))

    def rules(self) -> tuple[Rule, ...]:
        """By class, and the strongest first."""
        # Equal votes need two pools to compare, and weighted ones do not.
        if len(set(self.pools.labels)) < (1 if self.settings.weigh_rules else 2):
            lacking = [label for at, label in enumerate(self.labels) if at not in self.pools.labels]
            raise UserError(
                f"No rule for {' or '.join(map(repr, lacking[:5]))} covers enough rows with a confidence of "
                f"{self.settings.confidence:.0%}. Add rows or telling columns, or train a network."
            )
        figures = self.pools.figures(np.array(self.pools.rules))
        return tuple(
            Rule(
                conditions=self._conditions(self.pools.rules[at]),
                label=self.labels[figures.pool[at]],
                support=round(float(figures.support[at]), 7),
                class_support=round(float(figures.class_support[at]), 5),
                confidence=round(float(figures.confidence[at]), 5),
                chi2=round(float(figures.chi2[at]), 2),
            )
            for at in np.lexsort((-figures.chi2, figures.pool))
        )


def _pools_of_classes(examples: Examples, settings: Settings) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    """The pools' names, and each class's pool."""
    places = np.arange(len(examples.classes))
    if settings.pool_for_each_class or examples.normal_class is None or len(places) == 2:
        return examples.classes, places
    return (examples.classes[examples.normal_class], INTRUSION), (places != examples.normal_class).astype(
        np.intp
    )


def sample_of(examples: Examples, most: int, random: np.random.Generator) -> Examples:
    """Up to `most` rows. Only the large classes are thinned, and their rows weigh more to make up for it."""
    sizes = np.bincount(examples.targets)
    if sizes.sum() <= most:
        return examples
    caps = np.arange(1, most + 1)
    cap = caps[np.minimum(sizes, caps[:, None]).sum(axis=1) <= most][-1]
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(examples.targets == at))[:cap] for at in range(len(sizes))]
    )
    weights = examples.weights[rows] * np.maximum(sizes / cap, 1)[examples.targets[rows]]
    return replace(examples, records=examples.records[rows], targets=examples.targets[rows], weights=weights)
