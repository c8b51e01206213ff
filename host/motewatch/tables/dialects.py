"""How a text file is written: its encoding, and what sets its cells apart."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from motewatch.errors import UserError
from motewatch.tables.cells import is_value
from motewatch.tables.layout import SAMPLE_ROWS, Row, usual_width

ENCODINGS = [
    "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255",
    "cp1256", "cp1257", "cp932", "gb18030", "cp949", "cp950",
]  # fmt: skip
# Lone accents are too little to guess from, and Western Windows is their likeliest source.
_NOT_WESTERN = rb"\0|[\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{3}"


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


def to_utf8(source: str, data: bytes) -> tuple[bytes, str]:
    """The text as UTF-8 with plain line ends, and the encoding that it had."""
    encoding = "utf_8"
    if b"\0" in data[:2] or not (data.isascii() or _is_utf8(data)):
        from charset_normalizer import from_bytes

        choices = ENCODINGS if re.search(_NOT_WESTERN, data) else ["cp1252"]
        match = from_bytes(data, cp_isolation=choices, threshold=10, preemptive_behaviour=False).best()
        if match is None:
            raise UserError(f"{source} is not a table: give CSV or other text, Parquet, Excel or ARFF.")
        data, encoding = str(match).encode(), match.encoding
    data = data.removeprefix(codecs.BOM_UTF8)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data, encoding


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def find_dialect(source: str, head: bytes) -> Dialect:
    """The separator that splits most rows evenly. Spaces must also yield more numbers, as texts hold them."""
    head = re.sub(rb"(?m)^#.*\n", b"", head) or head

    def merit(dialect: Dialect) -> tuple[int, float]:
        try:
            rows = [row for _, row in islice(dialect.rows(source, head), 60)]
        except UserError:
            return 0, 0.0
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
    """Two spaces in a row are an empty cell if all rows have as many spaces, most of them single."""
    lines = [line for line in head.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()] or [b""]
    lines = lines[len(lines) // 4 :]
    widths = {line.count(b" ") + 1 for line in lines}
    most_cells = max(len(line.split()) for line in lines)
    is_indented = all(line.startswith(b" ") for line in lines)
    return Dialect(" ", is_aligned=is_indented or len(widths) > 1 or max(widths) > 1.25 * most_cells)
