"""The table that a site's first model came from. A model's file has no rows, so the user gives it once."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motewatch.errors import UserError
from motewatch.evaluation.assessment import fingerprint
from motewatch.models import Model
from motewatch.records import Column
from motewatch.retraining.rows import HELD_OUT_SHARE, Rows
from motewatch.site import Site, labels
from motewatch.tables import Table
from motewatch.training import Options
from motewatch.training.dataset import Selection, prepare
from motewatch.training.splits import random_split


def as_trained(model: Model, table: Table, test: Table | None, label: str | None) -> Rows:
    """The table, with the very rows held out that `train` held out, or else with `test` as those."""
    training = model.training
    rows = _whole(table, model.columns, label or training.get("label"), model.classes)
    is_own = training.get("data_sha256") == fingerprint(rows.records)
    if is_own and "selection" in training:
        selection = Selection(**training["selection"])
        options = Options(training["model"], training["recipe"], training["seed"])
        rows.held_out[
            prepare(table, replace(selection, label=label or selection.label), options).test_rows
        ] = 1
    if test is not None:
        tested = _whole(test, model.columns, label or training.get("label"), model.classes)
        if tested.repeats(rows.training).mean() > 0.9:
            raise UserError(f"{test.source} repeats the training rows. Give rows that the model never saw.")
        return rows + replace(tested, held_out=~tested.held_out)
    if not rows.held_out.any():
        if "selection" not in training:
            cause, fix = "The deployed model's file does not say which rows it was trained on", "Add"
        elif is_own:
            cause, fix = f"The deployed model was trained on every row of {table.source}", "Add"
        else:
            cause = f"{table.source} is not the table that the deployed model was trained on"
            fix = "Give that table, or add"
        raise UserError(
            f"{cause}, so no row is known to be a fair test. {fix} --test with labelled rows that it never saw."
        )
    return rows


def as_addition(
    table: Table, test: Table | None, label: str | None, columns: Sequence[Column], site: Site, kept: Rows
) -> Rows:
    """The rows that the site keeps, each on its side, and those of a table that no model here has seen."""
    classes = labels.known_classes(site)
    rows = _whole(table, columns, label, classes)
    rows = rows[~rows.repeats(kept)]
    if test is None:
        held_out = random_split(np.unique(rows.label, return_inverse=True)[1], HELD_OUT_SHARE, 0)
        return kept + replace(rows, held_out=held_out)
    tested = _whole(test, columns, label, classes)
    return kept + rows + replace(tested, held_out=~tested.held_out)[~tested.repeats(kept)]


def keep(site: Site, rows: Rows, columns: Sequence[Column]) -> str:
    """Copy the rows into the site, and return the file's place in it."""
    digest = hashlib.sha256(b"".join(map(np.ndarray.tobytes, (rows.records, rows.label, rows.held_out))))
    file = f"data/original-{digest.hexdigest()[:12]}.parquet"
    rows.save(site.folder / file, columns)
    return file


def _whole(table: Table, columns: Sequence[Column], label: str | None, classes: Sequence[str]) -> Rows:
    names = table.labels(label, classes)
    return Rows.original(table.records(columns), names, np.zeros(len(table), bool))
