"""Turning packed records back into numbers."""

import json
import math
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mote.text import text_code
from mote.unpacking import unpack
from motewatch.models import Column, Records
from motewatch.site import Site, catalog


def unpack_records(packed: Sequence[bytes], width: int) -> Records:
    """Rows by columns, in the order of the records' layout."""
    records = np.empty((len(packed), width), np.float32)
    words, places = array("I", bytes(4 * width)), bytes([*range(width), 255])
    values = np.frombuffer(words, np.float32)
    for row, data in enumerate(packed):
        unpack(data, 0, words, places)
        records[row] = values
    return records


def known_texts(site: Site, layouts: Iterable[Sequence[Column]]) -> dict[int, str]:
    """Heads send a text as its code, and the models know the texts that they were trained on."""
    if not any(column.is_text for layout in layouts for column in layout):
        return {}
    versions = [row[0] for row in site.db.execute("SELECT version FROM models ORDER BY version DESC LIMIT 3")]
    columns = [column for version in versions for column in catalog.get_model(site, version).columns]
    return {text_code(text): text for column in columns for text in column.categories}


def named_values(columns: Sequence[Column], record: Records, texts: dict[int, str]) -> dict[str, Any]:
    """One record as JSON values."""
    named: dict[str, Any] = {}
    for column, value in zip(columns, record, strict=True):
        if not math.isfinite(value):
            named[column.name] = None
        elif column.is_text:
            named[column.name] = texts.get(int(value), f"#{int(value)}")
        else:
            named[column.name] = json.loads(str(value).removesuffix(".0"))  # the float32's shortest spelling
    return named
