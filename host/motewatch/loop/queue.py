"""The records that wait for a label, most informative first."""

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
    """The least sure first and, among equals, the most unusual. Repeats of a record come last."""
    condition, parameters = (where or Span()).condition()
    rows = site.db.execute(
        "SELECT id, head, node, peer, records.time, model, verdict, margin, reason, label, layout, packed"
        f" FROM records LEFT JOIN labels ON record = id WHERE {condition} AND (? OR label IS NULL)"
        " ORDER BY id DESC LIMIT ?",
        [*parameters, labelled_too, max(limit, POOL)],
    ).fetchall()
    layouts = np.array([row["layout"] for row in rows])
    columns = {layout: catalog.get_layout(site, layout) for layout in set(layouts.tolist())}
    values: dict[int, Records] = {}
    rarity = np.zeros(len(rows))
    for layout in columns:
        places = np.flatnonzero(layouts == layout).tolist()
        records = unpack_records([rows[place]["packed"] for place in places], len(columns[layout]))
        values |= zip(places, records, strict=True)
        rarity[places] = _rarity(records)
    first: dict[bytes, int] = {}
    is_repeat = [first.setdefault(row["packed"], place) != place for place, row in enumerate(rows)]
    margins = [_NO_MARGIN if row["margin"] is None else row["margin"] for row in rows]
    texts = known_texts(site, columns.values())
    return [
        {key: value for key, value in dict(rows[place]).items() if key not in ("layout", "packed")}
        | {"values": named_values(columns[rows[place]["layout"]], values[place], texts)}
        for place in np.lexsort(np.array([-rarity, margins, is_repeat]))[:limit].tolist()
    ]


def _rarity(records: Records) -> NDArray[np.float64]:
    """How seldom each record's values occur, to within a factor of two."""
    rarity = np.zeros(len(records))
    for cells in octaves(records).T:
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        rarity -= np.log(counts[places] / len(records))
    return rarity
