"""Writing a table, whole or not at all."""

import gzip
import lzma
import sys
from pathlib import Path
from typing import Any

import polars as pl

from motewatch.errors import UserError
from motewatch.files import atomic_writer

# What a spreadsheet would run as a formula. A signed number is no formula.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^[-+]?[\d.]*([eE][-+]?\d+)?$"
_COMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Parquet if the name ends in .parquet, else CSV, compressed for .gz and .xz. "-" is standard output."""
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".arff"):
        raise UserError(f"Cannot write {path}: end the name in .csv, .csv.gz, .csv.xz or .parquet.")
    if str(path) == "-":
        sys.stdout.flush()
        _write_csv(frame, sys.stdout.buffer)
        return
    with atomic_writer(path) as stream:
        if suffix == ".parquet":
            frame.write_parquet(stream)
        elif suffix in _COMPRESSORS:
            with _COMPRESSORS[suffix](stream, "wb") as packed:
                _write_csv(frame, packed)
        else:
            _write_csv(frame, stream)


def _write_csv(frame: pl.DataFrame, stream: Any) -> None:
    texts = frame.select(pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum())
    frame = frame.with_columns(_as_plain_text(column.cast(pl.String)) for column in texts)
    frame.columns = _as_plain_text(pl.Series(frame.columns, dtype=pl.String)).to_list()
    # In slices through Python's own write, so that a full disk or a closed pipe is an ordinary OSError.
    for start in range(0, max(frame.height, 1), 100_000):
        stream.write(frame.slice(start, 100_000).write_csv(include_header=start == 0).encode())


def _as_plain_text(cells: pl.Series) -> pl.Series:
    distinct = cells.unique().drop_nulls()
    formulas = distinct.filter(distinct.str.contains(_FORMULA) & ~distinct.str.contains(_SIGNED_NUMBER))
    return cells.replace(formulas, "'" + formulas) if len(formulas) else cells
