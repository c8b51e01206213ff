"""Turning packed records back into numbers."""

from array import array
from collections.abc import Sequence

import numpy as np

from mote.unpacking import unpack
from motewatch.models import Records


def unpack_records(packed: Sequence[bytes], width: int) -> Records:
    """Rows by columns, in the order of the records' layout."""
    records = np.empty((len(packed), width), np.float32)
    words, places = array("I", bytes(4 * width)), bytes([*range(width), 255])
    values = np.frombuffer(words, np.float32)
    for row, data in enumerate(packed):
        unpack(data, 0, words, places)
        records[row] = values
    return records
