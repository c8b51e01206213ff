"""What differs between viper and plain bytecode, and the pieces of arithmetic that routines share.

Routines read `data` (constant bytes) and `words` (constant integers) from the offsets `weights` and
`constants`, and work on `memory` from `source` to `target`. Bytecode allocates for any integer of 2**30
or more, so no value here gets that large.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from motequant.board.ladder import Routine
from motequant.board.narrow import NARROW_LIMIT, limbs
from motequant.fixedpoint import Integers, Scaling
from motequant.program import Dense
from motequant.templates import block

MAX_GROUP = 32  # sums in the making at one time
OPERAND = re.compile(r"\b(?!int\b|ptr8\b)\w+")


@dataclass(frozen=True)
class Dialect:
    native: bool

    @property
    def sum_limit(self) -> int:
        return NARROW_LIMIT if self.native else NARROW_LIMIT >> 1

    def routine(self, code: str, data: ArrayLike = (), words: ArrayLike = (), cost: float = 0) -> Routine:
        tables = (np.asarray(data, np.uint8).tobytes(), np.asarray(words, "<i4").tobytes())
        size = len(OPERAND.findall(code)) * (4.7 if self.native else 2.1)
        return Routine(code, round(size), tables, cost)


def busy_share(step: Dense) -> float:
    """Of the inputs, how many are expected not to be zero."""
    return 0.5 if step.sparse else 1


# high * 2**16 + low = (a1 * 2**16 + a0) * (m2 * 2**20 + m1 * 2**10 + m0) >> 30
WIDE_PRODUCT = block("""
    high = a1 * m0
    low = (a0 * m0 >> 10) + ((high & 1023) << 6) + a0 * m1
    high = (high >> 10) + a1 * m1
    low = (low >> 10) + ((high & 1023) << 6) + a0 * m2
    high = (high >> 10) + a1 * m2
    low = (low >> 10) + ((high & 1023) << 6)
    high >>= 10
""")
ROUNDED_PRODUCT = "(high << 15) + (low + 1 >> 1)"


def rounding_shift(name: str, bits: str) -> str:
    return f"if {bits}:\n    {name} = ({name} + ({name} >> 31) >> {bits} - 1) + 1 >> 1"


def general_constants(scaling: Scaling) -> Integers:
    return np.column_stack([scaling.left, *limbs(scaling.multiplier), scaling.right])


def scale_generally(constants: list[str]) -> str:
    """Scale `value` by any factor, given expressions for a row of `general_constants`."""
    left, m0, m1, m2, right = constants
    return block(
        f"""
        value <<= {left}
        a1 = value >> 16
        a0 = value & 65535
        m0 = {m0}
        m1 = {m1}
        m2 = {m2}
        $product
        value = {ROUNDED_PRODUCT}
        $shift
        """,
        product=WIDE_PRODUCT,
        shift=rounding_shift("value", right),
    )


def clamp(low: int | str, high: int | str) -> str:
    return f"if value < {low}:\n    value = {low}\nelif value > {high}:\n    value = {high}"
