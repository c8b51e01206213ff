"""Dense layers and convolutions: for each position, for each group of channels, products then a finish.

It is called with r0 at its source, r1 at its target, r2 at the weights, and r3 at each group's biases and
scales, which any look-up table follows. It may change any register.
"""

import re
from collections.abc import Iterator

import numpy as np

from motequant.board.machine.kernel import Kernel, assembled, grouped, words
from motequant.board.thumb.arithmetic import advance, listed, load_words
from motequant.board.thumb.finishes import (
    CONSTANTS_END,
    FRAME_SIZE,
    POSITIONS_LEFT,
    SOURCE,
    SOURCE_STOP,
    TARGET,
    WEIGHTS,
    finish,
)
from motequant.board.thumb.products import MAX_GROUP, BytePairs, ByteSingles, Method, Pairs, Singles
from motequant.fixedpoint import Integers
from motequant.machine.linking import Routine
from motequant.machine.thumb import Thumb
from motequant.machine.thumb.forms import InstructionSet
from motequant.program import Dense


def dense_routines(step: Dense, processor: Thumb) -> Iterator[Kernel]:
    """Every worthwhile blend of method, group size and unrolling."""
    seen = set()
    for method, unrolls in _methods(step, processor.isa):
        for unroll in unrolls:
            if (key := (method, min(unroll, step.width))) not in seen:
                seen.add(key)
                yield _routine(step, *key, processor)


def _methods(step: Dense, isa: InstructionSet) -> Iterator[tuple[Method, tuple[int, ...]]]:
    def even_group(most: int) -> int:
        count = -(-step.channels // max(most // step.pool, 1))
        return -(-step.channels // count) * step.pool

    for group in sorted({even_group(most) for most in (MAX_GROUP, 7, 5)}):
        if isa == InstructionSet.DSP:
            yield Pairs(isa, group), (32, 16, 8)
            yield BytePairs(isa, group), (16, 4)
        else:
            short_reach = isa == InstructionSet.V6M  # of its branches and its offsets
            yield Singles(isa, group, step.sparse), (16, 8, 4) if short_reach else (32, 16, 8, 4)
            yield ByteSingles(isa, group, step.sparse), (4, 1) if short_reach else (8, 4, 1)
    yield ByteSingles(isa, even_group(2), step.sparse), (1,)


def _pair(verb: str, first: str, second: str, slot: int, isa: InstructionSet) -> str:
    if isa > InstructionSet.V6M:
        return f"{verb}d {first}, {second}, [sp, #{slot}]"
    return f"{verb} {first}, [sp, #{slot}]\n{verb} {second}, [sp, #{slot + 4}]"


def _routine(step: Dense, method: Method, unroll: int, processor: Thumb) -> Kernel:
    isa, winners = method.isa, method.sums[:: step.pool]
    groups = -(-step.channels // len(winners))
    ending = finish(step, winners, isa, method.doubles)
    factor = 2 if ending.wants_doubles else 1
    rows = np.column_stack([step.weights, step.bias]) * factor
    if by_difference := step.pool == 2 and isinstance(method, Pairs) and step.reach.max() < 2**29:
        rows[1::2] -= rows[::2]
    products, weights, cost = _products(grouped(rows[:, :-1], groups, method.group), method, unroll)
    scales = ending.constants
    scales = scales.repeat(groups, 0) if len(scales) == 1 else grouped(scales, groups, len(winners))
    biases = grouped(rows[:, -1:], groups, method.group)
    constants = words(np.hstack([biases.reshape(groups, -1), scales.reshape(groups, -1)]))
    repeats = step.positions * groups > 1
    reloads = repeats or isa == InstructionSet.V6M  # where loading the biases takes r0 and r2
    around = f"""
        {_load_biases(method)}
        {_pair("str", "r1", "r3", TARGET, isa)}
        {_pair("ldr", "r0", "r2", SOURCE, isa) * reloads}
        {{products}}
        {f"str r2, [sp, #{WEIGHTS}]" * repeats}
        {_pair("ldr", "r1", "r3", TARGET, isa)}
        {_pool_differences(method.sums) if by_difference else _pool(method.sums, step.pool, isa)}
        {ending.code}
    """
    code = _loops(step, around.replace("{products}", products), method, len(weights), len(constants))
    table = b"" if step.table is None else step.table.tobytes()
    cost += 4 + sum(line.strip()[-1:] not in ("", ":") for line in around.splitlines())
    lines = tuple(filter(None, map(str.strip, code.splitlines())))
    routine = Routine(lines, frozenset(re.findall(r"\br\d+", code)))
    return assembled(routine, processor, (weights, constants + table), step.positions * groups * cost)


def _products(weights: Integers, method: Method, unroll: int) -> tuple[str, bytes, float]:
    """A loop that takes `unroll` inputs a turn, then the inputs left over."""
    groups, size, width = weights.shape
    turns = width // unroll if width > unroll else 0
    lines, stored, cost = [], [], 0.0
    if turns:
        looped = weights[:, :, : turns * unroll].reshape(groups, size, turns, unroll)
        body = method.piece(looped.transpose(0, 2, 1, 3).reshape(-1, size, unroll))
        start = f"mov r1, r0\n{advance('r1', turns * unroll, 'r3', method.isa)}\nstr r1, [sp, #{SOURCE_STOP}]"
        again = f"ldr r1, [sp, #{SOURCE_STOP}]\ncmp r0, r1\nbne inputs<"
        lines += [start * (turns > 1), "inputs:", *body.lines, f"adds r0, #{unroll}", again * (turns > 1)]
        stored.append(body.weights.reshape(groups, -1))
        cost += turns * (body.cost + 4) + 3
    if rest := width - turns * unroll:
        tail = method.piece(weights[:, :, -rest:])
        lines, stored, cost = lines + tail.lines, [*stored, tail.weights], cost + tail.cost
    return "\n".join(lines), np.hstack(stored).tobytes(), cost


def _load_biases(method: Method) -> str:
    if method.isa > InstructionSet.V6M:
        return load_words("r3", method.sums, method.isa)
    lines = []
    for start in range(0, method.group, 4):
        pairs = list(zip(method.sums[start:], ("r0", "r2", "r4", "r5"), strict=False))
        lines.append(f"ldm r3!, {listed([spare for _, spare in pairs])}")
        lines += [f"mov {total}, {spare}" for total, spare in pairs]
    return "\n".join(lines)


def _pool_differences(sums: list[str]) -> str:
    """Where a pair's second sum is its excess over the first, the higher is the first plus any gain."""
    pairs = zip(sums[::2], sums[1::2], strict=True)
    return "\n".join(f"usat {gain}, #31, {gain}\nadd {best}, {gain}" for best, gain in pairs)


def _pool(sums: list[str], size: int, isa: InstructionSet) -> str:
    lines = []
    for lane, other in enumerate(sums):
        if lane % size:
            best = sums[lane - lane % size]
            choose = "bge kept>" if isa == InstructionSet.V6M else "it lt"
            lines += [f"cmp {best}, {other}", choose, f"mov {best}, {other}", "kept:"]
    return "\n".join(lines)


def _loops(step: Dense, group: str, method: Method, weight_bytes: int, constant_bytes: int) -> str:
    isa, results = method.isa, method.group // step.pool
    if step.positions > 1 or step.channels > results:
        group = f"""
            group:
            {group}
            adds r1, #{results}
            ldr r0, [sp, #{CONSTANTS_END}]
            cmp r3, r0
            bne group<
        """
    if step.positions > 1:
        group = f"""
            li r0, #{step.positions}
            position:
            str r0, [sp, #{POSITIONS_LEFT}]
            {group}
            {_pair("ldr", "r0", "r2", SOURCE, isa)}
            {advance("r0", step.stride, "r4", isa)}
            {advance("r1", -(-step.channels % results), "r4", isa)}
            {advance("r2", -weight_bytes, "r4", isa)}
            {advance("r3", -constant_bytes, "r4", isa)}
            {_pair("str", "r0", "r2", SOURCE, isa)}
            ldr r0, [sp, #{POSITIONS_LEFT}]
            subs r0, #1
            bne position<
        """
    once = step.positions == 1 and step.channels <= results
    save = "" if once and isa > InstructionSet.V6M else _pair("str", "r0", "r2", SOURCE, isa)
    end = f"addw r4, r3, #{constant_bytes}"
    if isa == InstructionSet.V6M or constant_bytes > 4095:
        end = f"li r4, #{constant_bytes}\nadd r4, r3"
    return f"""
        push {{lr}}
        sub sp, #{FRAME_SIZE}
        {save}
        {"" if once and step.table is None else end}
        {"" if once and step.table is None else f"str r4, [sp, #{CONSTANTS_END}]"}
        {group}
        add sp, #{FRAME_SIZE}
        pop {{pc}}
    """
