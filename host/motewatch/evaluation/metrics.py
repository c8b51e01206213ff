"""How right a model's verdicts are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewatch.errors import UserError
from motewatch.evaluation.labels import number_labels
from motewatch.evaluation.verdicts import margins
from motewatch.models import Model
from motewatch.records import Column
from motewatch.records.values import Records

MARGIN_QUANTILES = (0.01, 0.05, 0.1, 0.25, 0.5)
MAX_UNSEEN_CLASSES = 200
HEAD_COLUMN = "Is_CH"
UNKNOWN = "unknown"  # the verdict of a rule set on an intrusion like none in training


@dataclass(frozen=True)
class Metrics:
    classes: tuple[str, ...]  # the model's, then any that only the labels hold
    confusion: NDArray[np.intp]  # true class by predicted class
    normal_class: int | None
    # Nearly every attacker is a cluster head, so honest ones are the normal rows most easily mistaken.
    head_false_alarm_rate: float | None = None

    @classmethod
    def count(
        cls,
        classes: tuple[str, ...],
        truth: NDArray[np.intp],
        verdicts: NDArray[np.intp],
        normal_class: int | None,
        is_head: NDArray[np.bool_] | bool = False,
    ) -> "Metrics":
        size = len(classes)
        confusion = np.bincount(truth * size + verdicts, minlength=size**2).reshape(size, size)
        false_alarms = (verdicts != truth)[is_head & (truth == normal_class)]
        return cls(
            classes, confusion, normal_class, float(false_alarms.mean()) if len(false_alarms) else None
        )

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.rows)

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.confusion.diagonal() / np.maximum(self.confusion.sum(1), 1)

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.confusion.diagonal() / np.maximum(self.confusion.sum(0), 1)

    @property
    def f1(self) -> NDArray[np.float64]:
        return 2 * self.confusion.diagonal() / np.maximum(self.confusion.sum(0) + self.confusion.sum(1), 1)

    @property
    def macro_f1(self) -> float:
        """The mean over the classes that occur among the labels or, but for UNKNOWN, among the verdicts."""
        predicted = self.confusion.any(axis=0) & (np.array(self.classes) != UNKNOWN)
        return float(self.f1[self.confusion.any(axis=1) | predicted].mean())

    @property
    def false_alarm_rate(self) -> float | None:
        """The share of normal rows that were called an attack."""
        if self.normal_class is None or not self.confusion[self.normal_class].any():
            return None
        return float(1 - self.recall[self.normal_class])

    @property
    def detection_rate(self) -> float | None:
        """The share of attack rows that were called an attack, of whichever kind."""
        if self.normal_class is None:
            return None
        attacks = np.delete(self.confusion, self.normal_class, axis=0)
        return float(1 - attacks[:, self.normal_class].sum() / attacks.sum()) if attacks.any() else None

    def to_json(self) -> dict[str, Any]:
        figures = zip(self.classes, self.confusion.sum(1), self.precision, self.recall, self.f1, strict=True)
        return {
            "rows": self.rows,
            "accuracy": self.accuracy,
            "macro_f1": self.macro_f1,
            "false_alarm_rate": self.false_alarm_rate,
            "head_false_alarm_rate": self.head_false_alarm_rate,
            "detection_rate": self.detection_rate,
            "classes": list(self.classes),
            "per_class": {
                name: {
                    "rows": int(rows),
                    "precision": float(precision),
                    "recall": float(recall),
                    "f1": float(f1),
                }
                for name, rows, precision, recall, f1 in figures
            },
            "confusion": self.confusion.tolist(),
        }


def measure(
    model: Model, scores: NDArray[np.int8], labels: ArrayLike, records: Records | None = None
) -> Metrics:
    """Compare the verdicts in `scores` with `labels`. Rows of a class that the model lacks count as wrong."""
    if not len(scores):
        raise UserError("There are no rows to evaluate.")
    classes, truth = number_labels(labels, model.classes)
    if (unseen := len(classes) - len(model.classes)) > MAX_UNSEEN_CLASSES:
        raise UserError(f"{unseen:,} labels are no class of the model. Name the right column with --label.")
    is_head = False if records is None else cluster_heads(model.columns, records)
    return Metrics.count(classes, truth, scores.argmax(axis=1), model.normal_class, is_head)


def cluster_heads(columns: Sequence[Column], records: Records) -> NDArray[np.bool_]:
    """Which records say that their node led a cluster."""
    return (records[:, [column.name == HEAD_COLUMN for column in columns]] == 1).any(axis=1)


def margin_summary(scores: NDArray[np.int8]) -> dict[str, Any]:
    """The distribution of the margins, in 1/256, against which drift is judged."""
    values = margins(scores)
    return {
        "mean": round(float(values.mean()), 3),
        "deviation": round(float(values.std()), 3),
        "quantiles": {str(share): int(np.quantile(values, share)) for share in MARGIN_QUANTILES},
    }
