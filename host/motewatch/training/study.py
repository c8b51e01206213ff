"""Training on a table and testing on rows that training never saw, with what it takes to trust the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.evaluation.assessment import fingerprint
from motewatch.evaluation.metrics import Metrics, margin_summary, measure
from motewatch.models import Model
from motewatch.records.values import Records
from motewatch.tables import Table
from motewatch.training import train_model
from motewatch.training.dataset import Dataset, Selection, prepare
from motewatch.training.options import Options, Progress


@dataclass(frozen=True)
class Study:
    model: Model
    dataset: Dataset
    metrics: Metrics | None  # None if no row was held out
    repeated_rows: int = 0  # test rows whose features are those of a training row
    forest: Metrics | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            **(self.metrics.to_json() if self.metrics else {"rows": 0}),
            "repeated_rows": self.repeated_rows,
            "forest": self.forest.to_json() if self.forest else None,
            "columns": [column.name for column in self.dataset.columns],
            "left_out": self.dataset.left_out,
            "training": self.model.training,
        }


def train_on_table(
    table: Table,
    options: Options | None = None,
    selection: Selection | None = None,
    *,
    test: Table | None = None,
    forest: bool = False,
    progress: Progress = lambda done: None,
) -> Study:
    """Train on `table`. Test on `test` if it is given, and else on rows held out as `selection` says."""
    options, selection = options or Options(), selection or Selection()
    data = prepare(table, selection, options, test)
    records, labels = data.records[data.training_rows], data.labels[data.training_rows]
    model = train_model(records, labels, data.columns, options, progress=progress)
    model.training.update(label=data.label, left_out=data.left_out, data_sha256=fingerprint(data.records))
    # So that `retrain` can find again which rows were held out.
    used = selection if test is None else replace(selection, holdout=0)
    model.training["selection"] = vars(used) | {"drop": list(used.drop), "keep": list(used.keep)}
    if not len(data.test_records):
        return Study(model, data, None)
    scores = model.scores(data.test_records)
    metrics = measure(model, scores, data.test_labels, data.test_records)
    note_held_out(model, metrics, scores, selection.split if test is None else "test file")
    study = Study(model, data, metrics, _count_repeats(data.test_records, records))
    if not forest:
        return study
    from motewatch.training.baseline import random_forest, score_baseline

    return replace(
        study, forest=score_baseline(random_forest(data.columns, options.seed), data, options.normal)
    )


def note_held_out(model: Model, metrics: Metrics, scores: NDArray[np.int8], split: str) -> None:
    """Keep the held-out figures in the model's description."""
    model.training["held_out"] = {"split": split, **metrics.to_json(), "margins": margin_summary(scores)}


def _count_repeats(test_records: Records, records: Records) -> int:
    test, training = (pl.DataFrame(rows, orient="row") for rows in (test_records, records))
    return test.join(training, on=test.columns, how="semi").height
