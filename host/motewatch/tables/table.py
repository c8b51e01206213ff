"""A table that has been read. Its columns are checked when asked for, so that unused ones never fail."""

import difflib
from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mote.text import text_code
from motewatch.errors import UserError
from motewatch.records import Column, column_key
from motewatch.records.classes import label_key
from motewatch.records.values import Records
from motewatch.tables import known
from motewatch.tables.cells import are_padded, number_spellings, parse_numbers
from motewatch.tables.part import Part
from motewatch.tables.times import TimeError, is_time_of_day, parse_times

LARGEST = float(np.finfo(np.float32).max)


class Table:
    """`frame` has every row in order. Its columns are Int64, Float64 or String, with null for empty cells."""

    def __init__(self, parts: list[Part], kind: str | None) -> None:
        self.kind = kind
        self.notes = [note for part in parts for note in part.notes]
        self.has_header = all(part.has_header for part in parts)
        self._parts = parts
        self._starts = np.cumsum([0, *(part.frame.height for part in parts)])
        self.frame = _stack(parts)
        self._names = set(self.frame.columns)
        self._by_key = _by_key(self.frame.columns)
        self._lacking = {name: part for part in parts[::-1] for name in self._names - set(part.frame.columns)}

    def __len__(self) -> int:
        return self.frame.height

    @property
    def source(self) -> str:
        """The files, for messages."""
        return self._parts[0].source + (f" and {len(self._parts) - 1} more" if self._parts[1:] else "")

    def place(self, row: int, name: str | None = None) -> str:
        """The file and row, as an editor shows it, of the table's `row`."""
        at = int(np.searchsorted(self._starts, row, side="right")) - 1
        place = f"{self._parts[at].source}, row {self._parts[at].lines[int(row - self._starts[at])]}"
        return f"{place}, column {name!r}" if name else place

    def parts(self) -> NDArray[np.int64]:
        """For each row, which file or sheet it came from, counted from 0."""
        return np.repeat(np.arange(len(self._parts)), np.diff(self._starts))

    def get(self, name: str) -> str | None:
        """The table's own spelling of `name`, whatever its letter case, spacing and punctuation."""
        if name in self._names:
            return name
        matches = self._by_key.get(column_key(name)) or self._by_key.get(column_key(f"column {name}"), [])
        if not matches and self.kind and column_key(name) in ("label", "class", "attacktype"):
            # A known data set's label column has been given its usual name.
            matches = [usual for usual in (known.WSN_DS_LABEL, "label") if usual in self._names][:1]
        if len(matches) > 1:
            raise UserError(f"{self.source}: {name!r} could be {_listed(matches)}. Spell it exactly.")
        return matches[0] if matches else None

    def find(self, name: str) -> str:
        """As `get`, but a missing column is an error."""
        found = self.get(name)
        if found is None:
            names = self.frame.columns
            if not self.has_header:
                raise UserError(
                    f"{self.source} has no header, so no column is named {name!r}. "
                    f"Add a first row of names, or give a column's number, 1 to {len(names)}."
                )
            near = difflib.get_close_matches(name, names, n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"Its columns are {_listed(names)}."
            raise UserError(f"{self.source} has no column {name!r}. {hint}")
        return found

    def is_text(self, name: str) -> bool:
        """False for numbers, and for numbers with a few stray words, which `numbers` then points out."""
        cells = self.frame[self.find(name)]
        if cells.dtype != pl.String:
            return False
        counts = cells.alias("cell").drop_nulls().value_counts()
        spellings = number_spellings(counts["cell"])
        is_number = parse_numbers(spellings, ".").is_not_null() | parse_numbers(spellings, ",").is_not_null()
        numbers = counts["count"].filter(is_number).sum()
        words = counts["count"].filter(~is_number & spellings.is_not_null()).sum()
        return numbers <= words or words > max(1, numbers // 10)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN for an empty cell. A word or an infinity is an error."""
        cells = self._cells(name)
        numbers = self._parse_numbers(cells) if cells.dtype == pl.String else cells
        values = numbers.cast(pl.Float64).to_numpy()
        if (is_huge := np.abs(values) > LARGEST).any():
            self._refuse(cells, int(is_huge.argmax()), "is infinite or too large. Mend or empty the cell")
        return values

    def texts(self, name: str) -> pl.Series:
        """Null for an empty cell. Numbers are spelled plainly, so 1.0 is "1", but 007 keeps its zeros."""
        cells = _as_texts(self._cells(name))
        if self.frame[cells.name].dtype != pl.String or not are_padded(
            distinct := cells.unique().drop_nulls()
        ):
            return cells
        # A spreadsheet drops the zeros, so 7 beside 007 is the same thing.
        longest = {text.lstrip("0"): text for text in sorted(distinct, key=len)}
        return cells.replace({text: longest[text.lstrip("0")] for text in distinct})

    def spelled_times(self, name: str) -> pl.Series:
        """The cells as they are, but with a `date` column joined to times of day."""
        cells = self._cells(name)
        if self.is_text(name) and (date := self.get("date")) and date != cells.name and is_time_of_day(cells):
            return (self.texts(date).fill_null("") + " " + cells).alias(cells.name)
        return cells

    def times(self, name: str, day_first: bool | None = None) -> NDArray[np.float64]:
        """Numbers as they are, and dates as seconds since 1970 (in UTC unless they name a zone)."""
        cells = self._cells(name)
        if cells.has_nulls():
            self._refuse(cells, cells.is_null().arg_true()[0], "is empty. Give the row a time or remove it")
        if not self.is_text(name):
            return self.numbers(name)
        cells = self.spelled_times(name)
        try:
            return parse_times(cells, day_first)
        except TimeError as error:
            self._refuse(cells, error.row, str(error))

    def records(self, columns: Sequence[Column]) -> Records:
        """One float32 for each of `columns`, which are matched by name."""
        missing = [column.name for column in columns if self.get(column.name) is None]
        if len(missing) > 1 and self.has_header:
            raise UserError(f"{self.source} lacks columns that the model needs: {_listed(missing)}.")
        records = np.empty((len(columns), len(self)), np.float32)
        for values, column in zip(records, columns, strict=True):
            values[:] = self._text_codes(column) if column.is_text else self.numbers(column.name)
        return np.ascontiguousarray(records.T)

    def label_column(self, name: str | None = None) -> str:
        """`name`, or else the column that is called as labels usually are."""
        if name is not None:
            return self.find(name)
        found = next(filter(None, map(self.get, known.LABEL_NAMES)), None)
        if found is None:
            raise UserError(
                f"{self.source} has no column that is called label or class. "
                f"Name one with --label: {_listed(self.frame.columns)}."
            )
        return found

    def labels(self, name: str | None = None, classes: Sequence[str] = ()) -> NDArray[np.str_]:
        """One label a row. Spellings of one label become that in `classes`, or else the commonest."""
        cells = self.texts(self.label_column(name))
        if cells.has_nulls():
            self._refuse(cells, cells.is_null().arg_true()[0], "is empty. Label the row or remove it")
        counts = cells.alias("cell").value_counts().sort("count", "cell", descending=[True, False])
        usual: dict[str, str] = {}
        for spelling in [*classes, *counts["cell"]]:
            usual.setdefault(label_key(spelling), spelling)
        spellings = np.array([usual[label_key(spelling)] for spelling in counts["cell"]])
        return spellings[cells.cast(pl.Enum(counts["cell"])).to_physical().to_numpy()]

    def nodes(self) -> NDArray[np.int64]:
        """WSN-DS only: each row's node, which is the last three digits of its id unless a column says."""
        if self.get("node"):
            return np.nan_to_num(self.numbers("node")).astype(np.int64)
        return np.nan_to_num(self.numbers("id")).astype(np.int64) % 1000

    def runs(self) -> NDArray[np.int64]:
        """WSN-DS only: each row's simulation run, from 0. One starts with each file and where Time falls."""
        starts = (np.diff(self.times("Time")) < 0) | (np.diff(self.parts()) > 0)
        return np.concatenate([[0], np.cumsum(starts)])

    def _cells(self, name: str) -> pl.Series:
        name = self.find(name)
        if part := self._lacking.get(name):
            raise UserError(f"{part.source} has no column {name!r}, though other files do. Add it there.")
        return self.frame[name]

    def _parse_numbers(self, cells: pl.Series) -> pl.Series:
        """A column that was left as text has a fault, unless it is empty or holds true and false."""
        spellings = number_spellings(cells).replace({"true": "1", "false": "0"})
        readings = [parse_numbers(spellings, decimal) for decimal in ".,"]
        numbers = min(readings, key=pl.Series.null_count)
        if (is_bad := numbers.is_null() & spellings.is_not_null()).any():
            self._refuse(cells, is_bad.arg_true()[0], "is not a number. Mend or empty the cell")
        if (
            readings[0].null_count() == readings[1].null_count()
            and (differ := readings[0] != readings[1]).any()
        ):
            reason = (
                "may have a decimal or a thousands mark. Save numbers with a decimal point and no grouping"
            )
            self._refuse(cells, differ.arg_true()[0], reason)
        return numbers

    def _text_codes(self, column: Column) -> NDArray[np.float32]:
        cells = self.texts(column.name)
        distinct = cells.unique().drop_nulls()
        categories = pl.Series(column.categories, dtype=pl.String)
        keys = categories
        if self.frame[cells.name].dtype != pl.String:
            # Where this file holds only numbers, 7 stands for the category "007".
            keys = _as_texts(categories.cast(pl.Float64, strict=False)).fill_null(categories)
        usual = {label_key(key): category for key, category in zip(keys, categories, strict=True)}
        seen = set(map(text_code, column.categories))
        codes = pl.Series(
            [
                text_code(text if text_code(text) in seen else usual.get(label_key(text), text))
                for text in distinct
            ],
            dtype=pl.Float32,
        )
        return cells.replace_strict(distinct, codes, default=None, return_dtype=pl.Float32).to_numpy()

    def _refuse(self, cells: pl.Series, row: int, reason: str) -> NoReturn:
        shown = "the cell" if cells[row] is None else repr(str(cells[row])[:60])
        raise UserError(f"{self.place(row, cells.name)}: {shown} {reason}.")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:25])) + (f" and {len(names) - 25} more" if names[25:] else "")


def _as_texts(cells: pl.Series) -> pl.Series:
    texts = cells.cast(pl.String)
    return texts.str.strip_suffix(".0") if cells.dtype.is_float() else texts


def _by_key(names: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(column_key(name), []).append(name)
    return groups


def _stack(parts: list[Part]) -> pl.DataFrame:
    """Each column is spelled as in the first file that has it, and is text if it is text in any file."""
    spellings: dict[str, str] = {}
    for part in parts:
        unique = {names[0]: key for key, names in _by_key(part.frame.columns).items() if len(names) == 1}
        part.frame = part.frame.rename(
            {name: spellings.setdefault(key, name) for name, key in unique.items()}
        )
    texts = {
        column.name
        for part in parts
        for column in part.frame
        if column.dtype == pl.String and column.null_count() < len(column)
    }
    frames = [part.frame.with_columns(_retyped(column, texts) for column in part.frame) for part in parts]
    return pl.concat(frames, how="diagonal_relaxed", rechunk=False)


def _retyped(column: pl.Series, texts: set[str]) -> pl.Series:
    if column.name in texts:
        return _as_texts(column)
    return column.cast(pl.Int64) if column.dtype == pl.String else column
