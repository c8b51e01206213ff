"""Which rows each step of training sees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mote import aos
from motewatch.training.networks.recipes import Recipe

FULL_ROWS = 250_000  # the size of table for which a recipe's `steps` are given
MIN_STEPS = 600
ROUNDS = 30  # how often the rows are judged anew
EASY_SHARE = 0.25  # of a batch is drawn without regard to difficulty


class Rows(NamedTuple):
    inputs: NDArray[np.int8]
    targets: NDArray[np.intp]
    weights: NDArray[np.float64]


class Batch(NamedTuple):
    done: float  # the share of training that lies before it
    rows: NDArray[np.intp]
    weights: NDArray[np.float32]


def merge_repeats(rows: Rows) -> Rows:
    """Rows that the network cannot tell apart become one, with their weights summed."""
    cells = np.ascontiguousarray(np.column_stack([rows.inputs, rows.targets.astype(np.int8)]))
    _, first, places = np.unique(cells.view(f"V{cells.shape[1]}").ravel(), True, True)
    return Rows(rows.inputs[first], rows.targets[first], np.bincount(places, rows.weights).astype(float))


@dataclass
class Sampler:
    rows: Rows
    recipe: Recipe
    effort: float
    random: np.random.Generator
    # Gives the network's present probabilities, classes by rows. Without it, all rows are alike.
    judge: Callable[[NDArray[np.int8]], NDArray[np.float32]] | None = None
    aos_limits: NDArray[np.float64] | None = None
    rehearsal: float = 0
    rounds: int = 0
    times_selected: NDArray[np.intp] = field(init=False)  # by AOS, for each row

    def use_aos(self, class_sizes: NDArray[np.intp], epsilon: float, rehearsal: float = 0) -> None:
        self.rehearsal = rehearsal
        self.aos_limits = np.array(aos.thresholds(class_sizes.tolist(), epsilon))
        self.times_selected = np.zeros(len(self.rows.targets), np.intp)

    def selected_share(self, rows: int) -> float:
        """The share of the first `rows` rows that AOS selected in a mean round."""
        return round(float(self.times_selected[:rows].mean()) / self.rounds, 4)

    def __iter__(self) -> Iterator[Batch]:
        return self._by_epochs(self.recipe.epochs) if self.recipe.epochs else self._by_difficulty()

    def _by_epochs(self, epochs: int) -> Iterator[Batch]:
        epochs = max(round(epochs * self.effort), 1)
        weights = (self.rows.weights / self.rows.weights.mean() / self.recipe.batch).astype(np.float32)
        for epoch in range(epochs):
            selected = np.arange(len(weights)) if self.aos_limits is None else self._select()[0]
            order = self.random.permutation(selected)
            for start in range(0, len(order), self.recipe.batch):
                batch = order[start : start + self.recipe.batch]
                yield Batch((epoch + start / len(order)) / epochs, batch, weights[batch])

    def _by_difficulty(self) -> Iterator[Batch]:
        """Draw hard rows more often, and weight them down as much, so that the gradient stays true."""
        full_steps = self.recipe.steps * min(len(self.rows.targets) / FULL_ROWS, 2) ** 0.75
        steps = max(round(max(full_steps, MIN_STEPS) * self.effort / ROUNDS), 1)
        for round_number in range(ROUNDS):
            selected, errors = self._select()
            if not len(selected):
                continue
            weights = self.rows.weights[selected] / self.rows.weights[selected].sum()
            hard = weights * (errors + 1e-6)
            chances = EASY_SHARE * weights + (1 - EASY_SHARE) * hard / hard.sum()
            drawn = np.repeat(
                np.arange(len(selected)), self.random.multinomial(steps * self.recipe.batch, chances)
            )
            corrected = (weights / chances / self.recipe.batch).astype(np.float32)
            for step, batch in enumerate(self.random.permutation(drawn).reshape(steps, -1)):
                yield Batch((round_number + step / steps) / ROUNDS, selected[batch], corrected[batch])

    def _select(self) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """The rows to train on in this round, and the probability that each gives to wrong classes."""
        targets = self.rows.targets
        every_row = np.arange(len(targets))
        if self.judge is None:
            return every_row, np.ones(len(targets), np.float32)
        probabilities = self.judge(self.rows.inputs)
        own = probabilities[targets, every_row]
        if self.aos_limits is None:
            return every_row, 1 - own
        probabilities[targets, every_row] = 0
        selected = np.flatnonzero(own - probabilities.max(0) < self.aos_limits[targets])
        if self.rehearsal:
            # In a long round with none of them, the network can forget the rows that it was sure of.
            selected = np.union1d(selected, np.flatnonzero(self.random.random(len(targets)) < self.rehearsal))
        self.rounds += 1
        self.times_selected[selected] += 1
        return selected, 1 - own[selected]
