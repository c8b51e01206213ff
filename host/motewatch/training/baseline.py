"""What another classifier scores on the same rows, to hold our figures against."""

from collections.abc import Sequence
from typing import Any

from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from motewatch.evaluation.labels import number_labels
from motewatch.evaluation.metrics import Metrics, cluster_heads
from motewatch.records import Column
from motewatch.records.classes import find_normal_class
from motewatch.training.dataset import Dataset
from motewatch.training.inputs import MAX_CATEGORIES


def random_forest(columns: Sequence[Column], seed: int) -> Pipeline:
    return with_one_hot_texts(RandomForestClassifier(100, random_state=seed % 2**32, n_jobs=-1), columns)


def with_one_hot_texts(classifier: Any, columns: Sequence[Column]) -> Pipeline:
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_CATEGORIES, sparse_output=False)
    texts = [number for number, column in enumerate(columns) if column.is_text]
    return make_pipeline(make_column_transformer((one_hot, texts), remainder="passthrough"), classifier)


def score_baseline(classifier: Pipeline, data: Dataset, normal: str | None = None) -> Metrics:
    """Train on the raw values of the training rows, and judge the test rows."""
    known, targets = number_labels(data.labels[data.training_rows])
    classes, truth = number_labels(data.test_labels, known)
    verdicts = classifier.fit(data.records[data.training_rows], targets).predict(data.test_records)
    is_head = cluster_heads(data.columns, data.test_records)
    return Metrics.count(classes, truth, verdicts, find_normal_class(known, normal), is_head)
