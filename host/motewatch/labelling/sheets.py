"""Records out to a spreadsheet, and its labels back in."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from motewatch.errors import UserError
from motewatch.feeds.dump import with_values
from motewatch.records.classes import label_key
from motewatch.site import Site, labels, records
from motewatch.tables import Table, read_table, write_table
from motewatch.terminal import time_text


def write_sheet(site: Site, rows: Sequence[records.Record], path: Path) -> None:
    """The model's verdict goes under `guess`, which is never read back."""
    names = ("id", "label", "verdict", "margin", "reason", "head", "node", "time", "layout", "packed")
    cells = {name: [getattr(row, name) for row in rows] for name in names}
    cells["time"] = list(map(time_text, cells["time"]))
    frame = pl.DataFrame(cells).rename({"id": "record", "verdict": "guess"})
    write_table(with_values(site, frame, "input_").drop("layout"), path)


def read_sheet(site: Site, path: Path) -> dict[str, Any]:
    """Take the labels that are filled in, as one batch."""
    table = read_table(path)
    numbers, names = table.numbers("record"), table.texts("label")
    wanted: dict[int, str] = {}
    places: dict[int, int] = {}
    for row in names.is_not_null().arg_true():
        if not 0 < numbers[row] < 2**53 or numbers[row] % 1:
            raise UserError(f"{table.place(row, 'record')}: give the record's number, as it was exported.")
        # `write_table` guards what looks like a formula with an apostrophe.
        record, name = int(numbers[row]), re.sub(r"^'(?=[=+\-@])", "", names[row])
        if label_key(wanted.setdefault(record, name)) != label_key(name):
            raise UserError(f"{table.place(row)}: record {record} has two labels. Keep one.")
        places[record] = row
    if not wanted:
        raise UserError(f"{table.source} has nothing in its `label` column. Fill it in: `guess` is not read.")
    _check_same_records(site, table, places)
    return labels.label_records(site, wanted, f"from {path.name}")


def _check_same_records(site: Site, table: Table, places: dict[int, int]) -> None:
    """Another site's sheet has the same record numbers, and so has one that was sorted by a single column."""
    given = {name: table.numbers(name) for name in ("head", "node", "margin") if table.get(name)}
    for record, row in places.items():
        stored = records.find(site, record)
        if not stored:
            raise UserError(f"{table.place(row)}: the site has no record {record}. Nothing was labelled.")
        for name, cells in given.items():
            if not np.isnan(cells[row]) and cells[row] != getattr(stored, name):
                raise UserError(
                    f"{table.place(row, name)} differs from this site's record {record}. "
                    "Nothing was labelled. Check --site, or export the records again."
                )
