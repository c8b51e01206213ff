"""The one solver behind both methods: linear models under the squared hinge loss, many at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MOST_STEPS = 50
_MOST_HALVINGS = 20


@dataclass(frozen=True)
class Scaler:
    """Standardises features and appends a 1, so that a model's last weight is its intercept."""

    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, features: Floats) -> Self:
        spread = features.std(axis=0)
        return cls(features.mean(axis=0), np.where(spread > 1e-9, spread, 1))

    def __call__(self, features: Floats) -> Floats:
        return np.column_stack([(features - self.mean) / self.scale, np.ones(len(features))])

    def unscaled(self, weights: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts that do the same to raw features."""
        coefficients = weights[..., :-1] / self.scale
        return coefficients, weights[..., -1] - coefficients @ self.mean


def ridge(size: int, strength: float) -> Floats:
    """The penalty `strength`·‖w‖², which all but spares the intercept."""
    return np.diag([*[strength] * (size - 1), 1e-9])


def loss(signed: Floats, costs: Floats, weights: Floats) -> Floats:
    """Σ cost · max(0, 1 − y·f(x))² for each task."""
    return (costs * np.square(_slack(signed, weights))).sum(axis=1)


def solve(
    signed: Floats, costs: Floats, penalty: Floats, start: Floats | None = None, pull: Floats | None = None
) -> Floats:
    """For each task, the w that minimises `loss` + wᵀ·penalty·w − 2·pull·w, by Newton's method.

    `signed` is tasks by samples by features, each sample multiplied by its label of ±1. `costs` is
    tasks by samples, and zero for padding.
    """
    weights = np.zeros(signed.shape[::2]) if start is None else start
    linear = np.zeros_like(weights) if pull is None else pull

    def objective(trial: Floats) -> Floats:
        return loss(signed, costs, trial) + (trial * ((penalty @ trial[..., None])[..., 0] - 2 * linear)).sum(
            axis=1
        )

    for _ in range(_MOST_STEPS):
        # The loss is quadratic for as long as the same samples lie inside the margin.
        inside = _slack(signed, weights) > 0
        weighted = signed.swapaxes(1, 2) * (costs * inside)[:, None]
        best = np.linalg.solve(weighted @ signed + penalty, (weighted.sum(axis=2) + linear)[..., None])[
            ..., 0
        ]
        if (((_slack(signed, best) > 0) == inside) | (costs == 0)).all():
            return best
        before = objective(weights)
        for _ in range(_MOST_HALVINGS):
            after = objective(best)
            if not (worse := after > before + 1e-12).any():
                break
            best[worse] = (best[worse] + weights[worse]) / 2
        weights = best
        if (before - after < 1e-12).all():
            break
    return weights


def _slack(signed: Floats, weights: Floats) -> Floats:
    return np.maximum(1 - (signed @ weights[..., None])[..., 0], 0)
