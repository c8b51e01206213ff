"""From paths to one `Table`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from motewatch.errors import UserError
from motewatch.tables import limits
from motewatch.tables.cells import type_columns
from motewatch.tables.formats import part_of_frame, read_parts
from motewatch.tables.known import recognise
from motewatch.tables.part import Part
from motewatch.tables.table import Table
from motewatch.tables.unpack import unpack

Source = Path | str | pl.DataFrame


def read_table(sources: Source | Iterable[Source], header: bool | None = None, quiet: bool = False) -> Table:
    """Read files ("-" is standard input) or frames as one table, with columns matched by name.

    `header` says whether the first row holds names, where that should not be worked out. Rows that
    are not data, such as totals, are reported on standard error unless `quiet`, and in `Table.notes`.
    """
    parts: list[Part] = []
    kinds = set()
    for source in [sources] if isinstance(sources, str | os.PathLike | pl.DataFrame) else sources:
        for part in _parts(source, header):
            if part.frame.is_empty():
                raise UserError(f"{part.source} has a header but no rows.")
            part.frame = type_columns(part.frame, part.separator)
            kinds.add(recognise(part))
            parts.append(part)
            limits.check_shape("The table", sum(len(part.lines) for part in parts), part.frame.width)
    if not parts:
        raise UserError("No table was given. Name at least one file.")
    table = Table(parts, kinds.pop() if len(kinds) == 1 else None)
    for note in [] if quiet else table.notes:
        print(note, file=sys.stderr)
    return table


def _parts(source: Source, header: bool | None) -> list[Part]:
    if isinstance(source, pl.DataFrame):
        return [part_of_frame("The table", source)]
    return [part for name, data in unpack(source) for part in read_parts(name, data, header)]
