"""Motewatch's models as scikit-learn classifiers (docs/python-api.md)."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from motewatch.evaluation.verdicts import probabilities
from motewatch.files import write_atomically
from motewatch.models import Model, load_model
from motewatch.records import Column
from motewatch.records.values import Records
from motewatch.tables import Table, read_table
from motewatch.training import Options, train_model
from motewatch.training.columns import describe_column


class MoteClassifier(ClassifierMixin, BaseEstimator):
    """Trains as `motewatch train` does, on every row and column given, and predicts as a board would.

    X is an array of numbers, or a pandas or polars frame, which may also hold text. The parameters
    are the options of `train`, with `random_state` for the seed.
    """

    model_: Model

    def __init__(
        self,
        model: str = "mlp",
        *,
        recipe: str = "best",
        effort: float = 1.0,
        hidden: tuple[int, ...] | None = None,
        aos: bool | None = None,
        epsilon: float = 0.3,
        normal: Any = None,
        unknown_rate: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.recipe = recipe
        self.effort = effort
        self.hidden = hidden
        self.aos = aos
        self.epsilon = epsilon
        self.normal = normal
        self.unknown_rate = unknown_rate
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        if _has_named_columns(X):
            validate_data(self, X, y, skip_check_array=True)
            table = _as_table(X)
            columns = [describe_column(table, name) for name in table.frame.columns]
            records, y = table.records(columns), column_or_1d(y, warn=True)
            check_consistent_length(records, y)
        else:
            records, y = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
            # These are the names that the columns of a file without a header get.
            columns = [Column(f"column_{number + 1}") for number in range(records.shape[1])]
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        names = np.array([_class_name(label) for label in self.classes_])
        self.model_ = train_model(
            records, names[targets], columns, self._options(), weights=sample_weight, classes=names.tolist()
        )
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self._scores(X)
        return self._output_classes()[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The int8 scores, in the order of `classes_`, scaled to sum to 1."""
        scores = self._scores(X)
        chances = probabilities(self.model_, scores).astype(np.float64) + 1e-9
        by_name = dict(zip(self.model_.classes, chances.T, strict=True))
        known = np.column_stack(
            [by_name.get(_class_name(label), np.zeros(len(chances))) for label in self.classes_]
        )
        return known / known.sum(axis=1, keepdims=True)

    def save(self, path: Path | str) -> None:
        """Write the file that `evaluate`, `predict` and `flash` take."""
        check_is_fitted(self)
        write_atomically(path, self.model_.to_bytes())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """A fitted classifier from a model file. Its classes are strings, as in the file."""
        model = load_model(path)
        settings = {
            name: model.training[name] for name in ("model", "recipe", "effort") if name in model.training
        }
        classifier = cls(**settings, random_state=model.training.get("seed", 0))
        classifier.model_, classifier.n_features_in_ = model, len(model.columns)
        classifier.classes_ = np.array(list(model.training.get("class_rows", model.classes)))
        return classifier

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _options(self) -> Options:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(1 << 30)
        hidden = None if self.hidden is None else tuple(self.hidden)
        normal = None if self.normal is None else _class_name(self.normal)
        choices = (self.aos, self.epsilon, hidden, normal, self.unknown_rate)
        return Options(self.model, self.recipe, int(seed), float(self.effort), *choices)

    def _scores(self, X: Any) -> NDArray[np.int8]:
        check_is_fitted(self)
        return self.model_.scores(self._records(X))

    def _records(self, X: Any) -> Records:
        """A frame's columns are matched by name, and an array's by position."""
        if _has_named_columns(X):
            return _as_table(X).records(self.model_.columns)
        return validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite="allow-nan")

    def _output_classes(self) -> NDArray[Any]:
        """The caller's label for each output. That of a rule set's "unknown" is -1 among numbers."""
        labels = {_class_name(label): label for label in self.classes_}
        are_numbers = self.classes_.dtype.kind in "biuf"
        return np.array([labels.get(name, -1 if are_numbers else name) for name in self.model_.classes])


def _class_name(label: Any) -> str:
    """As a table's reader would spell it."""
    return str(int(label)) if isinstance(label, float | np.floating) else str(label)


def _has_named_columns(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def _as_table(frame: Any) -> Table:
    if not isinstance(frame, pl.DataFrame):
        # Column by column, because polars' own conversion from pandas needs pyarrow.
        frame = pl.DataFrame([_from_pandas(name, frame[name]) for name in frame.columns])
    return read_table(frame, quiet=True)


def _from_pandas(name: str, column: Any) -> pl.Series:
    if column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
    return pl.Series(name, column.astype("string").to_numpy(object, na_value=None).tolist(), pl.String)
