"""Reading text whose cells are set apart by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from motewatch.errors import UserError
from motewatch.tables import limits
from motewatch.tables.cells import is_value
from motewatch.tables.layout import SAMPLE_ROWS, Row, find_layout, name_columns, note_skipped, usual_width
from motewatch.tables.part import Part, numbered_names

SAMPLE_BYTES = 1 << 20
WINDOWS_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254",
                     "cp1255", "cp1256", "cp1257", "cp932", "gb18030", "cp949", "cp950"]  # fmt: skip


@dataclass(frozen=True)
class Dialect:
    separator: str
    is_aligned: bool = False  # a run of blanks is one separator
    quote: str = '"'
    comment: str = "#"

    def rows(self, source: str, data: bytes, after_line: int = 0) -> Iterator[tuple[int, Row]]:
        """Yield (line number, cells) of each row that is not empty."""
        lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="\n")
        lines = islice(lines, after_line, None)
        if self.is_aligned:
            lines = (line.replace("\t", " ").strip() for line in lines)
        pads = self.is_aligned or self.separator != " "
        reader = csv.reader(lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=pads)
        line = after_line + 1
        try:
            for row in reader:
                if "".join(row).strip(" \t\x00\x1a"):
                    yield line, row
                line = after_line + reader.line_num + 1
        except csv.Error as error:
            raise UserError(f"{source}, row {line}: a cell never ends ({error}). Close its quote.") from error

    def is_remark(self, row: Row, width: int) -> bool:
        first = row[0].lstrip()
        is_comment = first.startswith(self.comment) and (len(row) != width or self.separator == " ")
        return is_comment or first.startswith(("```", "sep="))


def to_utf8(source: str, data: bytes) -> bytes:
    """As UTF-8 without a byte-order mark, with plain line ends."""
    if not data.isascii() or b"\0" in data[:2]:
        try:
            data.decode()
        except UnicodeDecodeError:
            data = _recode(source, data)
        else:
            data = _recode(source, data) if b"\0" in data[:2] else data.removeprefix(b"\xef\xbb\xbf")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _recode(source: str, data: bytes) -> bytes:
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=WINDOWS_ENCODINGS).best()
    if match is None:
        raise UserError(f"{source} is not a table: give CSV or other text, Parquet, Excel or ARFF.")
    return str(match).encode()


def read_delimited(source: str, data: bytes, header: bool | None) -> Part:
    head = data[:SAMPLE_BYTES]
    head = head if len(data) <= SAMPLE_BYTES else head[: head.rfind(b"\n") + 1] or head
    dialect = _find_dialect(source, head)
    sample = list(islice(dialect.rows(source, head), SAMPLE_ROWS))
    if not sample:
        raise UserError(f"{source} is empty.")
    width = usual_width([row for _, row in sample])
    limits.check_shape(source, 1, width)
    sample = [(line, _as_header(row, width)) for line, row in sample]
    sample = [(line, row) for line, row in sample if not dialect.is_remark(row, width)] or sample
    lines, rows = [line for line, _ in sample], [row for _, row in sample]
    layout = find_layout(rows, header)
    if layout.first_data >= len(rows):
        raise UserError(f"{source} has a header but no rows.")
    names = None if layout.header is None else rows[layout.header]
    if names is not None:
        names = _fit_header(names, width)
        width = len(names)
    part = read_body(source, data, dialect, lines[layout.first_data], width)
    part.has_header = names is not None
    if names is not None:
        name_columns(part, names)
    note_skipped(part, layout, lines)
    return part


def _as_header(row: Row, width: int) -> Row:
    """Mend a header that is written as a comment, or with spaces above data that has tabs."""
    if any(map(is_value, row)):
        return row
    if len(row) == 1 and width > 2 and len(row[0].split()) == width and "#" not in row[0][:1]:
        return row[0].split()
    if row[0] == "#" and len(row) == width + 1:
        return row[1:]
    return [row[0].removeprefix("# "), *row[1:]] if len(row) == width else row


def _fit_header(names: Row, width: int) -> Row:
    while len(names) > width and not names[-1].strip():
        names = names[:-1]
    return names


def _find_dialect(source: str, head: bytes) -> Dialect:
    """The separator that splits most rows evenly. Spaces must also yield more numbers, as texts hold them."""
    head = re.sub(rb"(?m)^#.*\n", b"", head) or head

    def merit(dialect: Dialect) -> tuple[int, float]:
        rows = [row for _, row in islice(dialect.rows(source, head), 60)]
        width = usual_width(rows) if rows else 1
        even = [row for row in rows if len(row) == width > 1]
        cells = [cell for row in even[-10:] for cell in row[:50]]
        return len(even), sum(map(is_value, cells)) / max(len(cells), 1)

    merits = {
        dialect: merit(dialect) for dialect in map(Dialect, "\t;|,") if dialect.separator.encode() in head
    }
    best = max(merits, key=lambda dialect: merits[dialect][0], default=Dialect(","))
    even_rows, values = merits.get(best, (0, 0.0))
    if b" " in head:
        spaces = _space_dialect(head)
        even_by_spaces, values_by_spaces = merit(spaces)
        if even_by_spaces >= max(even_rows, 1) and values_by_spaces > values:
            return spaces
    return best if even_rows else Dialect(",")


def _space_dialect(head: bytes) -> Dialect:
    """Two spaces in a row are an empty cell if every row has as many spaces, and alignment if not."""
    lines = [line for line in head.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()] or [b""]
    lines = lines[len(lines) // 4 :]
    widths = {line.count(b" ") + 1 for line in lines}
    return Dialect(" ", is_aligned=widths != {max(len(line.split()) for line in lines)})


def read_body(source: str, data: bytes, dialect: Dialect, first_line: int, width: int) -> Part:
    """The rows from `first_line` on, in numbered columns. Plain numbers are parsed, and the rest is text."""
    line_count = data.count(b"\n") + (not data.endswith(b"\n"))
    limits.check_shape(source, line_count, width)
    lines: Sequence[int] = range(first_line, line_count + 1)
    frame = None if dialect.is_aligned else _read_regular(data, dialect, lines, width)
    if frame is None:
        regular, lines = _make_regular(source, data, dialect, first_line, width)
        frame = _parse(regular, Dialect(","), 0, width)
    return Part(source, frame, lines, separator=dialect.separator)


def _read_regular(data: bytes, dialect: Dialect, lines: Sequence[int], width: int) -> pl.DataFrame | None:
    """The fast way, for a file with one full row on each line. None if it is not such a file."""
    if not lines or b" " + dialect.quote.encode() in data:
        return None
    try:
        frame = _parse(data, dialect, lines[0] - 1, width)
    except pl.exceptions.PolarsError:
        return None
    if frame.height != len(lines):
        return None
    if frame[:, -1].has_nulls():
        # Polars pads a short row with nulls, so count the separators.
        start = sum(map(len, islice(io.BytesIO(data), lines[0] - 1)))
        is_full = data.count(dialect.separator.encode(), start) == frame.height * (width - 1)
        has_empty_rows = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
        if not is_full or has_empty_rows or data.find(dialect.quote.encode(), start) >= 0:
            return None
    last = frame[:, -1]
    return None if last.dtype == pl.String and (last.str.strip_chars() == "").any() else frame


def _make_regular(
    source: str, data: bytes, dialect: Dialect, first_line: int, width: int
) -> tuple[bytes, Sequence[int]]:
    """Rewrite as plain CSV without empty rows and remarks, and name the first row that does not fit."""
    output = io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(output, lineterminator="\n")
    lines = array("i")
    for line, row in dialect.rows(source, data, first_line - 1):
        if dialect.is_remark(row, width):
            continue
        if len(row) < width or "".join(row[width:]).strip():
            raise UserError(
                f"{source}, row {line}: {len(row)} cells where the table has {width} columns. "
                "Mend or remove that row; a cell that holds the separator needs quotes."
            )
        if "\n" in row[-1] and (len(row[-1]) > 1 and row[-1].count(dialect.separator) >= width - 1 > 0):
            raise UserError(
                f"{source}, row {line}: a quote is not closed, so the next rows fall into its cell."
            )
        writer.writerow(row[:width])
        lines.append(line)
    if not lines:
        raise UserError(f"{source} has a header but no rows.")
    output.flush()
    return buffer.getvalue(), lines


def _parse(data: bytes, dialect: Dialect, skip_lines: int, width: int) -> pl.DataFrame:
    """Only columns that are not plain numbers throughout are held as text, which takes more memory."""
    names = numbered_names(width)

    def read(types: Sequence[type[pl.DataType]], **options: object) -> pl.LazyFrame:
        return pl.scan_csv(
            data,
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote,
            skip_lines=skip_lines,
            schema=dict(zip(names, types, strict=True)),
            **options,  # type: ignore[arg-type]
        )

    texts = read([pl.String] * width)
    frame = read(_likely_types(texts.head(1000).collect()), ignore_errors=True).collect()
    doubtful = [column.name for column in frame if column.dtype != pl.String and column.has_nulls()]
    return frame.with_columns(texts.select(doubtful).collect()) if doubtful else frame


def _likely_types(sample: pl.DataFrame) -> list[type[pl.DataType]]:
    # Beside decimal commas, 1.234 may be a thousand and more.
    has_commas = sample.select(pl.any_horizontal(pl.all().str.contains(r"^[-\d. ]*\d,\d+$").any())).item()
    candidates = [pl.Int64] if has_commas else [pl.Int64, pl.Float64]
    fits = {
        kind: sample.select(pl.all().str.strip_chars_start().cast(kind, strict=False)) for kind in candidates
    }
    return [
        next((kind for kind in candidates if not fits[kind][name].has_nulls()), pl.String)
        for name in sample.columns
    ]
