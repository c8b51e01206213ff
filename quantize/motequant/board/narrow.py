"""Scaling a layer's sums exactly where a multiplication keeps only its low 32 bits.

The multiplier is cut into limbs of 10, 10 and 11 bits. Horner's rule then gives sum * multiplier >> 30
without overflow, if the sum is small enough, and both roundings fold into one addition and one shift:

    q = ((sum * m0 >> 10) + sum * m1 >> 10) + sum * m2 >> 10
    level = q + offset - 2 * (sum < 0) >> shift
"""

import numpy as np

from motequant.fixedpoint import Integers, Scaling
from motequant.program import Dense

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


def thresholds(step: Dense, limit: int) -> Integers:
    """By level above the lowest, and channel: the least sum within ±`limit` to reach it, or limit + 1."""
    levels = np.arange(min(step.low + 1, step.high), step.high + 1)[:, None] - step.zero
    below = np.full((len(levels), step.channels), -limit - 1)
    for bit in reversed(range(limit.bit_length() + 1)):
        trial = below + (1 << bit)
        below = np.where((trial <= limit) & (step.scaling.apply(trial) < levels), trial, below)
    return below + 1


def two_limbs(step: Dense, channel: int, edges: Integers) -> tuple[int, int, int, int, int] | None:
    """Constants for (low * sum >> bits) + high * sum + offset >> shift, if that is exact up to the last edge.

    Sums must not be negative. Both sides rise with the sum, so agreeing around every edge proves it.
    """
    scaling = Scaling(*(column[channel] for column in step.scaling))
    right, end = int(scaling.right), max(int(edges[-1]), 1)
    bits = min(31 - end.bit_length(), 15)
    offset = (1 + (1 << right) + (step.zero << (right + 1))) << (bits - 1)
    sums = np.clip([0, end, *edges, *(edges - 1)], 0, end - 1)
    for nudge in (0, 1):
        high, low = divmod((int(scaling.multiplier) >> (31 - 2 * bits)) + nudge, 1 << bits)
        totals = (low * sums >> bits) + high * sums + offset
        exact = np.array_equal(totals >> (right + bits), scaling.apply(sums) + step.zero)
        if exact and offset < 2**30 and totals.max() < 2**31 and right + bits < 32:
            return low, high, bits, offset, right + bits
    return None
