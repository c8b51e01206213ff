"""A model tried on a labelled table."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewatch.evaluation.metrics import UNKNOWN, Metrics, measure
from motewatch.models import Model
from motewatch.records.values import Records
from motewatch.tables import Table


@dataclass(frozen=True)
class Assessment:
    source: str
    scores: NDArray[np.int8]
    labels: NDArray[np.str_]
    metrics: Metrics
    cautions: list[str]  # what a reader of the figures must know


def assess(model: Model, table: Table, label: str | None = None) -> Assessment:
    records = table.records(model.columns)
    labels = table.labels(label or table.get(str(model.training.get("label", "label"))), model.classes)
    scores = model.scores(records)
    metrics = measure(model, scores, labels, records)
    cautions = []
    if unseen := metrics.classes[len(model.classes) :]:
        cautions.append(
            f"The model has no class {', '.join(map(repr, unseen))}, so those rows count as wrong."
        )
        if UNKNOWN in model.classes:
            rows = metrics.confusion[len(model.classes) :]
            called = rows[:, model.classes.index(UNKNOWN)].sum()
            cautions.append(f"It called {called:,} of those {rows.sum():,} rows {UNKNOWN}.")
    if model.training.get("data_sha256") == fingerprint(records):
        cautions.append(
            "The model was trained on this table, so these figures flatter it. "
            "Evaluate on other rows, such as those that `train --save-held-out` writes."
        )
    return Assessment(table.source, scores, labels, metrics, cautions)


def fingerprint(records: Records) -> str:
    return hashlib.sha256(records.tobytes()).hexdigest()
