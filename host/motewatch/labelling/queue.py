"""The records that wait for a label, most informative first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.models.envelope import octaves
from motewatch.records.values import Records, unpack_records
from motewatch.site import Site, catalog, records
from motewatch.site.records import Record, Span

POOL = 10_000  # a short list is chosen from this many of the newest
_NO_MARGIN = 128  # puts evidence and collected records after the unsure, and before the sure


def waiting(
    site: Site, limit: int = 50, where: Span | None = None, labelled_too: bool = False
) -> list[dict[str, Any]]:
    """The first of `ranked`, as JSON values."""
    return records.to_json(site, ranked(site, limit, where, labelled_too))


def ranked(site: Site, limit: int, where: Span | None, labelled_too: bool) -> list[Record]:
    """The least sure first and, among equals, the most unusual. Repeats of a record come last."""
    rows = records.newest(site, where or Span(), max(limit, POOL), labelled_too)
    layouts = np.array([row.layout for row in rows])
    rarity = np.zeros(len(rows))
    for layout in set(layouts.tolist()):
        places, width = np.flatnonzero(layouts == layout).tolist(), len(catalog.get_layout(site, layout))
        rarity[places] = _rarity(unpack_records([rows[place].packed for place in places], width))
    first: dict[bytes, int] = {}
    is_repeat = [first.setdefault(row.packed, place) != place for place, row in enumerate(rows)]
    margins = [_NO_MARGIN if row.margin is None else row.margin for row in rows]
    return [rows[place] for place in np.lexsort(np.array([-rarity, margins, is_repeat]))[:limit].tolist()]


def _rarity(values: Records) -> NDArray[np.float64]:
    """How seldom each record's values occur, to within a factor of two."""
    rarity = np.zeros(len(values))
    for cells in octaves(values).T:
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        rarity -= np.log(counts[places] / len(values))
    return rarity
