"""Training on a table and testing on rows that training never saw, with what it takes to trust the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.evaluation.assessment import fingerprint
from motewatch.evaluation.labels import number_labels
from motewatch.evaluation.metrics import Metrics, margin_summary, measure
from motewatch.models import Column, Model, Records
from motewatch.tables import Table
from motewatch.training import train_model
from motewatch.training.dataset import Dataset, Selection, prepare
from motewatch.training.inputs import MAX_CATEGORIES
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
    data = prepare(table, selection if test is None else replace(selection, holdout=0), options)
    records, labels = data.records[data.training_rows], data.labels[data.training_rows]
    if test is None:
        test_records, test_labels = data.records[data.test_rows], data.labels[data.test_rows]
    else:
        test_records, test_labels = (
            test.records(data.columns),
            test.labels(data.label, np.unique(labels).tolist()),
        )
    model = train_model(records, labels, data.columns, options, progress=progress)
    model.training.update(label=data.label, left_out=data.left_out, data_sha256=fingerprint(data.records))
    if not len(test_records):
        return Study(model, data, None)
    scores = model.scores(test_records)
    metrics = measure(model, scores, test_labels, test_records)
    note_held_out(model, metrics, scores, selection.split if test is None else "test file")
    baseline = None
    if forest:
        classes, targets = number_labels(np.concatenate([labels, test_labels]), model.classes)
        verdicts = forest_verdicts(records, targets[: len(labels)], test_records, data.columns, options.seed)
        baseline = Metrics.count(classes, targets[len(labels) :], verdicts, model.normal_class)
    return Study(model, data, metrics, _count_repeats(test_records, records), baseline)


def note_held_out(model: Model, metrics: Metrics, scores: NDArray[np.int8], split: str) -> None:
    """Keep the held-out figures in the model's description."""
    model.training["held_out"] = {"split": split, **metrics.to_json(), "margins": margin_summary(scores)}


def forest_verdicts(
    records: Records, targets: NDArray[np.intp], test_records: Records, columns: tuple[Column, ...], seed: int
) -> NDArray[np.intp]:
    """What a random forest of 100 trees, trained on the raw values, makes of the test rows."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_CATEGORIES, sparse_output=False)
    texts = [number for number, column in enumerate(columns) if column.is_text]
    pipeline = make_pipeline(
        make_column_transformer((one_hot, texts), remainder="passthrough"),
        RandomForestClassifier(100, random_state=seed, n_jobs=-1),
    )
    return pipeline.fit(records, targets).predict(test_records)


def _count_repeats(test_records: Records, records: Records) -> int:
    test, training = (pl.DataFrame(rows, orient="row") for rows in (test_records, records))
    return test.join(training, on=test.columns, how="semi").height
