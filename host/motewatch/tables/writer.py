"""Writing a table, whole or not at all."""

import gzip
import lzma
import sys
import tempfile
from collections.abc import Iterable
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
    write_pieces([frame], path)


def write_pieces(frames: Iterable[pl.DataFrame], path: Path | str) -> None:
    """As `write_table`, for a table that need not fit in memory: one or more frames with the same columns."""
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".arff"):
        raise UserError(f"Cannot write {path}: end the name in .csv, .csv.gz, .csv.xz or .parquet.")
    if str(path) == "-":
        sys.stdout.flush()
        _write_csv(frames, sys.stdout.buffer)
        return
    with atomic_writer(path) as stream:
        if suffix == ".parquet":
            _write_parquet(frames, stream)
        elif suffix in _COMPRESSORS:
            with _COMPRESSORS[suffix](stream, "wb") as packed:
                _write_csv(frames, packed)
        else:
            _write_csv(frames, stream)


def _write_parquet(frames: Iterable[pl.DataFrame], stream: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        parts = []
        try:
            for number, frame in enumerate(frames):
                parts.append(Path(scratch, f"{number}.parquet"))
                frame.write_parquet(parts[-1], compression="lz4")
            pl.scan_parquet(parts, glob=False).sink_parquet(stream)
        except pl.exceptions.ComputeError as error:  # which is how Polars reports a full disk
            raise OSError(str(error).splitlines()[0]) from error


def _write_csv(frames: Iterable[pl.DataFrame], stream: Any) -> None:
    for number, frame in enumerate(frames):
        _append_csv(frame, stream, with_header=number == 0)


def _append_csv(frame: pl.DataFrame, stream: Any, with_header: bool) -> None:
    texts = frame.select(pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum())
    frame = frame.with_columns(_as_plain_text(column.cast(pl.String)) for column in texts)
    frame.columns = _as_plain_text(pl.Series(frame.columns, dtype=pl.String)).to_list()
    # In slices through Python's own write, so that a full disk or a closed pipe is an ordinary OSError.
    for start in range(0, max(frame.height, 1), 100_000):
        stream.write(
            frame.slice(start, 100_000).write_csv(include_header=with_header and start == 0).encode()
        )


def _as_plain_text(cells: pl.Series) -> pl.Series:
    distinct = cells.unique().drop_nulls()
    formulas = distinct.filter(distinct.str.contains(_FORMULA) & ~distinct.str.contains(_SIGNED_NUMBER))
    return cells.replace(formulas, "'" + formulas) if len(formulas) else cells
