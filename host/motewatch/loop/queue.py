"""The records that wait for a label, most informative first."""

import sqlite3
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.loop.envelope import octaves
from motewatch.loop.labels import Span
from motewatch.models import Records
from motewatch.site import Site, catalog
from motewatch.site.records import known_texts, named_values, unpack_records

POOL = 10_000  # a short list is chosen from this many of the newest
_NO_MARGIN = 128  # puts evidence and collected records after the unsure, and before the sure


def waiting(
    site: Site, limit: int = 50, where: Span | None = None, labelled_too: bool = False
) -> list[dict[str, Any]]:
    """The first of `ranked`, as JSON values."""
    rows = ranked(site, limit, where, labelled_too)
    columns = {layout: catalog.get_layout(site, layout) for layout in {row["layout"] for row in rows}}
    texts = known_texts(site, columns.values())
    found = [dict(row) for row in rows]
    for record in found:
        layout = columns[record.pop("layout")]
        record["values"] = named_values(layout, unpack_records([record.pop("packed")], len(layout))[0], texts)
    return found


def ranked(site: Site, limit: int, where: Span | None, labelled_too: bool) -> list[sqlite3.Row]:
    """The least sure first and, among equals, the most unusual. Repeats of a record come last."""
    condition, parameters = (where or Span()).condition()
    rows = site.db.execute(
        "SELECT id, head, node, peer, records.time, model, verdict, margin, reason, label, layout, packed"
        f" FROM records LEFT JOIN labels ON record = id WHERE {condition} AND (? OR label IS NULL)"
        " ORDER BY id DESC LIMIT ?",
        [*parameters, labelled_too, max(limit, POOL)],
    ).fetchall()
    layouts = np.array([row["layout"] for row in rows])
    rarity = np.zeros(len(rows))
    for layout in set(layouts.tolist()):
        places, width = np.flatnonzero(layouts == layout).tolist(), len(catalog.get_layout(site, layout))
        rarity[places] = _rarity(unpack_records([rows[place]["packed"] for place in places], width))
    first: dict[bytes, int] = {}
    is_repeat = [first.setdefault(row["packed"], place) != place for place, row in enumerate(rows)]
    margins = [_NO_MARGIN if row["margin"] is None else row["margin"] for row in rows]
    return [rows[place] for place in np.lexsort(np.array([-rarity, margins, is_repeat]))[:limit].tolist()]


def _rarity(records: Records) -> NDArray[np.float64]:
    """How seldom each record's values occur, to within a factor of two."""
    rarity = np.zeros(len(records))
    for cells in octaves(records).T:
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        rarity -= np.log(counts[places] / len(records))
    return rarity
