"""Laying a program out in a board's memory, as calls that each read and write unbroken runs of bytes."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from motequant.encoding import Curve, OneHot
from motequant.errors import ModelError
from motequant.program import FIRST_INPUT, Add, Cells, Pool, Program, Step

SLACK = 7  # bytes past its results that a routine may spoil, so that it can work in whole groups
MAX_MEMORY = 1 << 17
RUN_ADDRESS_BITS, MAX_RUN = 18, 4095


@dataclass(frozen=True, eq=False)
class Load(Step):
    """Turns the caller's int8 inputs into levels."""


@dataclass(frozen=True, eq=False)
class Store(Step):
    """Turns levels into the caller's int8 scores."""


@dataclass(frozen=True, eq=False)
class Curves(Step):
    parts: tuple[Curve, ...]


@dataclass(frozen=True, eq=False)
class OneHots(Step):
    parts: tuple[OneHot, ...]


@dataclass(frozen=True, eq=False)
class Gather(Step):
    """Copies scattered cells into a row.

    A run is `length << RUN_ADDRESS_BITS | place`. A place under 256 is a constant to repeat, and any
    other is an address plus 256.
    """

    runs: tuple[int, ...] = ()


@dataclass(frozen=True)
class Call:
    step: Step
    sources: tuple[int, ...]  # addresses: one, but two for an Add, and none if the record is read
    target: int


@dataclass(frozen=True)
class Plan:
    calls: tuple[Call, ...]
    memory_size: int

    @property
    def layers(self) -> tuple[str, ...]:
        return tuple(call.step.name for call in self.calls)


def make_plan(program: Program) -> Plan:
    last = Store("write the scores", program.outputs, range(0))
    free = program.cell_count
    reads: list[tuple[Step, list[Cells]]] = [(step, []) for step in _input_steps(program)]
    for step in (*program.steps, last):
        rows = _rows(step)
        for number, row in enumerate(rows):
            if row[0] < FIRST_INPUT or np.any(np.diff(row) != 1):
                gather = Gather(f"gather {len(row)}", row, range(free, free + len(row)))
                reads.append((gather, []))
                rows[number], free = np.array(gather.outputs), gather.outputs.stop
        reads.append((step, rows))
    addresses, size = _allocate(reads, free)
    if size > MAX_MEMORY:
        raise ModelError(f"The network needs {size >> 10} KB of working memory, too much for a board.")
    calls = []
    for step, rows in reads:
        if isinstance(step, Gather):
            step = replace(step, runs=_runs(step.inputs, addresses))
        sources = tuple(int(addresses[row[0]]) for row in rows)
        calls.append(Call(step, sources, int(addresses[step.outputs.start]) if step.outputs else 0))
    return Plan(tuple(calls), size)


def _input_steps(program: Program) -> list[Step]:
    nothing = np.zeros(0, np.int64)
    if program.encoding is None:
        return [Load("read the inputs", nothing, program.input_cells)]
    steps: list[Step] = []
    start = FIRST_INPUT
    for is_curve, group in groupby(program.encoding, lambda part: isinstance(part, Curve)):
        parts = tuple(group)
        cells = range(start, start + sum(part.width for part in parts))
        if is_curve:
            curves = tuple(part for part in parts if isinstance(part, Curve))
            steps.append(Curves(f"encode {len(parts)} numbers", nothing, cells, curves))
        else:
            texts = tuple(part for part in parts if isinstance(part, OneHot))
            steps.append(OneHots(f"encode {len(parts)} texts", nothing, cells, texts))
        start = cells.stop
    return steps


def _rows(step: Step) -> list[Cells]:
    """The runs that a step's routine reads. A pool takes all first members of its windows first."""
    if isinstance(step, Add):
        return list(step.inputs)
    return [step.inputs.T.ravel() if isinstance(step, Pool) else step.inputs.ravel()]


def _allocate(reads: list[tuple[Step, list[Cells]]], cell_count: int) -> tuple[Cells, int]:
    """Each cell's address. A block of cells takes the first gap that is free for as long as it is needed."""
    born, needed = np.full(cell_count, -1), np.full(cell_count, -1)
    joined = np.zeros(cell_count, bool)  # must follow the cell before it
    for time, (step, rows) in enumerate(reads):
        born[step.outputs] = needed[step.outputs] = time
        joined[step.outputs[1:]] = True
        for row in rows:
            needed[row], joined[row[1:]] = time, True
        if isinstance(step, Gather):
            needed[step.inputs] = time
    starts = FIRST_INPUT + np.flatnonzero(~joined[FIRST_INPUT:])
    blocks = [range(a, b) for a, b in zip(starts, [*starts[1:], cell_count], strict=True) if born[a] >= 0]
    addresses, size = np.zeros(cell_count, np.int64), 0
    taken: list[tuple[int, int, int]] = []  # first address, last address + 1, last use
    for block in sorted(blocks, key=lambda block: born[block.start]):
        length, address = (len(block) + SLACK + 3) & ~3, 0
        taken = sorted(span for span in taken if span[2] >= born[block.start])
        for start, stop, _ in taken:
            if address + length <= start:
                break
            address = stop
        taken.append((address, address + length, needed[block].max()))
        addresses[block], size = np.arange(address, address + len(block)), max(size, address + length)
    return addresses, size


def _runs(cells: Cells, addresses: Cells) -> tuple[int, ...]:
    runs: list[list[int]] = []
    for place in np.where(cells < FIRST_INPUT, cells, addresses[cells] + FIRST_INPUT).tolist():
        start, length = runs[-1] if runs else (-1, MAX_RUN)
        if length < MAX_RUN and place == (start if start < FIRST_INPUT else start + length):
            runs[-1][1] += 1
        else:
            runs.append([place, 1])
    return tuple(length << RUN_ADDRESS_BITS | place for place, length in runs)
