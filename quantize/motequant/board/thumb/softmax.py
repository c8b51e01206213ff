"""Softmax in Thumb, step for step as TFLite Micro does it, but with the exponentials from a table."""

from motequant.board.ladder import Routine
from motequant.board.thumb.arithmetic import high_multiply, routine, words
from motequant.board.thumb.forms import InstructionSet
from motequant.fixedpoint import NEWTON_SLOPE, NEWTON_START, Q2_ONE
from motequant.program import SUM_HEADROOM, Softmax


def _reciprocal(isa: InstructionSet) -> str:
    """From a total in r6 to its reciprocal in r6, with r7 the shift that ends each share."""
    if isa > InstructionSet.V6M:
        normalise = "clz r4, r6\nlsls r6, r4\nmovs r7, #34\nsubs r7, r7, r4"
    else:
        normalise = "lsls r6, r6, #3\nmovs r7, #31\nshift:\nsubs r7, #1\nlsls r6, r6, #1\nbpl shift<"
    return f"""
        {normalise}
        lsrs r6, r6, #1
        li r0, #{NEWTON_SLOPE}
        mov r2, r6
        bl multiply>
        li r2, #{NEWTON_START}
        adds r0, r0, r2
        mov r8, r6
        mov r6, r0
        movs r3, #3
        newton:
        mov r0, r8
        mov r2, r6
        bl multiply>
        li r2, #{Q2_ONE}
        subs r0, r2, r0
        mov r2, r6
        bl multiply>
        lsls r0, r0, #2
        adds r6, r6, r0
        subs r3, #1
        bne newton<
        adds r6, r6, r6
        bpl doubled>
        movs r6, #0
        mvns r6, r6
        lsrs r6, r6, #1
        doubled:
    """


def softmax(step: Softmax, isa: InstructionSet) -> Routine:
    """r9 points at the row, r10 at the table, r11 holds the highest level, and r12 where to stop."""
    width, last = step.inputs.shape[1], len(step.exponentials) - 1
    exponential = f"""
        mov r0, r9
        ldrb r0, [r0, r3]
        mov r2, r11
        subs r0, r2, r0
        cmp r0, #{last}
        bls near>
        movs r0, #{last}
        near:
        lsls r0, r0, #2
        add r0, r10
        ldr r0, [r0, #0]
    """
    code = f"""
        push {{lr}}
        mov r10, r2
        li r2, #{len(step.outputs)}
        add r2, r1
        mov r12, r2
        row:
        mov r9, r0
        li r3, #{width - 1}
        movs r4, #0
        highest:
        ldrb r2, [r0, r3]
        cmp r4, r2
        bhs kept>
        mov r4, r2
        kept:
        subs r3, #1
        bpl highest<
        mov r11, r4
        li r3, #{width - 1}
        movs r6, #0
        total:
        {exponential}
        lsrs r0, r0, #{SUM_HEADROOM}
        adcs r6, r0
        subs r3, #1
        bpl total<
        {_reciprocal(isa)}
        li r3, #{width - 1}
        share:
        {exponential}
        mov r2, r6
        bl multiply>
        lsrs r0, r7
        adds r0, #1
        lsrs r0, r0, #1
        lsrs r2, r0, #8
        subs r0, r0, r2
        strb r0, [r1, r3]
        subs r3, #1
        bpl share<
        li r0, #{width}
        add r1, r0
        add r0, r9
        cmp r1, r12
        bne row<
        pop {{pc}}
        multiply:
        {high_multiply(isa)}
        bx lr
    """
    return routine(code, isa, (words(step.exponentials),))
