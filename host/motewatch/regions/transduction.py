"""PNSIUD: a transductive SVM (Joachims, 1999) that labels one region's samples from other regions' labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewatch.regions import hinge
from motewatch.regions.hinge import Floats

Flags = NDArray[np.bool_]

RIDGE = 6.0  # ε is this over the number of labels, so that a few of them cannot be fitted exactly
UNLABELLED_COST = 1.0  # C*
_MOST_SWAP_PASSES = 50
_FOLDS = 5
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Transduction:
    plain: Floats  # the weights of the SVM that saw only the labelled samples
    weights: Floats  # positive exactly on the samples guessed positive
    share: float


def transduce(
    labelled: Floats,
    is_positive: Flags,
    unlabelled: Floats,
    share: float | None = None,
    ridge: float = RIDGE,
    unlabelled_cost: float = UNLABELLED_COST,
) -> Transduction:
    """The features are a `Scaler`'s. `share` is that of positives among the unlabelled; None estimates it."""
    signed = _signed(labelled, is_positive)
    penalty = hinge.ridge(labelled.shape[1], ridge / len(labelled))
    costs = np.full(len(signed), 1 / len(signed))
    plain = weights = hinge.solve(signed[None], costs[None], penalty)[0]
    if not len(unlabelled):
        return Transduction(plain, plain, 0.0)
    if share is None:
        share = estimate_share(
            _held_out_flags(labelled, is_positive, penalty), is_positive, unlabelled @ plain > 0
        )
    positives = round(share * len(unlabelled))
    guesses = _highest(unlabelled @ weights, positives)
    for working_cost in np.minimum(unlabelled_cost / 1000 * 2.0 ** np.arange(11), unlabelled_cost):
        all_costs = np.concatenate([costs, np.full(len(unlabelled), working_cost / len(unlabelled))])
        for _ in range(_MOST_SWAP_PASSES):
            all_signed = np.vstack([signed, _signed(unlabelled, guesses)])
            weights = hinge.solve(all_signed[None], all_costs[None], penalty, weights[None])[0]
            # Swapping every pair that is out of order leaves just the highest scores positive.
            before, guesses = guesses, _highest(unlabelled @ weights, positives)
            if (before == guesses).all():
                break
    weights[-1] -= _threshold(unlabelled @ weights, guesses)
    return Transduction(plain, weights, share)


def estimate_share(flagged: Flags, is_positive: Flags, target_flagged: Flags) -> float:
    """Count the target's flags, and correct for the errors made on labelled samples.

    It is zero unless there are clearly more flags than false alarms alone would give.
    """
    from scipy.stats import fisher_exact

    false_flags = flagged[~is_positive]
    hit_rate, false_rate, rate = flagged[is_positive].mean(), false_flags.mean(), target_flagged.mean()
    counts = [[flags.sum(), (~flags).sum()] for flags in (target_flagged, false_flags)]
    if hit_rate <= false_rate or fisher_exact(counts, alternative="greater").pvalue > _SIGNIFICANCE:
        return 0.0
    return float(np.clip((rate - false_rate) / (hit_rate - false_rate), 0, 1))


def _held_out_flags(features: Floats, is_positive: Flags, penalty: Floats) -> Flags:
    """What an SVM that has not seen a sample says of it. Each class is dealt evenly to the folds."""
    fold = np.argsort(np.argsort(is_positive, kind="stable")) % _FOLDS
    trains = fold != np.arange(_FOLDS)[:, None]
    signed = np.broadcast_to(_signed(features, is_positive), (_FOLDS, *features.shape))
    weights = hinge.solve(signed, trains / trains.sum(axis=1, keepdims=True), penalty)
    return (features * weights[fold]).sum(axis=1) > 0


def _signed(features: Floats, is_positive: Flags) -> Floats:
    return features * np.where(is_positive, 1, -1)[:, None]


def _highest(scores: Floats, count: int) -> Flags:
    chosen = np.zeros(len(scores), dtype=bool)
    chosen[np.argsort(-scores, kind="stable")[:count]] = True
    return chosen


def _threshold(scores: Floats, guesses: Flags) -> float:
    """The score nearest zero that parts the guesses. Samples that tie across it are all negative."""
    highest_negative, lowest_positive = (
        scores[~guesses].max(initial=-np.inf),
        scores[guesses].min(initial=np.inf),
    )
    return max(min(0, lowest_positive - 1e-9), highest_negative + 1e-9)
