"""The end of a dense layer's group: from sums in registers to levels in memory.

r3 points at the group's constants and is left past them, r1 points at the target, and r0, r2, r4 and
r5 are free.
"""

from dataclasses import dataclass

import numpy as np

from motequant.board.machine.kernel import general_constants
from motequant.board.narrow import NARROW_LIMIT, is_narrow, is_per_tensor, narrow_constants, shifts_right
from motequant.board.thumb.arithmetic import clamp, scale_generally
from motequant.fixedpoint import Integers
from motequant.machine.thumb.forms import InstructionSet
from motequant.program import Dense

# A dense routine's stack frame. The look-up table, if any, lies at the constants' end.
SOURCE, WEIGHTS, TARGET, CONSTANTS, CONSTANTS_END, SOURCE_STOP, POSITIONS_LEFT, FRAME_SIZE = range(0, 32, 4)


@dataclass(frozen=True)
class Finish:
    code: str
    constants: Integers  # one row a channel, or only one if the layer has a single scale
    wants_doubles: bool = False


def finish(step: Dense, sums: list[str], isa: InstructionSet, may_double: bool) -> Finish:
    if isa == InstructionSet.V6M and is_narrow(step, NARROW_LIMIT):
        return _narrow(step, sums)
    if isa > InstructionSet.V6M and shifts_right(step.scaling) and step.reach.max() < 2**30:
        return _wide(step, sums, isa, may_double)
    return _general(step, sums, isa)


def _store(step: Dense, levels: list[str], first: int = 0) -> str:
    lines = [] if step.table is None else [f"ldr r4, [sp, #{CONSTANTS_END}]"]
    lines += [] if step.table is None else [f"ldrb {level}, [r4, {level}]" for level in levels]
    return "\n".join(lines + [f"strb {level}, [r1, #{place}]" for place, level in enumerate(levels, first)])


def _wide(step: Dense, sums: list[str], isa: InstructionSet, doubled: bool) -> Finish:
    """The high word of (twice the sum * multiplier + 2**31) is the first rounding, and adds the offset."""
    right, shared = step.scaling.right, is_per_tensor(step)
    offset, half = (1 << right >> 1) + (step.zero << right), np.full_like(right, 2**31)
    if shared:
        lines, constants = ["ldm r3!, {r0, r4}"], [step.scaling.multiplier[:1], offset[:1]]
    elif isa == InstructionSet.DSP:
        lines, constants = [], [step.scaling.multiplier, offset, right]
    else:
        lines, constants = [], [step.scaling.multiplier, half, offset, right]
    for total in sums:
        high = "r5" if shared else "r4"
        lines += [] if doubled else [f"add {total}, {total}"]
        if isa == InstructionSet.DSP:
            lines += [] if shared else ["ldm r3!, {r0, r4, r5}"]
            lines.append(f"smmlar {high}, {total}, r0, r4")
        else:
            lines += ["mov r2, #2147483648", "mov r5, r4"] if shared else ["ldm r3!, {r0, r2, r4, r5}"]
            lines.append(f"smlal r2, {high}, {total}, r0")
        if step.low < step.zero:  # ties round away from zero
            lines.append(f"add {high}, {high}, {total}, asr #31")
        if (step.low, step.high) != (0, 255):
            lines.append(f"asrs r5, r5, #{right[0]}" if shared else "asrs r4, r5")
            lines += [clamp(high, step.low, step.high), f"mov {total}, {high}"]
        elif shared:
            lines.append(f"usat {total}, #8, r5, asr #{right[0]}")
        else:
            lines += ["asrs r4, r5", f"usat {total}, #8, r4"]
    return Finish("\n".join([*lines, _store(step, sums)]), np.column_stack(constants), doubled)


def _narrow(step: Dense, sums: list[str]) -> Finish:
    """See `motequant.board.narrow`. After a ReLU, a sum of zero or less needs no scaling at all."""
    shared, rectified = is_per_tensor(step), step.low >= step.zero
    guard = f"""
        li r2, #{NARROW_LIMIT + 1}
        subs r2, #1
        cmp r0, r2
        bgt large>
        rsbs r2, r2, #0
        cmp r0, r2
        bge small>
        large:
        mov r0, r2
        small:
    """
    lines = []
    for place, total in enumerate(sums):
        if rectified:
            skip = "" if shared else "adds r3, #20"
            lines.append(
                f"mov r0, {total}\ncmp r0, #0\nbgt busy>\nmovs r2, #{step.low}\n{skip}\nb done>\nbusy:"
            )
        lines.append(f"""
            {"" if rectified else f"mov r0, {total}"}
            {guard if step.reach.max() > NARROW_LIMIT else ""}
            ldm r3!, {{r2, r4, r5}}
            muls r2, r0
            asrs r2, r2, #10
            muls r4, r0
            adds r2, r2, r4
            asrs r2, r2, #10
            muls r5, r0
            adds r2, r2, r5
            asrs r2, r2, #10
            ldm r3!, {{r4, r5}}
            {"subs r3, #20" if shared else ""}
        """)
        lines += [] if rectified else ["asrs r0, r0, #31", "adds r2, r2, r0", "adds r2, r2, r0"]
        lines += [
            "adds r2, r2, r4",
            "asrs r2, r5",
            clamp("r2", step.low, step.high),
            "done:",
            _store(step, ["r2"], place),
        ]
    lines.append("adds r3, #20" if shared else "")
    return Finish("\n".join(lines), narrow_constants(step)[: 1 if shared else None])


def _general(step: Dense, sums: list[str], isa: InstructionSet) -> Finish:
    code = [
        f"""
        mov r0, {total}
        {scale_generally(isa)}
        adds r0, #{step.zero}
        {clamp("r0", step.low, step.high)}
        {_store(step, ["r0"], place)}
        adds r3, #12
        """
        for place, total in enumerate(sums)
    ]
    return Finish("\n".join(code), general_constants(step.scaling))
