"""The one reader and writer of tables. docs/tables.md says what it accepts."""

from motewatch.tables.reader import read_table
from motewatch.tables.table import Table
from motewatch.tables.writer import write_table

__all__ = ["Table", "read_table", "write_table"]
