"""Scaling a layer's sums exactly where a multiplication keeps only its low 32 bits.

The multiplier is cut into limbs of 10, 10 and 11 bits. Horner's rule then gives sum * multiplier >> 30
without overflow, if the sum is small enough, and both roundings fold into one addition and one shift:

    q = ((sum * m0 >> 10) + sum * m1 >> 10) + sum * m2 >> 10
    level = q + offset - 2 * (sum < 0) >> shift
"""

import numpy as np

from motequant.fixedpoint import Integers, Scaling
from motequant.program import Dense

NARROW_LIMIT = (1 << 20) - 1  # of a sum
MAX_SHIFT = 20  # keeps the offset under 2**30


def limbs(multiplier: Integers) -> list[Integers]:
    return [multiplier & 1023, multiplier >> 10 & 1023, multiplier >> 20]


def shifts_right(scaling: Scaling) -> bool:
    """True of nearly every trained layer. The others take a slower path that is exact for any factor."""
    return bool(np.all((scaling.right >= 1) & (scaling.right <= MAX_SHIFT)))


def is_narrow(step: Dense, limit: int) -> bool:
    """Whether clamping the sums to ±`limit` changes no result."""
    if not shifts_right(step.scaling):
        return False
    lowest, highest = step.scaling.apply(np.array([[-limit], [limit]])) + step.zero
    return bool(np.all((step.reach <= limit) | (lowest <= step.low) & (highest >= step.high)))


def narrow_constants(step: Dense) -> Integers:
    """For each channel: m0, m1, m2, offset, shift."""
    right = step.scaling.right
    offset = 1 + (1 << right) + (step.zero << (right + 1))
    return np.column_stack([*limbs(step.scaling.multiplier), offset, right + 1])


def is_per_tensor(step: Dense) -> bool:
    return all(np.all(column == column[0]) for column in step.scaling)
