"""A user's table made ready: its features chosen, and its rows divided for training and testing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.evaluation.labels import number_labels
from motewatch.records import Column
from motewatch.records.values import Records
from motewatch.tables import Table
from motewatch.training import check_classes, splits
from motewatch.training.columns import choose_columns, clock_column
from motewatch.training.options import Options

# Their paper keeps WSN-DS's clock, and drops rows that repeat or have empty cells.
_SINGLE_LAYER_NETWORKS = ("dnn", "cnn", "rnn", "cnn-rnn")


@dataclass(frozen=True)
class Selection:
    label: str | None = None  # None looks for a usual name
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()  # columns to use, though they look like identifiers or labels
    split: str = "random"  # or "group" or "time"
    split_column: str | None = None
    holdout: float = 0.2
    day_first: bool | None = None  # how to read dates such as 01/02/2024

    def __post_init__(self) -> None:
        if self.split not in ("random", "group", "time"):
            raise UserError(f"There is no split {self.split!r}. Choose random, group or time.")
        if self.split == "random" and self.split_column is not None:
            raise UserError("--split-column needs --split group or --split time.")
        if not 0 <= self.holdout < 1:
            raise UserError("--holdout is a share of the rows: at least 0, and under 1.")


@dataclass(frozen=True)
class Dataset:
    label: str
    columns: tuple[Column, ...]
    left_out: dict[str, str]
    records: Records
    labels: NDArray[np.str_]
    training_rows: NDArray[np.intp]
    test_rows: NDArray[np.intp]  # none, if another table is the test
    test_records: Records
    test_labels: NDArray[np.str_]


def prepare(table: Table, selection: Selection, options: Options, test: Table | None = None) -> Dataset:
    label = table.label_column(selection.label)
    labels = table.labels(label)
    classes, targets = number_labels(labels)
    check_classes(classes)
    drop, keep = ({table.find(name) for name in names} for names in (selection.drop, selection.keep))
    if selection.split_column is not None:
        drop |= {table.find(selection.split_column)} - keep
    as_published = options.recipe == "paper" and options.model in _SINGLE_LAYER_NETWORKS
    if as_published and table.kind == "wsn-ds":
        keep.add("Time")
    columns, left_out = choose_columns(table, label, targets, drop, keep)
    records = table.records(columns)
    rows = _distinct_full_rows(records, targets) if as_published else np.arange(len(table))
    held_out = _split(
        table, rows, targets[rows], selection if test is None else Selection(holdout=0), options.seed
    )
    if len(np.unique(targets[rows[~held_out]])) == 1:
        raise UserError(
            "This split leaves only one class to train on. Choose another --split, or hold out less."
        )
    test_rows = rows[held_out]
    tested = (
        (records[test_rows], labels[test_rows])
        if test is None
        else (test.records(columns), test.labels(label, classes))
    )
    return Dataset(label, columns, left_out, records, labels, rows[~held_out], test_rows, *tested)


def _distinct_full_rows(records: Records, targets: NDArray[np.intp]) -> NDArray[np.intp]:
    frame = pl.DataFrame(records, orient="row").with_columns(target=targets)
    is_first = frame.to_struct().is_first_distinct().to_numpy()
    return np.flatnonzero(is_first & ~np.isnan(records).any(axis=1))


def _split(
    table: Table, rows: NDArray[np.intp], targets: NDArray[np.intp], selection: Selection, seed: int
) -> splits.Mask:
    if selection.split == "random" or not selection.holdout:
        return splits.random_split(targets, selection.holdout, seed)
    if selection.split == "group":
        return splits.group_split(
            _groups(table, selection.split_column)[rows], targets, selection.holdout, seed
        )
    clock = selection.split_column or clock_column(table)
    if clock is None:
        raise UserError("Name the column of times with --split-column.")
    return splits.time_split(table.times(clock, selection.day_first)[rows], selection.holdout)


def _groups(table: Table, column: str | None) -> NDArray[np.int64]:
    if column is not None:
        return table.texts(column).rank("dense").fill_null(0).to_numpy()
    if table.kind == "wsn-ds":
        return table.runs()
    if table.parts().any():
        return table.parts()
    raise UserError("Name the column of groups with --split-column, or give one file for each group.")
