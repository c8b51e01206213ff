"""The largest tables that are read. Anything larger is refused before it fills the memory."""

from motewatch.errors import UserError

MAX_BYTES = 1 << 30  # of one file, once decompressed
MAX_CELLS = 250_000_000
MAX_COLUMNS = 10_000
MAX_ARCHIVE_FILES = 1_000
MAX_NESTING = 3  # an .xlsx in a .zip in a .gz


def check_bytes(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{source} holds over {MAX_BYTES >> 20:,} MB, which is the limit. Split it.")


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise UserError(f"{source} has over {MAX_CELLS:,} cells, which is the limit. Split it.")
