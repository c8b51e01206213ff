"""What a retraining learns from, and what it is tested on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from motewatch.errors import UserError
from motewatch.models import Model
from motewatch.records import Column
from motewatch.retraining import training_table
from motewatch.retraining.labelled_rows import labelled_rows, site_columns
from motewatch.retraining.rows import Rows
from motewatch.site import Site, catalog, labels
from motewatch.tables import Table
from motewatch.training.columns import describe_column


@dataclass(frozen=True)
class Sources:
    data: Table | None = None  # the original data, if the site has no copy yet
    test: Table | None = None  # rows that the deployed model never saw
    label: str | None = None  # their column of classes
    labels_only: bool = False


@dataclass(frozen=True)
class TrainingSet:
    baseline: int | None
    deployed: Model | None
    columns: tuple[Column, ...]
    original_file: str | None
    original: Rows
    labelled: Rows
    fresh: Rows  # those of `labelled` that the deployed model did not have, or had with another label
    tests: dict[str, Rows]
    withdrawn: list[str]  # the deployed model's classes that came only from labels since undone
    remarks: list[str]


def gather(site: Site, sources: Sources) -> TrainingSet:
    if sources.data is None and (sources.test is not None or sources.label):
        raise UserError("--test and --label go with --data.")
    if sources.data is not None and sources.labels_only:
        raise UserError("Give --data or --labels-only, not both.")
    baseline = catalog.deployed_model(site)
    deployed = catalog.get_model(site, baseline) if baseline else None
    notes = catalog.get_version(site, baseline).to_json() if baseline else {}
    columns = deployed.columns if deployed else _first_columns(site, sources.data)
    file, original = _original(site, sources, deployed, notes, columns)
    labelled, unusable = labelled_rows(site, columns, deployed.classes if deployed else ())
    if not len(labelled) and (file is None or file == notes.get("original")):
        kept = " The site has a copy of the data." if file else ""
        raise UserError(f"There are no labels to learn from. Add some with `motewatch label`.{kept}")
    had = _load(site, notes.get("data"), columns)
    undone = labels.undone_batches(site)
    standing = had[~np.isin(had.batch, undone)]
    fresh = _without(labelled, standing)
    seen = _load(site, notes.get("original"), columns) if sources.labels_only else original
    withdrawn = np.setdiff1d(had.label, np.concatenate([standing.label, np.unique(original.label)])).tolist()
    tests = _tests(original, standing, fresh, seen.training)
    remarks = [f"{unusable:,} labelled records lack some of the model's columns, and were left out."] * bool(
        unusable
    )
    return TrainingSet(
        baseline, deployed, columns, file, original, labelled, fresh, tests, withdrawn, remarks
    )


def _load(site: Site, file: str | None, columns: tuple[Column, ...]) -> Rows:
    return Rows.load(site.folder / file) if file else Rows.none(len(columns))


def _without(labelled: Rows, earlier: Rows) -> Rows:
    label_was = dict(zip(earlier.record.tolist(), earlier.label.tolist(), strict=True))
    pairs = zip(labelled.record.tolist(), labelled.label.tolist(), strict=True)
    return labelled[np.array([label_was.get(record) != name for record, name in pairs], bool)]


def _tests(original: Rows, earlier: Rows, fresh: Rows, seen: Rows) -> dict[str, Rows]:
    """Earlier rows keep the labels that they had, or a bad batch could rewrite the test that would catch it.

    A replay of the original table sends up rows that the deployed model has `seen`, and those are no test.
    """
    tests = {"old": original.test}
    for name, rows in (("earlier", earlier.test), ("new", fresh.test)):
        tests[name] = rows[~rows.repeats(seen)]
    return {name: rows for name, rows in tests.items() if len(rows)}


def _first_columns(site: Site, table: Table | None) -> tuple[Column, ...]:
    columns = site_columns(site)
    if table is None:
        return columns
    if not (shared := [column for column in columns if table.get(column.name)]):
        raise UserError(f"{table.source} has none of the columns that the site's heads receive.")
    return tuple(describe_column(table, column.name) if column.is_text else column for column in shared)


def _original(
    site: Site, sources: Sources, deployed: Model | None, notes: dict[str, Any], columns: tuple[Column, ...]
) -> tuple[str | None, Rows]:
    """The rows, and the file that holds them. What is added to them stays only with the candidate."""
    file = None if sources.labels_only else notes.get("original")
    if deployed and not (file or notes["retrained"] or sources.labels_only):
        if sources.data is None:
            raise UserError(
                f"Model {notes['version']}'s file does not hold the rows that it was trained on, and without "
                "them a new model would forget what it knows. Give them once with --data FILE, or start "
                "afresh from the site's labels with --labels-only."
            )
        rows = training_table.as_trained(deployed, sources.data, sources.test, sources.label)
        notes["original"] = file = training_table.keep(site, rows, columns)
        catalog.note_training_table(site, notes["version"], file)
        return file, rows
    kept = _load(site, file, columns)
    if sources.data is None:
        return file, kept
    label = sources.label or (deployed.training.get("label") if deployed else None)
    rows = training_table.as_addition(sources.data, sources.test, label, columns, site, kept)
    return training_table.keep(site, rows, columns) if len(rows) > len(kept) else file, rows
