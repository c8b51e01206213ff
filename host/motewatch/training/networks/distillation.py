"""Distillation from a forest, for small tables.

Given few rows, a network draws its boundaries anywhere in the gaps between them, and a forest draws
them sensibly. So we fill the gaps with invented rows, and let a forest label those.
"""

import numpy as np

from motequant.encoding import COLD, HOT
from motewatch.training.networks.sampling import Rows

SMALL_TABLE = 30_000  # distinct rows; beyond it distillation gains nothing
MAX_INVENTED = 20_000
INVENTED_WEIGHT = 0.3  # all together, against the real rows
MAX_MIXING = 0.6  # the share of an invented row's inputs that may come from a second row
JITTER = 6  # levels


def with_distilled_rows(rows: Rows, random: np.random.Generator) -> Rows:
    """`rows`, followed by invented ones if they are few."""
    if len(rows.targets) > SMALL_TABLE:
        return rows
    from sklearn.ensemble import RandomForestClassifier

    count = min(40 * len(rows.targets), MAX_INVENTED)
    # Rare classes have the widest gaps.
    chances = np.bincount(rows.targets)[rows.targets] ** -0.5
    first, second = rows.inputs[random.choice(len(chances), (2, count), p=chances / chances.sum())]
    mixed = np.where(random.random(first.shape) < random.uniform(0, MAX_MIXING, (count, 1)), second, first)
    # The ends stand for categories and idle counters, which do not waver.
    jitter = random.normal(0, JITTER, mixed.shape) * ((mixed > COLD) & (mixed < HOT))
    invented = np.clip(np.rint(mixed + jitter), COLD, HOT).astype(np.int8)
    forest = RandomForestClassifier(60, random_state=int(random.integers(1 << 31)))
    forest.fit(rows.inputs, rows.targets, rows.weights)
    weights = np.full(count, INVENTED_WEIGHT * rows.weights.sum() / count)
    return Rows(
        np.vstack([rows.inputs, invented]),
        np.append(rows.targets, forest.predict(invented)),
        np.append(rows.weights, weights),
    )
