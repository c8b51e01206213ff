"""The routines for each kind of step, in Thumb."""

from collections.abc import Iterator

import numpy as np

from motequant.board.ladder import Routine
from motequant.board.plan import RUN_ADDRESS_BITS, Curves, Gather, Load, OneHots, Store
from motequant.board.thumb import inputs
from motequant.board.thumb.arithmetic import (
    clamp,
    general_constants,
    routine,
    scale_generally,
    words,
)
from motequant.board.thumb.dense import dense_routines
from motequant.board.thumb.forms import InstructionSet
from motequant.board.thumb.softmax import softmax
from motequant.program import ADD_HEADROOM, Add, Dense, Lookup, Pool, Softmax, Step

MAX_UNROLLED_SCORES = 8


def routines(step: Step, isa: InstructionSet) -> Iterator[Routine]:
    match step:
        case Dense():
            yield from dense_routines(step, isa)
        case Load():
            yield inputs.load(len(step.outputs), isa)
        case Curves():
            yield inputs.curves(step, isa)
        case OneHots():
            yield inputs.one_hots(step, isa)
        case Store():
            yield _store(step.inputs.size, isa)
        case Gather():
            yield _gather(step, isa)
        case Lookup():
            yield routine(_map(len(step.outputs), "ldrb r4, [r2, r4]"), isa, (step.table.tobytes(),))
        case Pool():
            yield _pool(step, isa)
        case Add():
            yield _add(step, isa)
        case Softmax():
            yield softmax(step, isa)


def _map(count: int, change: str) -> str:
    return f"""
        li r3, #{count}
        value:
        subs r3, #1
        ldrb r4, [r0, r3]
        {change}
        strb r4, [r1, r3]
        cmp r3, #0
        bne value<
        bx lr
    """


def _store(count: int, isa: InstructionSet) -> Routine:
    if count > MAX_UNROLLED_SCORES:
        return routine(_map(count, "adds r4, #128"), isa)
    whole = 0 if isa == InstructionSet.V6M else count & ~3  # ARMv6-M faults on an unaligned word
    lines = [
        f"ldr r4, [r0, #{at}]\neor r4, r4, #{0x80808080}\nstr r4, [r1, #{at}]" for at in range(0, whole, 4)
    ]
    lines += [f"ldrb r4, [r0, #{at}]\nadds r4, #128\nstrb r4, [r1, #{at}]" for at in range(whole, count)]
    return routine("\n".join([*lines, "bx lr"]), isa)


def _gather(step: Gather, isa: InstructionSet) -> Routine:
    """r0 points at the start of memory."""
    code = f"""
        li r7, #{len(step.runs)}
        run:
        ldm r2!, {{r3}}
        lsrs r4, r3, #{RUN_ADDRESS_BITS}
        lsls r3, r3, #{32 - RUN_ADDRESS_BITS}
        lsrs r3, r3, #{32 - RUN_ADDRESS_BITS}
        adds r1, r1, r4
        cmp r3, #255
        bls constant>
        adds r3, r3, r4
        adds r3, r3, r0
        subs r3, #255
        subs r3, #1
        rsbs r4, r4, #0
        copy:
        ldrb r5, [r3, r4]
        strb r5, [r1, r4]
        adds r4, #1
        bne copy<
        b done>
        constant:
        rsbs r4, r4, #0
        fill:
        strb r3, [r1, r4]
        adds r4, #1
        bne fill<
        done:
        subs r7, #1
        bne run<
        bx lr
    """
    return routine(code, isa, (words(step.runs),))


def _divide(count: int) -> str:
    """r4 = the mean level of a total of r4, by long division. Ties round away from level 128."""
    tie = f"li r5, #{128 * count}\ncmp r4, r5\nsbcs r5, r5\nadds r4, r4, r5" if count % 2 == 0 else ""
    return f"""
        {tie}
        li r5, #{count // 2}
        adds r5, r5, r4
        li r6, #{count << 7}
        movs r4, #1
        digit:
        lsls r4, r4, #1
        cmp r5, r6
        blo zero>
        subs r5, r5, r6
        adds r4, #1
        zero:
        lsrs r6, r6, #1
        cmp r4, #255
        bls digit<
    """


def _pool(step: Pool, isa: InstructionSet) -> Routine:
    size, count = step.inputs.shape
    take = "adds r4, r4, r6" if step.average else "cmp r4, r6\nbhs kept>\nmov r4, r6\nkept:"
    code = f"""
        li r2, #{size}
        li r3, #{size * (count - 1)}
        adds r7, r1, r2
        window:
        movs r4, #0
        mov r5, r3
        member:
        ldrb r6, [r0, r5]
        {take}
        subs r5, r5, r2
        bpl member<
        {_divide(count) if step.average else ""}
        strb r4, [r1, #0]
        adds r0, #1
        adds r1, #1
        cmp r1, r7
        bne window<
        bx lr
    """
    return routine(code, isa)


def _add(step: Add, isa: InstructionSet) -> Routine:
    """r3 points at the second source, and the table holds three scalings and then three zero points."""

    def operand(pointer: str, number: int) -> str:
        return f"""
            mov r0, {pointer}
            ldrb r0, [r0, r7]
            ldr r2, [r3, #{36 + 4 * number}]
            subs r0, r0, r2
            {scale_generally(isa, 12 * number)}
        """

    code = f"""
        mov r8, r0
        mov r9, r3
        mov r3, r2
        li r7, #{len(step.outputs) - 1}
        value:
        {operand("r8", 0)}
        mov r6, r0
        {operand("r9", 1)}
        adds r0, r0, r6
        {scale_generally(isa, 24)}
        ldr r2, [r3, #44]
        adds r0, r0, r2
        {clamp("r0", step.low, step.high)}
        strb r0, [r1, r7]
        subs r7, #1
        bpl value<
        bx lr
    """
    widened = step.input_scaling._replace(left=step.input_scaling.left + ADD_HEADROOM)
    scalings = np.vstack([general_constants(widened), general_constants(step.scaling)])
    return routine(code, isa, (words([*scalings.ravel(), *step.input_zeros, step.zero]),))
