"""The input encoding: from a raw record (one float32 a column) to a network's int8 inputs.

It works on the floats' bit patterns in 32-bit integers, so host and board agree exactly and the
board needs no floating point. Those patterns sort as the numbers do, and grow like a logarithm.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

COLD, HOT = -128, 127


def order_keys(values: ArrayLike) -> NDArray[np.int64]:
    """Integers that sort as the float32 values do. Both zeros give 0."""
    bits = np.ascontiguousarray(values, np.float32).view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


class Segment(NamedTuple):
    """From `start` to the next segment: level + (((key - start) >> shift) * slope >> 16)."""

    start: int
    level: int
    shift: int  # brings key - start under 2**12
    slope: int  # under 2**16


@dataclass(frozen=True)
class Curve:
    """One input: a rising curve of one column, straight (in keys) between knots and flat beyond them."""

    column: int
    knots: tuple[float, ...]  # rising float32 values
    levels: tuple[int, ...]  # int8, never falling, one for each knot
    missing: int  # the level of NaN

    width = 1

    def segments(self) -> list[Segment]:
        keys, levels = order_keys(self.knots).tolist(), list(self.levels)
        if keys[0] < 0 < keys[-1] and 0 not in keys:
            # A segment across zero could span more than 31 bits.
            place = int(np.searchsorted(keys, 0))
            levels.insert(place, round(float(np.interp(0, self.knots, levels))))
            keys.insert(place, 0)
        segments = []
        for start, end, level, next_level in zip(keys, keys[1:], levels, levels[1:], strict=False):
            shift = max((end - start).bit_length() - 12, 0)
            slope = ((next_level - level) << 16) // ((end - start) >> shift)
            segments.append(Segment(start, level, shift, min(slope, 0xFFFF)))
        return [*segments, Segment(keys[-1], levels[-1], 0, 0)]

    def encode(self, values: NDArray[np.float32]) -> NDArray[np.int8]:
        start, level, shift, slope = np.array(self.segments()).T
        keys = np.clip(order_keys(values), start[0], start[-1])
        at = np.searchsorted(start, keys, side="right") - 1
        levels = level[at] + (((keys - start[at]) >> shift[at]) * slope[at] >> 16)
        return np.where(np.isnan(values), self.missing, levels).astype(np.int8)[:, None]


def curve_through(column: int, edges: ArrayLike, missing: int) -> Curve:
    """A curve on which each of the 256 levels begins at its edge, to within a quarter of a level."""
    edges = np.asarray(edges, np.float32)
    values = np.unique(np.append(edges, np.zeros(int(edges[0] < 0 < edges[-1]), np.float32)))
    keys, levels = order_keys(values), np.searchsorted(edges, values, side="right") - 1 + COLD
    chosen = sorted({0, len(values) - 1, *np.flatnonzero(keys == 0).tolist()})
    while (errors := np.abs(np.interp(keys, keys[chosen], levels[chosen]) - levels)).max() > 0.25:
        chosen = sorted([*chosen, int(errors.argmax())])
    return Curve(column, tuple(values[chosen].tolist()), tuple(levels[chosen].tolist()), missing)


@dataclass(frozen=True)
class OneHot:
    """One input for each code: HOT where the column holds that code, else COLD."""

    column: int
    codes: tuple[float, ...]  # distinct float32 values

    @property
    def width(self) -> int:
        return len(self.codes)

    def encode(self, values: NDArray[np.float32]) -> NDArray[np.int8]:
        return np.where(values[:, None] == np.array(self.codes, np.float32), np.int8(HOT), np.int8(COLD))


# In the order of the network's inputs. A column may feed several inputs, or none.
Encoding = Sequence[Curve | OneHot]


def encode(encoding: Encoding, records: NDArray[np.float32]) -> NDArray[np.int8]:
    return np.hstack([part.encode(records[:, part.column]) for part in encoding])
