"""The figures, against scikit-learn's."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics as oracle

from motewatch.evaluation.metrics import measure
from motewatch.evaluation.verdicts import margins
from motewatch.records import Column


def measured(classes, verdicts, labels, records=None):
    model = SimpleNamespace(classes=classes, normal_class=0, columns=(Column("Is_CH"),))
    return measure(model, np.eye(len(classes), dtype=np.int8)[verdicts], labels, records)


def test_figures_equal_scikit_learns_with_unseen_and_absent_classes():
    random, classes = np.random.default_rng(0), ("normal", "flood", "hole", "never")
    verdicts, labels = random.integers(0, 3, 500), random.choice(["normal", "flood", "sybil"], 500)
    metrics = measured(classes, verdicts, np.where(random.random(500) < 0.3, np.char.upper(labels), labels))
    predicted = np.array(classes)[verdicts]
    assert metrics.classes == (*classes, "sybil")
    assert metrics.accuracy == pytest.approx(oracle.accuracy_score(labels, predicted))
    assert metrics.macro_f1 == pytest.approx(oracle.f1_score(labels, predicted, average="macro"))
    assert (metrics.confusion == oracle.confusion_matrix(labels, predicted, labels=metrics.classes)).all()
    expected = oracle.precision_recall_fscore_support(
        labels, predicted, labels=metrics.classes, zero_division=0
    )
    assert np.allclose([metrics.precision, metrics.recall, metrics.f1], expected[:3])


def test_false_alarms_and_detections():
    labels, is_head = ["normal"] * 4 + ["flood"] * 3, np.float32([[1], [1], [0], [0], [1], [1], [1]])
    metrics = measured(("normal", "flood", "hole"), [1, 0, 0, 0, 1, 2, 0], labels, is_head)
    assert (metrics.false_alarm_rate, metrics.head_false_alarm_rate) == (0.25, 0.5)
    assert metrics.detection_rate == pytest.approx(2 / 3)


def test_the_verdict_unknown_is_a_mistake_but_no_class_of_its_own():
    metrics = measured(("normal", "flood", "unknown"), [0, 1, 2], ["normal", "flood", "flood"])
    assert metrics.macro_f1 == pytest.approx((1 + 2 / 3) / 2)


def test_margins_do_not_wrap():
    assert margins(np.int8([[127, -128, -128], [0, 3, 3]])).tolist() == [255, 0]
