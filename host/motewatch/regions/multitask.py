"""Multitask learning by alternating structure optimisation (Ando and Zhang, 2005)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewatch.regions import hinge
from motewatch.regions.hinge import Floats, Scaler

_MOST_PASSES = 20
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Samples:
    features: Floats
    labels: NDArray[np.intp]  # from 0
    similarity: float = 1.0


@dataclass(frozen=True)
class Penalties:
    structure: float = 1.0  # λ, on the part of a model outside the shared subspace
    ridge: float = 0.001  # ε
    prior_samples: float = 50  # a region is pulled to the regions' mean model as if by this many samples
    balanced: bool = False  # give each side of a task half the weight; scores are then not risks


@dataclass(frozen=True)
class LinearModel:
    """One row for two classes, and one for each class if there are more."""

    coefficients: Floats
    intercepts: Floats

    def scores(self, features: Floats) -> Floats:
        return features @ self.coefficients.T + self.intercepts

    def chances(self, features: Floats) -> Floats:
        """Samples by classes. The squared hinge is least where a score is 2p − 1."""
        chances = np.clip((self.scores(features) + 1) / 2, 1e-9, 1)
        if chances.shape[1] == 1:
            return np.column_stack([1 - chances, chances])
        return chances / chances.sum(axis=1, keepdims=True)


def fit_multitask(regions: Sequence[Samples], classes: int, penalties: Penalties) -> LinearModel:
    """The model of the first region, learnt together with the others'. One region gives a plain SVM."""
    scaler = Scaler.fit(np.vstack([region.features for region in regions]))
    levels = [1] if classes == 2 else list(range(classes))
    signed, costs = _tasks(regions, levels, scaler, penalties.balanced)
    ridge = hinge.ridge(signed.shape[2], penalties.ridge)
    weights = hinge.solve(signed, costs, ridge)
    if len(regions) > 1:
        weights = _alternate(signed, costs, weights, regions, penalties)
    return LinearModel(*scaler.unscaled(weights[: len(levels)]))


def _tasks(
    regions: Sequence[Samples], levels: list[int], scaler: Scaler, balanced: bool
) -> tuple[Floats, Floats]:
    """One task for each region and level, padded to one length."""
    longest = max(len(region.labels) for region in regions)
    signed = np.zeros((len(regions), len(levels), longest, len(scaler.mean) + 1))
    costs = np.zeros(signed.shape[:3])
    for index, region in enumerate(regions):
        count, is_level = len(region.labels), region.labels == np.array(levels)[:, None]
        signed[index, :, :count] = np.where(is_level, 1, -1)[..., None] * scaler(region.features)
        positives = is_level.sum(axis=1, keepdims=True)
        costs[index, :, :count] = 1 / (
            2 * np.where(is_level, positives, count - positives) if balanced else max(count, 1)
        )
    return signed.reshape(-1, *signed.shape[2:]), costs.reshape(-1, longest)


def _alternate(
    signed: Floats, costs: Floats, weights: Floats, regions: Sequence[Samples], penalties: Penalties
) -> Floats:
    """Fit the shared subspace and mean model to the tasks, then the tasks to them, until neither moves."""
    size, levels = signed.shape[2], len(signed) // len(regions)
    similarity = np.repeat([region.similarity for region in regions], levels)
    counts = np.repeat([len(region.labels) for region in regions], levels)
    stiffness = penalties.prior_samples / np.maximum(counts, 1)
    fixed_penalty = hinge.ridge(size, penalties.ridge) + stiffness[:, None, None] * np.eye(size)
    # A region's say in what is shared grows with its samples, or a few labels could turn the subspace.
    say = similarity * counts / counts.max() + 1e-12
    previous = np.inf
    for _ in range(_MOST_PASSES):
        shared = np.linalg.svd(weights[:, :-1] * np.sqrt(say)[:, None], full_matrices=False)[2]
        shared = shared[: max(min(levels, size - 2), 1)]
        outside = np.zeros((size, size))
        outside[:-1, :-1] = np.eye(size - 1) - shared.T @ shared
        mean = np.average(weights.reshape(-1, levels, size), axis=0, weights=say[::levels])
        centres = np.tile(mean, (len(regions), 1))
        penalty = fixed_penalty + penalties.structure * outside
        weights = hinge.solve(signed, costs, penalty, weights, pull=stiffness[:, None] * centres)
        strays = penalties.structure * ((weights @ outside) * weights).sum(axis=1)
        objective = say @ (hinge.loss(signed, costs, weights) + strays)
        if previous - objective < _TOLERANCE * objective:
            break
        previous = objective
    return weights
