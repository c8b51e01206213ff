"""Rules say what is true of the data, and the classifier on them finds attacks, known or not."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency, multivariate_normal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from motewatch.errors import UserError
from motewatch.models.rules import classifier
from motewatch.models.rules.conditions import matches
from motewatch.records import Column
from motewatch.rules.estimator import RuleClassifier
from motewatch.rules.items import paper_items
from motewatch.rules.mining import Miner
from motewatch.rules.settings import BEST, PAPER
from motewatch.tables import known, read_table
from motewatch.training import Options, train_model
from motewatch.training.options import Examples
from support import shared


def verdicts(model, records):
    return np.array(model.classes)[model.scores(records).argmax(axis=1)]


def examples_of(model, records, labels):
    targets = np.array([model.classes.index(label) for label in labels])
    return Examples(
        records, targets, np.ones(len(labels)), model.columns, model.classes[:-1], model.normal_class
    )


def test_it_names_the_attack(model, fresh_traffic):
    records, labels = fresh_traffic
    for name in set(labels):
        assert np.mean(verdicts(model, records)[labels == name] == name) > 0.93, name


def test_every_figure_is_true_of_the_training_rows(model, traffic):
    records, labels = traffic
    for rule, is_met in zip(model.rules, matches(model.rules, model.columns, records).T == 1, strict=True):
        has_label = labels == rule.label
        counts = [[np.sum(rows & has_label), np.sum(rows & ~has_label)] for rows in (is_met, ~is_met)]
        assert rule.support == pytest.approx(np.mean(is_met & has_label), abs=1e-6)
        assert rule.confidence == pytest.approx(has_label[is_met].mean(), abs=1e-5)
        assert rule.chi2 == pytest.approx(chi2_contingency(counts, correction=False).statistic, abs=0.01)
        assert (
            rule.confidence >= BEST.confidence
            and rule.class_support >= BEST.support
            and rule.chi2 >= BEST.chi2
        )


def test_each_rule_was_far_from_every_pool_when_admitted(model, traffic):
    settings = replace(PAPER, generations=20, distance=0.9)
    miner = Miner(examples_of(model, *traffic), settings, seed=0)
    *_, count = miner.evolve()
    pools = {0: [], 1: []}
    for numbers, label in zip(miner.pools.rules, miner.pools.labels, strict=True):
        rule = {miner.items[number].column: number for number in numbers if number >= 0}
        for pool in filter(None, pools.values()):
            distances = [1 - len(rule.items() & other.items()) / len(rule | other) for other in pool]
            assert np.mean(distances) >= 0.9 - 1e-6
        pools[label].append(rule)
    *_, plain_count = Miner(examples_of(model, *traffic), replace(settings, distance=0), seed=0).evolve()
    assert all(pools.values()) and 2 * count < plain_count


def test_the_papers_items():
    records = np.float32([[0] * 4 + [1, 2, 3, 4, 5, 6, 7] * 2, [0, 5] * 9, [1] * 18]).T
    items = paper_items(records, [Column("a"), Column("b"), Column("constant")])
    assert list(map(str, items)) == ["a <= 0", "0 < a <= 3", "3 < a <= 5", "a > 5", "b = 0", "b = 5"]


def test_integer_costs_are_the_gaussians_densities(model, fresh_traffic):
    fitted = model.file.classifier
    points = classifier.Projection(model.rules, fitted.weights, model.columns).points(fresh_traffic[0])
    for gaussian in fitted.gaussians:
        whitening = np.zeros((fitted.axes, fitted.axes))
        whitening[np.tril_indices(fitted.axes)] = np.array(gaussian.whitening) / (1 << 15)
        density = multivariate_normal(gaussian.centre, np.linalg.inv(whitening.T @ whitening))
        nats = density.logpdf(gaussian.centre) - density.logpdf(points)
        costs = classifier.class_costs(points, [gaussian])[gaussian.label] - gaussian.offset
        np.testing.assert_allclose(costs[nats < 50] / 32, nats[nats < 50], atol=0.2, rtol=0.1)


def test_what_is_like_no_class_is_unknown_unless_that_is_switched_off(model, traffic):
    records, labels = traffic
    hybrids = records[labels == "Sinkhole"].copy()
    hybrids[:, 0], hybrids[:, 3] = 500, np.nan
    assert np.mean(verdicts(model, hybrids) == "unknown") > 0.9
    without = train_model(records, labels, model.columns, Options("rules", effort=0.2, unknown_rate=0))
    assert "unknown" not in verdicts(without, hybrids)


def test_the_margin_is_small_where_verdicts_are_wrong():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 4000)
    records = np.float32(random.normal(0, 1, (4000, 3)) + labels[:, None])
    model = train_model(records[:3000], labels[:3000], [*map(Column, "abc")], Options("rules", effort=0.1))
    scores = model.scores(records[3000:]).astype(int)
    is_right = scores.argmax(axis=1) == labels[3000:]
    is_sure = np.diff(np.sort(scores)[:, -2:]).ravel() > 160
    assert is_right[is_sure].mean() > 0.85 > 0.75 > is_right[~is_sure].mean()


def test_a_seed_fixes_the_file(model, traffic):
    again, other = (
        train_model(*traffic, model.columns, Options("rules", effort=0.2, seed=s)) for s in (0, 1)
    )
    assert again.to_bytes() == model.to_bytes() and other.rules != model.rules


def test_many_classes_and_a_class_of_one_row():
    random = np.random.default_rng(0)
    labels = np.append(random.integers(0, 20, 2000), 20)
    records = np.float32([labels % 5, labels // 5]).T + random.uniform(0, 0.5, (2001, 2)).astype(np.float32)
    model = train_model(records, labels, [*map(Column, "ab")], Options("rules", effort=0.2))
    assert np.mean(verdicts(model, records) == labels.astype(str)) > 0.9


@pytest.mark.parametrize(("spread", "message"), [(0, "no column varies"), (1, "No rule for 'a' or 'b'")])
def test_data_without_rules_is_refused(spread, message):
    records = np.float32(np.arange(400)[:, None] // 2 % 4 * spread)
    with pytest.raises(UserError, match=message):
        train_model(records, ["a", "b"] * 200, [Column("x")], Options("rules", effort=0.05))


def test_scikit_learn_can_sit_on_the_matches(traffic):
    records, labels = traffic
    rules = RuleClassifier(effort=0.05)
    assert cross_val_score(make_pipeline(rules, LogisticRegression()), records, labels, cv=2).min() > 0.95
    frame = pl.DataFrame({"sent": records[:, 0], "kind": np.where(labels == "Dead", "x", "y")})
    pooled = rules.set_params(pooled=True).set_output(transform="polars").fit_transform(frame, labels)
    assert pooled["Flood"].filter(labels == "Flood").mean() > 2 * pooled["Flood"].mean()


def test_nsl_kdd_reaches_78_percent_with_at_most_218_rules():
    training, test = (read_table(shared(f"data/nsl-kdd/KDD{name}+.txt.xz")) for name in ("Train", "Test"))
    columns = [Column(name, training.is_text(name)) for name in known.KDD_FEATURES]
    random, labels = np.random.default_rng(0), training.labels()
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(side))[:2000] for side in (labels == "normal", labels != "normal")]
    )
    model = train_model(training.records(columns)[rows], labels[rows], columns, Options("rules"))
    is_right = (verdicts(model, test.records(columns)) == "normal") == (test.labels() == "normal")
    assert is_right.mean() >= 0.78 and len(model.rules) <= 218
