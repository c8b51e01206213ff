"""TFLite Micro's fixed-point arithmetic, on arrays of 64-bit integers that hold 32-bit values.

"Qn" is a signed 32-bit number with n bits before the point.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]

INT32_MAX = 2**31 - 1


class Scaling(NamedTuple):
    """A real factor for each channel: 2**left * (multiplier / 2**31) / 2**right."""

    multiplier: Integers
    left: Integers
    right: Integers

    @classmethod
    def of(cls, factors: ArrayLike) -> "Scaling":
        fraction, exponent = np.frexp(np.atleast_1d(np.asarray(factors, np.float64)))
        multiplier = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
        carried = multiplier == 2**31
        multiplier, shift = multiplier >> carried, exponent.astype(np.int64) + carried
        kept = shift >= -31
        return cls(multiplier * kept, np.maximum(shift, 0), np.maximum(-shift, 0) * kept)

    def apply(self, values: Any) -> Integers:
        """Scale along the last axis, rounding twice as TFLite Micro does."""
        return rounding_shift(high_multiply(values << self.left, self.multiplier), self.right)


def high_multiply(a: Any, b: Any) -> Integers:
    return (a * b + 2**30) >> 31


def rounding_shift(values: Any, bits: Any) -> Integers:
    """Shift right, with ties away from zero."""
    return (values + ((1 << bits) >> 1) - ((values < 0) & (bits > 0))) >> bits


def _saturating_shift(values: Integers, bits: int) -> Integers:
    return np.clip(values << bits, -INT32_MAX - 1, INT32_MAX)


def _constant(value: float, integer_bits: int = 0) -> int:
    return round(value * 2 ** (31 - integer_bits))


NEWTON_START, NEWTON_SLOPE, Q2_ONE = _constant(48 / 17, 2), _constant(-32 / 17, 2), _constant(1, 2)


def exp_of_negative(values: Integers, integer_bits: int) -> Integers:
    """e**x in Q0: a polynomial for the part within a quarter, then one factor for each higher bit."""
    point = 31 - integer_bits
    quarter = 1 << (point - 2)
    part = (values & (quarter - 1)) - quarter
    x = (part << integer_bits) + _constant(1 / 8)
    x2 = high_multiply(x, x)
    higher = high_multiply(rounding_shift(high_multiply(x2, x2), 2) + high_multiply(x2, x), _constant(1 / 3))
    centre = _constant(math.exp(-1 / 8))
    result = centre + high_multiply(centre, x + rounding_shift(higher + x2, 1))
    for power in range(-2, min(integer_bits, 5)):
        is_set = ((part - values) >> (point + power)) & 1
        result = np.where(is_set, high_multiply(result, _constant(math.exp(-(2.0**power)))), result)
    return np.where(values == 0, INT32_MAX, result)


def _two_over_one_plus(values: Integers) -> Integers:
    """From Q0 to Q2, by three steps of Newton's method."""
    half = (values + 2**31) >> 1
    x = NEWTON_START + high_multiply(half, NEWTON_SLOPE)
    for _ in range(3):
        x = x + (high_multiply(x, Q2_ONE - high_multiply(half, x)) << 2)
    return x


def one_over_one_plus(values: Integers) -> Integers:
    return _saturating_shift(_two_over_one_plus(values), 1)


def logistic(values: Integers) -> Integers:
    """From Q4 to Q0."""
    upper = one_over_one_plus(exp_of_negative(-np.abs(values), 4))
    return np.select([values > 0, values < 0], [upper, INT32_MAX - upper], 2**30)


def tanh(values: Integers) -> Integers:
    """From Q4 to Q0. Reading the input as Q5 doubles it."""
    return np.sign(values) * _saturating_shift(
        _two_over_one_plus(exp_of_negative(-np.abs(values), 5)) - Q2_ONE, 2
    )


def input_radius(integer_bits: int, scaling: Scaling) -> int:
    """The largest input that `scaling` keeps within a Q number's range."""
    shift = int(scaling.left[0] - scaling.right[0])
    return math.floor((2**integer_bits - 1) * 2.0 ** (31 - integer_bits - shift))
