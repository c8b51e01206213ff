"""Training: `train_model` on records in memory, and `study.train_on_table` on a user's table."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from motewatch.errors import UserError
from motewatch.evaluation.labels import number_labels
from motewatch.models import Model
from motewatch.models.envelope import fit_envelope
from motewatch.records import Column
from motewatch.records.classes import MAX_CLASSES, find_normal_class
from motewatch.training.families import trainer_of
from motewatch.training.options import Examples, Options, Progress

__all__ = ["Options", "train_model"]


def train_model(
    records: ArrayLike,
    labels: ArrayLike,
    columns: Sequence[Column],
    options: Options | None = None,
    *,
    weights: ArrayLike | None = None,
    classes: Sequence[str] = (),
    progress: Progress = lambda done: None,
) -> Model:
    """Train on every row. Those of `classes` that have rows come first, then the rest by name."""
    options = options or Options()
    train = trainer_of(options.model)
    examples = _examples(records, labels, tuple(columns), weights, classes, options.normal)
    model = train(examples, options, progress)
    model.training.update(
        model=options.model,
        recipe=options.recipe,
        seed=options.seed,
        effort=options.effort,
        hidden=options.hidden and list(options.hidden),
        unknown_rate=options.unknown_rate,
        envelope=fit_envelope(examples.records, examples.targets, examples.columns, examples.weights),
        rows=len(examples.targets),
        class_rows=dict(zip(examples.classes, np.bincount(examples.targets).tolist(), strict=True)),
    )
    return model


def _examples(
    records: ArrayLike,
    labels: ArrayLike,
    columns: tuple[Column, ...],
    weights: ArrayLike | None,
    first_classes: Sequence[str],
    normal: str | None,
) -> Examples:
    records = np.asarray(records, np.float32)
    names, targets = number_labels(labels, first_classes)
    if records.shape != (len(targets), len(columns)):
        raise UserError(
            f"{len(targets)} labels and {len(columns)} columns do not fit records of {records.shape}."
        )
    weights = np.ones(len(targets)) if weights is None else np.asarray(weights, np.float64)
    if weights.shape != targets.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise UserError("Give one weight for each row, each finite and 0 or more.")
    counted = weights > 0
    if len(counted) and not counted.any():
        raise UserError("Every weight is zero, which leaves no row to train on.")
    present, targets = np.unique(targets[counted], return_inverse=True)
    classes = tuple(names[index] for index in present)
    check_classes(classes)
    normal_class = find_normal_class(classes, normal)
    return Examples(records[counted], targets, weights[counted], columns, classes, normal_class)


def check_classes(classes: Sequence[str]) -> None:
    if not classes:
        raise UserError("There are no rows to train on.")
    if len(classes) == 1:
        raise UserError(
            f"Every row is labelled {classes[0]!r}, and one class is too few. Add rows of another."
        )
    if len(classes) > MAX_CLASSES:
        raise UserError(
            f"The labels take {len(classes):,} values, and a model has at most {MAX_CLASSES} classes. "
            "Name the right column with --label, or merge classes."
        )
