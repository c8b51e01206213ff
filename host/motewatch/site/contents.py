"""The database as a whole: its size, its soundness, and any of its tables as they lie."""

from collections.abc import Iterator
from typing import Any

from motewatch.site import Site


def table_names(site: Site) -> list[str]:
    return site.column(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name"
    )


def column_types(site: Site, table: str) -> dict[str, str]:
    """`records` comes with its labels."""
    types = dict(site.db.execute("SELECT name, type FROM pragma_table_info(?)", (table,)).fetchall())
    return types | {"label": "TEXT", "label_source": "TEXT"} if table == "records" else types


def pieces(site: Site, table: str, size: int) -> Iterator[list[tuple[Any, ...]]]:
    """One consistent view of one of `table_names`. There is at least one piece, though it may be empty."""
    labelled = "SELECT records.*, label, labels.source FROM records LEFT JOIN labels ON record = records.id"
    cursor = site.db.cursor()
    cursor.row_factory = None
    cursor.execute(labelled if table == "records" else f"SELECT * FROM {table}")
    yield cursor.fetchmany(size)
    yield from iter(lambda: cursor.fetchmany(size), [])


def used_bytes(site: Site) -> int:
    return file_bytes(site) - site.value("PRAGMA freelist_count") * site.value("PRAGMA page_size")


def file_bytes(site: Site) -> int:
    return site.value("PRAGMA page_count") * site.value("PRAGMA page_size")


def soundness(site: Site) -> str:
    """SQLite's verdict: "ok", or else the first fault."""
    return site.value("PRAGMA quick_check")
