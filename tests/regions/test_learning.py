"""The solver and the two estimators."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.utils.estimator_checks import check_estimator

from motewatch.regions import hinge
from motewatch.regions.estimators import PNSIUD, MultitaskClassifier


def blobs(random, normal, attacks, apart=3.0):
    labels = np.repeat([0, 1], [normal, attacks])
    return random.normal(size=(len(labels), 5)) + labels[:, None] * [apart, 0, 0, 0, 0], labels


def fit_pnsiud(labelled, labels, target, **options):
    return PNSIUD(**options).fit(np.vstack([labelled, target]), np.r_[labels, [-1] * len(target)])


def test_the_solver_finds_what_a_general_optimiser_does():
    random = np.random.default_rng(0)
    signed, costs = random.normal(0.5, 1, (4, 30, 6)), random.random((4, 30)) * (random.random((4, 30)) > 0.2)
    penalty, pull = hinge.ridge(6, 0.05), random.normal(0, 0.1, (4, 6))
    for task, weights in enumerate(hinge.solve(signed, costs, penalty, pull=pull)):

        def objective(w, task=task):
            return (
                costs[task] @ np.maximum(1 - signed[task] @ w, 0) ** 2 + w @ penalty @ w - 2 * pull[task] @ w
            )

        assert np.allclose(weights, minimize(objective, np.zeros(6), tol=1e-10).x, atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [MultitaskClassifier(), PNSIUD()])
def test_scikit_learn_accepts_it(estimator):
    # One check uses -1 as a class, and exempts only scikit-learn's own semi-supervised classifiers.
    results = check_estimator(estimator, on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert failed == ({"check_classifiers_classes"} if isinstance(estimator, PNSIUD) else set())


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("options", [{}, {"prior_samples": 0, "balanced": True}])
def test_similar_regions_help_one_with_few_labels(classes, options):
    random = np.random.default_rng(1)
    truth, regions = random.normal(size=(classes, 20)), np.repeat(["t", "a", "b", "c"], [30, 300, 300, 300])
    features, unseen = random.normal(size=(len(regions), 20)), random.normal(size=(2000, 20))
    labels, answers = (features @ truth.T).argmax(axis=1), (unseen @ truth.T).argmax(axis=1)
    together = MultitaskClassifier("t", **options).fit(features, labels, regions)
    alone = MultitaskClassifier("t", {}, **options).fit(features, labels, regions)
    assert together.score(unseen, answers) > alone.score(unseen, answers) + 0.08
    assert np.allclose(together.risks(unseen).sum(axis=1), 1)


def test_a_region_with_many_labels_keeps_its_own_mind():
    features = np.random.default_rng(2).normal(size=(4000, 3))
    regions = np.repeat([0, 1, 2, 3], 1000)
    labels = np.where(regions == 0, features[:, 0] > 0, features[:, 0] < 0)
    model = MultitaskClassifier(0).fit(features, labels, regions)
    assert model.score(features[:1000], labels[:1000]) > 0.95


def test_a_given_share_corrects_a_shifted_region():
    random = np.random.default_rng(3)
    target, truth = blobs(random, 400, 100)
    model = fit_pnsiud(*blobs(random, 15, 5), target + [1.5, 0, 0, 0, 0], attack_share=0.2)
    guesses, plain = model.transduction_[20:], model.svm_transduction_[20:]
    assert guesses.sum() == 100
    assert (guesses == truth).mean() > max(0.9, (plain == truth).mean())
    assert (model.predict(target + [1.5, 0, 0, 0, 0]) == guesses).all()


@pytest.mark.parametrize("attacks", [0, 100, 600])
def test_the_share_is_estimated_and_may_be_zero(attacks):
    random = np.random.default_rng(4)
    model = fit_pnsiud(*blobs(random, 700, 300), blobs(random, 1000 - attacks, attacks)[0])
    assert model.svm_transduction_[1000:].sum() > 20
    assert model.transduction_[1000:].sum() == pytest.approx(attacks, rel=0.3)


def test_named_classes_and_a_kind_that_is_absent():
    random = np.random.default_rng(5)
    centres = {"Flooding": [5, 0], "Normal": [0, 0], "TDMA": [0, 5]}
    names = np.repeat([*centres, "Normal", "TDMA"], [100, 300, 100, 180, 20])
    features = np.array([centres[name] for name in names]) + random.normal(size=(700, 2))
    model = PNSIUD().fit(features, np.array([*names[:500], *[-1] * 200], dtype=object))
    assert model.attack_share_["Flooding"] == 0
    assert (model.transduction_ == names).mean() > 0.99
