"""The records that wait for a label, most informative first."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mote.text import text_code
from motewatch.loop.envelope import octaves
from motewatch.loop.labels import Span
from motewatch.models import Column, Records
from motewatch.site import Site, catalog
from motewatch.site.records import unpack_records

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
    words = _words(site) if any(column.is_text for layout in columns.values() for column in layout) else {}
    return [
        {key: value for key, value in dict(rows[place]).items() if key not in ("layout", "packed")}
        | {"values": _named(columns[rows[place]["layout"]], values[place], words)}
        for place in np.lexsort((-rarity, margins, is_repeat))[:limit].tolist()
    ]


def _rarity(records: Records) -> NDArray[np.float64]:
    """How seldom each record's values occur, to within a factor of two."""
    rarity = np.zeros(len(records))
    for cells in octaves(records).T:
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        rarity -= np.log(counts[places] / len(records))
    return rarity


def _words(site: Site) -> dict[int, str]:
    """Heads send a text as its code, and the models know the texts that they were trained on."""
    versions = [row[0] for row in site.db.execute("SELECT version FROM models ORDER BY version DESC LIMIT 3")]
    columns = [column for version in versions for column in catalog.get_model(site, version).columns]
    return {text_code(text): text for column in columns for text in column.categories}


def _named(columns: Sequence[Column], record: Records, words: dict[int, str]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for column, value in zip(columns, record, strict=True):
        if not math.isfinite(value):
            named[column.name] = None
        elif column.is_text:
            named[column.name] = words.get(int(value), f"#{int(value)}")
        else:
            named[column.name] = json.loads(str(value).removesuffix(".0"))  # the float32's shortest spelling
    return named
