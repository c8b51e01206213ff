"""Dropping steps that nothing reads, and merging a step into the one before it."""

from dataclasses import replace

import numpy as np

from motequant.program import Dense, Lookup, Pool, Program, Step

MAX_FUSED_POOL = 4  # a window's sums must be in registers together
MAX_ADDED_WEIGHTS = 512


def simplify(program: Program) -> Program:
    readers = np.zeros(program.cell_count, np.int64)
    readers[program.outputs] += 1
    needed: list[Step] = []
    for step in reversed(program.steps):
        if readers[step.outputs.start : step.outputs.stop].any():
            readers[step.inputs] += 1
            needed.append(step)
    steps: list[Step] = []
    for step in reversed(needed):
        if steps and (merged := _merge(steps[-1], step)) and _read_only_by(steps[-1], step, readers):
            steps[-1] = merged
        else:
            steps.append(step)
    return replace(program, steps=tuple(steps))


def _read_only_by(first: Step, second: Step, readers: np.ndarray) -> bool:
    return readers[first.outputs.start : first.outputs.stop].sum() == len(np.unique(second.inputs))


def _merge(first: Step, second: Step) -> Step | None:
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
    positions = hop * np.arange(count)[:, None, None] + np.arange(size)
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
    return replace(
        dense, name=name, inputs=dense.inputs[: (count - 1) * stride + width], outputs=pool.outputs,
        weights=weights.reshape(-1, width), bias=dense.bias.repeat(size), stride=stride, pool=size,
    )  # fmt: skip
