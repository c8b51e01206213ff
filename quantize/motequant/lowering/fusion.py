"""Dropping steps that nothing reads, and merging a step into the one before it."""

from dataclasses import replace

import numpy as np

from motequant.program import Dense, Lookup, Pool, Program, Step

MAX_FUSED_POOL = 4  # a window's sums must be in registers together
MAX_ADDED_WEIGHTS = 512


def simplify(program: Program) -> Program:
    """A fused step does its producer's work too, which leaves that one unread, and so dropped."""
    makers = np.full(program.cell_count, -1)
    readers = np.zeros(program.cell_count, np.int64)
    readers[program.outputs] += 1
    for step in program.steps:
        readers[step.inputs] += 1
    steps: list[Step] = []
    for step in program.steps:
        maker = makers[step.inputs.flat[0]]
        makers[step.outputs] = len(steps)
        if maker >= 0 and readers[step.inputs].max() == 1:
            step = _fuse(steps[maker], step) or step
        steps.append(step)
    return replace(program, steps=_needed(steps, program))


def _needed(steps: list[Step], program: Program) -> tuple[Step, ...]:
    is_read = np.zeros(program.cell_count, bool)
    is_read[program.outputs] = True
    kept = []
    for step in reversed(steps):
        if is_read[step.outputs].any():
            is_read[step.inputs] = True
            kept.append(step)
    return tuple(reversed(kept))


def _fuse(first: Step, second: Step) -> Step | None:
    name = f"{first.name}, {second.name}"
    if isinstance(second, Lookup) and isinstance(first, Dense | Lookup):
        if np.array_equal(second.inputs, first.outputs):
            table = second.table if first.table is None else second.table[first.table]
            return replace(first, name=name, outputs=second.outputs, table=table)
    elif isinstance(second, Pool) and isinstance(first, Dense) and not second.average:
        return _pool_the_sums(first, second, name)
    return None


def _pool_the_sums(dense: Dense, pool: Pool, name: str) -> Dense | None:
    """Scaling never reorders sums, so only the highest of a window needs it.

    One wider window then covers all of a pool's positions, with a shifted copy of the weights for each.
    """
    size, channels = pool.inputs.shape[1], dense.channels
    if dense.pool > 1 or dense.table is not None or size > MAX_FUSED_POOL or len(pool.inputs) % channels:
        return None
    count = len(pool.inputs) // channels
    hop = int(pool.inputs[channels, 0] - pool.inputs[0, 0]) // channels if count > 1 else 1
    first = (int(pool.inputs[0, 0]) - dense.outputs.start) // channels
    positions = first + hop * np.arange(count)[:, None, None] + np.arange(size)
    expected = dense.outputs.start + positions * channels + np.arange(channels)[:, None]
    width = dense.width + (size - 1) * dense.stride
    if (
        hop < 1
        or expected.max() >= dense.outputs.stop
        or not np.array_equal(expected.ravel(), pool.inputs.ravel())
    ):
        return None
    if channels * size * width - dense.weights.size > MAX_ADDED_WEIGHTS:
        return None
    weights = np.zeros((channels, size, width), np.int64)
    for place in range(size):
        weights[:, place, place * dense.stride : place * dense.stride + dense.width] = dense.weights
    stride = hop * dense.stride
    start = first * dense.stride
    return replace(
        dense, name=name, inputs=dense.inputs[start : start + (count - 1) * stride + width], outputs=pool.outputs,
        weights=weights.reshape(-1, width), bias=dense.bias.repeat(size), stride=stride, pool=size,
    )  # fmt: skip
