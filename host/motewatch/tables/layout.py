"""Finding the table among what people put around it: titles, a row of units, and totals."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from motewatch.errors import UserError
from motewatch.records import column_key
from motewatch.tables.cells import is_value, is_word
from motewatch.tables.part import Part

Row = list[str]

SAMPLE_ROWS = 200
MAX_SUMMARY_ROWS = 30
SUMMARY_WORDS = {"total", "totals", "grandtotal", "sum", "average", "mean", "median"}


@dataclass(frozen=True)
class Layout:
    """Places count the sample's rows from 0."""

    header: int | None
    units: int | None
    first_data: int


def usual_width(rows: list[Row]) -> int:
    """Judged by the later rows, because titles come first."""
    return Counter(len(row) for row in rows[len(rows) // 2 :]).most_common(1)[0][0]


def find_layout(rows: list[Row], header: bool | None) -> Layout:
    """`rows` are the first rows that are not empty. The header is the fullest row of words above the data."""
    if header is False:
        return Layout(None, None, 0)
    width = usual_width(rows)
    value_columns = _value_columns(rows[len(rows) // 2 :], width)
    first_data = next((at for at, row in enumerate(rows) if _is_data(row, value_columns, width)), len(rows))
    if not value_columns:
        # Without numbers nothing marks the data, so only rows that are mostly empty are titles.
        first_data = next((at for at, row in enumerate(rows) if 2 * _filled(row) > width), 0) + 1
    elif not header and not any(
        _has_words(row, value_columns) and _is_wide(row, width) for row in rows[:first_data]
    ):
        if _is_counting(rows[0], rows[1:]):
            return Layout(0, None, 1)
        fitting = (
            at for at, row in enumerate(rows) if len(row) == width and not _has_words(row, value_columns)
        )
        return Layout(None, None, next((at for at in fitting if any(map(is_value, rows[at]))), 0))
    best = max(range(max(first_data, 1)), key=lambda at: _header_merit(rows[at], width))
    if best + 1 < first_data and _is_units(rows[best + 1], value_columns):
        return Layout(best, best + 1, best + 2)
    return Layout(best, None, best + 1)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _value_columns(rows: list[Row], width: int) -> list[int]:
    columns = zip(*(row for row in rows[:40] if len(row) == width), strict=True)
    return [at for at, cells in enumerate(columns) if sum(map(is_value, cells)) > sum(map(is_word, cells))]


def _has_words(row: Row, value_columns: list[int]) -> bool:
    return any(is_word(row[at]) for at in value_columns if at < len(row))


def _is_wide(row: Row, width: int) -> bool:
    return 2 * _filled(row) >= width


def _is_data(row: Row, value_columns: list[int], width: int) -> bool:
    return 2 * _filled(row) > width and any(map(is_value, row)) and not _has_words(row, value_columns)


def _header_merit(row: Row, width: int) -> tuple[bool, int]:
    return _filled(row) <= width <= len(row), len({cell for cell in row if is_word(cell)})


def _is_counting(row: Row, below: list[Row]) -> bool:
    """Whether it is 0,1,2,... over fractions, as pandas names the columns of an array."""
    numbers = [cell for cell in row if is_value(cell)]
    has_fractions = any("." in cell for other in below[:5] for cell in other)
    return len(numbers) > 2 and numbers == [str(at) for at in range(len(numbers))] and has_fractions


def _is_units(row: Row, value_columns: list[int]) -> bool:
    """Words and no numbers where numbers belong. A full row with one such word is data with a fault."""
    units = [at for at in value_columns if at < len(row) and is_word(row[at])]
    is_blank = not any(map(is_word, row)) and "-" in row
    return not any(map(is_value, row)) and (is_blank or len(units) > (_filled(row) == len(row)))


def name_columns(part: Part, header: Row) -> None:
    """Name the numbered columns. Those with neither name nor values go, and so do exact repeats."""
    columns: dict[str, pl.Series] = {}
    for column, cell in zip(part.frame, header, strict=True):
        name = " ".join(cell.split())
        if not name and column.null_count() == len(column):
            continue
        name = name or column.name
        if name in columns and not column.equals(columns[name]):
            raise UserError(f"{part.source}: two different columns are named {name!r}. Rename one.")
        columns[name] = column
    part.frame = pl.DataFrame(columns)


def note_skipped(part: Part, layout: Layout, lines: list[int]) -> None:
    """A title above a header needs no mention. Rows that could be taken for data do."""
    if layout.units is not None:
        part.note(f"row {lines[layout.units]} holds units, and is not read as data.")
    if layout.header is None and layout.first_data:
        part.note(f"the table starts at row {lines[layout.first_data]}, and has no header.")


def drop_summary(part: Part) -> None:
    """Leave out the totals and averages that a spreadsheet has below its data."""
    tail = part.frame.tail(MAX_SUMMARY_ROWS + 40).cast(pl.String).fill_null("")
    rows = [list(row) for row in tail.iter_rows()]
    value_columns = _value_columns(rows[: max(len(rows) - MAX_SUMMARY_ROWS, len(rows) // 2)], tail.width)
    end = len(rows)
    while end > 1 and _is_summary(rows[end - 1], rows[0], value_columns):
        end -= 1
    if 0 < (count := len(rows) - end) <= MAX_SUMMARY_ROWS:
        first, last = part.lines[-count], part.lines[-1]
        place = f"row {last} is" if count == 1 else f"rows {first} to {last} are"
        part.note(f"{place} a summary ({_first_cell(rows[end])[1]!r}), and not read as data.")
        part.frame, part.lines = part.frame.head(-count), part.lines[:-count]


def _first_cell(row: Row) -> tuple[int, str]:
    return next(((at, cell.strip()) for at, cell in enumerate(row) if cell.strip()), (0, ""))


def _is_summary(row: Row, data_row: Row, value_columns: list[int]) -> bool:
    """It starts with a caption, and has two of: a known caption, one among numbers, fewer cells than data."""
    at, caption = _first_cell(row)
    signs = (column_key(caption) in SUMMARY_WORDS, at in value_columns, _filled(row) < _filled(data_row))
    return is_word(caption) and sum(signs) >= 2 and sum(map(is_word, row)) == 1
