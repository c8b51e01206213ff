"""Running a program on the host. Memory is cells by rows, so every operation runs along many rows."""

from collections.abc import Callable
from functools import singledispatch

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motequant.encoding import encode
from motequant.errors import ModelError
from motequant.fixedpoint import high_multiply, one_over_one_plus, rounding_shift
from motequant.program import (
    ADD_HEADROOM,
    FIRST_INPUT,
    SUM_HEADROOM,
    Add,
    Dense,
    Levels,
    Lookup,
    Pool,
    Program,
    Softmax,
    Step,
)

# From a step's inputs to its results. The last axis of both is the rows.
Kernel = Callable[[Levels], np.ndarray]

VALUES_AT_ONCE = 1 << 17  # of the largest step, which keeps its sums in the processor's cache


def run_numpy(program: Program, rows: ArrayLike) -> NDArray[np.int8]:
    """The int8 outputs for raw float32 records or, if the program has no encoding, for int8 inputs."""
    if program.encoding is not None:
        rows = encode(program.encoding, np.asarray(rows, np.float32))
    inputs = np.asarray(rows, np.int8)
    if inputs.size != len(inputs) * program.input_size:
        raise ModelError(f"The network takes {program.input_size} inputs a row, not {inputs[0].size}.")
    levels = inputs.reshape(len(inputs), program.input_size).view(np.uint8) ^ np.uint8(128)
    kernels = [(step, _kernel(step)) for step in program.steps]
    largest = max((max(len(step.outputs), step.inputs.size) for step in program.steps), default=1)
    chunk = max(min(VALUES_AT_ONCE // largest, 4096, len(levels)), 16)
    memory = np.empty((program.cell_count, chunk), np.uint8)
    memory[:FIRST_INPUT] = np.arange(FIRST_INPUT)[:, None]
    outputs = np.empty((len(levels), program.output_size), np.uint8)
    for start in range(0, len(levels), chunk):
        cells = memory[:, : len(levels) - start]
        cells[FIRST_INPUT : program.input_cells.stop] = levels[start : start + chunk].T
        for step, kernel in kernels:
            results = kernel(cells[step.inputs])
            cells[step.outputs.start : step.outputs.stop] = results.reshape(len(step.outputs), -1)
        outputs[start : start + chunk] = cells[program.outputs].T
    return (outputs ^ np.uint8(128)).view(np.int8)


@singledispatch
def _kernel(step: Step) -> Kernel:
    raise TypeError(f"no kernel for {step.name}")


@_kernel.register
def _dense(step: Dense) -> Kernel:
    # Floats add whole numbers exactly, in any order, while every partial sum fits the mantissa.
    exact = np.float32 if 255 * np.abs(step.weights).sum(axis=1).max() < 2**24 else np.float64
    weights = step.weights.astype(exact)
    windows = step.stride * np.arange(step.positions)[:, None] + np.arange(step.width)
    multiplier, left, right = (column[:, None] for column in step.scaling)
    multiplier = multiplier << left
    nudge = step.bias[:: step.pool, None] * multiplier + 2**30
    offset = ((1 << right) >> 1) + (step.zero << right)
    tie_break = (right > 0) * (step.low < step.zero)

    def run(levels: Levels) -> np.ndarray:
        sums = weights @ levels[windows].astype(exact)
        highest = sums[:, :: step.pool]
        for place in range(1, step.pool):
            highest = np.maximum(highest, sums[:, place :: step.pool])
        # `Scaling.apply`, in place and with the bias and the zero point folded in.
        values = highest.astype(np.int64)
        values *= multiplier
        values += nudge
        values >>= 31
        if tie_break.any():
            values -= (values < 0) & tie_break
        values += offset
        values >>= right
        values.clip(step.low, step.high, out=values)
        return values if step.table is None else step.table[values]

    return run


@_kernel.register
def _lookup(step: Lookup) -> Kernel:
    return step.table.take


@_kernel.register
def _add(step: Add) -> Kernel:
    first, second = step.input_scaling.apply((np.arange(256)[:, None] - step.input_zeros) << ADD_HEADROOM).T

    def run(levels: Levels) -> np.ndarray:
        return (step.scaling.apply(first[levels[0]] + second[levels[1]]) + step.zero).clip(
            step.low, step.high
        )

    return run


@_kernel.register
def _pool(step: Pool) -> Kernel:
    count = step.inputs.shape[1]

    def mean(levels: Levels) -> np.ndarray:
        total = levels.sum(axis=1, dtype=np.int64) - 128 * count
        return np.sign(total) * ((np.abs(total) + count // 2) // count) + 128

    return mean if step.average else lambda levels: levels.max(axis=1)


@_kernel.register
def _softmax(step: Softmax) -> Kernel:
    shares = rounding_shift(step.exponentials, SUM_HEADROOM)

    def run(levels: Levels) -> np.ndarray:
        distances = levels.max(axis=1, keepdims=True) - levels
        total = shares.take(distances, mode="clip").sum(axis=1, keepdims=True)
        bits = np.frexp(total)[1].astype(np.int64)
        reciprocal = one_over_one_plus((total << (32 - bits)) - 2**31)
        scaled = high_multiply(step.exponentials.take(distances, mode="clip"), reciprocal)
        return np.minimum(((scaled >> (bits + 2)) + 1) >> 1, 255)

    return run
