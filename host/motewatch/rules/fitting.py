"""Fitting the classifier that sits on the rules: their weights, each class's Gaussians, and its limit."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from motewatch.models.rules import classifier as integer
from motewatch.models.rules.classifier import Projection, class_costs, shares_of
from motewatch.models.rules.conditions import Rule, matches
from motewatch.models.rules.schema import MAX_COST, Classifier, Gaussian
from motewatch.rules.settings import Settings
from motewatch.training.options import Examples

AXES = 5
CLUSTERS_A_CLASS = 8
ALL_CLUSTERS = 40  # with many classes each gets fewer, to fit a small board
ROWS_A_CLUSTER = 20
LEAST_VARIANCE = 2  # rounding moves points about this much, and it keeps the whitening within 16 bits
LEAST_REACH = 2  # nats: a class of identical rows still accepts those that are very near
ERROR_SLACK = 0.005
UNKNOWN_RATE = 0.01
STRAYS_AN_ATTACK = 0.03


def fit_classifier(
    rules: Sequence[Rule], examples: Examples, settings: Settings, seed: int, votes: NDArray | None = None
) -> Classifier:
    """`votes`, rules by axes, gives the rules' weights where they should not be fitted."""
    examples = _merge_alike(rules, examples)
    # scikit-learn takes merged rows for too few, and warns.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        weights = _to_integers(_votes(rules, examples, settings) if votes is None else votes, rules, examples)
        points = Projection(rules, weights, examples.columns).points(examples.records)
        choices = [_fit_gaussians(points, examples, ridge, seed) for ridge in settings.ridges]
    # Wide Gaussians carry over better to new rows, but blur classes that lie close together.
    verdicts = [class_costs(points, each).argmin(axis=0) for each in choices]
    errors = [np.average(each != examples.targets, weights=examples.weights) for each in verdicts]
    gaussians = next(
        each for each, error in zip(choices, errors, strict=True) if error <= min(errors) + ERROR_SLACK
    )
    costs = class_costs(points, gaussians)
    return Classifier(
        weights=tuple(map(tuple, weights.tolist())),
        gaussians=gaussians,
        limits=tuple(_limit(costs[at], examples, at, settings.unknown_rate) for at in range(len(costs))),
        sharpness=min(
            (4, 8, 16, 24, 32, 48, 64, 96, 128, 185), key=lambda each: _loss(costs, each, examples)
        ),
    )


def _merge_alike(rules: Sequence[Rule], examples: Examples) -> Examples:
    """Rows of one class that meet the same conditions become one row, which spares most of the work."""
    tags = np.random.default_rng(0).integers(1 << 50, size=(len(rules), 1))
    names = examples.targets.astype(np.int64)
    for lookup in Projection(rules, tags, examples.columns).lookups:
        names = names * 1_000_003 + lookup.bins(examples.records)
    _, first, groups = np.unique(names, return_index=True, return_inverse=True)
    weights = np.bincount(groups, examples.weights).astype(np.float64)
    return replace(
        examples, records=examples.records[first], targets=examples.targets[first], weights=weights
    )


def _votes(rules: Sequence[Rule], examples: Examples, settings: Settings) -> NDArray[np.float64]:
    """Rules by axes: the directions that best tell the classes apart, then the paper's mean matches."""
    labels = np.array([rule.label for rule in rules])
    normal = labels[0] if examples.normal_class is None else examples.classes[examples.normal_class]
    pools = [pool for pool in (labels == normal, labels != normal) if pool.any()]
    if not settings.weigh_rules:
        return np.array(pools, np.float64).T
    shares = matches(rules, examples.columns, examples.records)
    regression = LogisticRegression(C=30, max_iter=200, tol=1e-5)
    directions = regression.fit(shares, examples.targets, examples.weights).coef_.T
    if directions.shape[1] > 1:
        principal = np.linalg.eigh(np.cov((shares @ directions).T))[1][:, ::-1]
        directions = directions @ principal[:, : len(examples.classes) - 1]
    return np.column_stack([directions, *pools])[:, :AXES]


def _to_integers(
    weights: NDArray[np.float64], rules: Sequence[Rule], examples: Examples
) -> NDArray[np.int64]:
    """Shared among each rule's conditions, and scaled so that each axis nearly fills a board's range."""
    weights = weights / np.array([[len(rule.conditions)] for rule in rules])
    weights = weights * (30_000 / np.maximum(np.abs(weights).max(axis=0), 1e-9))
    while (fullness := Projection(rules, weights.round(), examples.columns).fullness()).max() > 1:
        weights = weights / np.where(fullness > 1, fullness * 1.01, 1)
    return weights.round().astype(np.int64)


def _fit_gaussians(
    points: NDArray[np.int32], examples: Examples, ridge: float, seed: int
) -> tuple[Gaussian, ...]:
    variances = np.diag(_moments(points, examples.weights)[1])
    widening = np.diag(ridge * variances + LEAST_VARIANCE)
    most = min(CLUSTERS_A_CLASS, max(ALL_CLUSTERS // len(examples.classes), 1))
    fitted = []
    for label in range(len(examples.classes)):
        own, weights = points[examples.targets == label], examples.weights[examples.targets == label]
        count = min(most, len(own), max(int(weights.sum()) // ROWS_A_CLUSTER, 1))
        scaled = own / np.sqrt(variances + LEAST_VARIANCE)
        clusters = KMeans(count, n_init=2, random_state=seed).fit_predict(scaled, sample_weight=weights)
        for members in (clusters == cluster for cluster in np.unique(clusters)):
            centre, covariance = _moments(own[members], weights[members])
            whitening = np.linalg.inv(np.linalg.cholesky(covariance + widening))
            offset = -np.log(weights[members].sum()) - np.log(np.diag(whitening)).sum()
            fitted.append((label, centre, whitening[np.tril_indices(len(centre))], offset))
    least = min(offset for *_, offset in fitted)
    scale = integer.DISTANCE_UNIT << integer.WHITENING_BITS
    return tuple(
        Gaussian(
            label=label,
            centre=tuple(map(round, centre)),
            whitening=tuple(map(round, whitening * scale)),
            offset=min(round((offset - least) * integer.COST_UNIT), MAX_COST),
        )
        for label, centre, whitening, offset in fitted
    )


def _moments(points: NDArray[np.int32], weights: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
    centre = np.average(points, axis=0, weights=weights)
    return centre, ((points - centre).T * weights) @ (points - centre) / weights.sum()


def _limit(costs: NDArray[np.int32], examples: Examples, label: int, unknown_rate: float | None) -> int:
    own = examples.targets == label
    if unknown_rate is None and label == examples.normal_class:
        # These are false alarms, so the rarer that attacks are, the fewer can be afforded.
        unknown_rate = STRAYS_AN_ATTACK * min(examples.weights[~own].sum() / examples.weights[own].sum(), 1)
    elif unknown_rate is None:
        unknown_rate = UNKNOWN_RATE
    if not unknown_rate:
        return MAX_COST
    usual = np.quantile(costs[own], 1 - unknown_rate, weights=examples.weights[own], method="inverted_cdf")
    # A few rows understate how far their class reaches.
    usual = usual + integer.COST_UNIT * min(100 / examples.weights[own].sum(), LEAST_REACH)
    return int(min(max(usual, costs[own].min() + LEAST_REACH * integer.COST_UNIT), MAX_COST))


def _loss(costs: NDArray[np.int32], sharpness: int, examples: Examples) -> float:
    shares = shares_of(costs, sharpness) + 1
    chances = shares[examples.targets, np.arange(shares.shape[1])] / shares.sum(axis=0)
    return -float(np.log(chances) @ examples.weights)
