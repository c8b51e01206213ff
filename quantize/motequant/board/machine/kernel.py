"""A routine of a network as machine code, and the integer code that several share.

A kernel is called with the addresses of its source, its target and its tables. Nothing in it depends on
where those lie, so layers of one shape share one.
"""

import ast
from dataclasses import dataclass, field
from functools import lru_cache
from textwrap import dedent

import numpy as np
from numpy.typing import ArrayLike

from motequant.board.ladder import Routine
from motequant.fixedpoint import Integers, Scaling
from motequant.machine import linking
from motequant.machine.assembler import assemble
from motequant.machine.language import check
from motequant.machine.program import Processor

# By any factor, given the address of a row of `general_constants`. Ties round away from zero.
SCALE = """
def scale(value: int, constants: int) -> int:
    value = high_multiply(value << ptr32(constants)[0], ptr32(constants)[1])
    places = ptr32(constants)[2] - 1
    if places >= 0:
        value = (value + (value >> 31) >> places) + 1 >> 1
    return value
"""


@dataclass(frozen=True)
class Kernel(Routine):
    compiled: linking.Routine = field(compare=False, kw_only=True)


def compiled(source: str, processor: Processor, tables: tuple[bytes, ...] = (), cost: float = 0) -> Kernel:
    """`source` is raw integer code with a function `kernel`, which may call `scale`."""
    return assembled(_compile(source, processor), processor, tables, cost)


def assembled(
    routine: linking.Routine, processor: Processor, tables: tuple[bytes, ...], cost: float
) -> Kernel:
    callees = (line for name, each in routine.with_callees().items() for line in (f"{name}:", *each.lines))
    code = "\n".join([*routine.lines, *callees])
    return Kernel(code, _size(code, processor), tables, cost, compiled=routine)


@lru_cache(256)  # the steps of a recurrent layer ask for the same code
def _compile(source: str, processor: Processor) -> linking.Routine:
    module = check(ast.parse(SCALE + dedent(source)), is_raw=True)
    return linking.Compiler(module, processor).routine("kernel")


@lru_cache(256)
def _size(code: str, processor: Processor) -> int:
    lines = processor.polish([";", *code.splitlines()])
    return sum(len(data) for _, data in assemble("\n".join(lines), processor))


def words(values: ArrayLike) -> bytes:
    return np.asarray(values, np.int64).astype("<u4").tobytes()


def general_constants(scaling: Scaling) -> Integers:
    return np.column_stack([scaling.left, scaling.multiplier, scaling.right])


def grouped(rows: Integers, groups: int, size: int) -> Integers:
    """The last group is filled up with copies, whose results land in the slack past the real ones."""
    return np.pad(rows, [(0, groups * size - len(rows)), (0, 0)], "wrap").reshape(groups, size, -1)


def used_lanes(column: Integers) -> list[int]:
    """The sums that an input reaches in any group. A fused pool leaves some out."""
    return np.flatnonzero(column.any(axis=0)).tolist()
