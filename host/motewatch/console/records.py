"""Stored records, with their labels and their values by name."""

from typing import Any

from motewatch.site import Site, catalog
from motewatch.site.records import known_texts, named_values, unpack_records


def find_records(site: Site, condition: str, value: int | None, limit: int) -> list[dict[str, Any]]:
    """The newest that meet an SQL `condition` with one parameter."""
    rows = site.db.execute(
        "SELECT records.*, label FROM records LEFT JOIN labels ON record = id"
        f" WHERE {condition} ORDER BY records.time DESC LIMIT ?",
        (value, limit),
    )
    records = [dict(row) for row in rows]
    layouts = {number: catalog.get_layout(site, number) for number in {each["layout"] for each in records}}
    texts = known_texts(site, layouts.values())
    for record in records:
        columns = layouts[record.pop("layout")]
        record["values"] = named_values(
            columns, unpack_records([record.pop("packed")], len(columns))[0], texts
        )
    return records
