"""Reading the caller's record, at which r0 points: int8 inputs, or float32 columns to encode."""

import struct

from motequant.board.ladder import Routine
from motequant.board.plan import Curves, OneHots
from motequant.board.thumb.arithmetic import listed, routine, words
from motequant.board.thumb.forms import InstructionSet
from motequant.encoding import Curve, order_keys
from motequant.fixedpoint import INT32_MAX

# From a float's bits in r4 to its key. r5 is left with the magnitude's bits, doubled.
KEY = """
    lsls r5, r4, #1
    blo keyed>
    lsrs r4, r5, #1
    rsbs r4, r4, #0
    keyed:
"""


def load(count: int, isa: InstructionSet) -> Routine:
    """Four at a time. The record is word-aligned, so its last word cannot cross into unmapped memory."""
    turns, rest = divmod(-(-count // 4), 4)

    def flip(registers: list[str]) -> str:
        names = listed(registers)
        return "\n".join(
            [f"ldm r0!, {names}", *(f"eors {name}, r2" for name in registers), f"stm r1!, {names}"]
        )

    registers = ["r4", "r5", "r6", "r7"]
    body = flip(registers) if turns else ""
    if turns > 1:
        body = f"li r3, #{turns}\nwords:\n{body}\nsubs r3, #1\nbne words<"
    return routine(f"li r2, #{0x80808080}\n{body}\n{flip(registers[:rest]) if rest else ''}\nbx lr", isa)


def _curve_table(curve: Curve) -> bytes:
    """A header, then for each segment its slope, shift and level, and the key at which it ends."""
    segments = curve.segments()
    shapes = [(0, 0, curve.levels[0]), *((part.slope, part.shift, part.level) for part in segments)]
    ends = [*(part.start for part in segments), INT32_MAX]
    rows = [
        struct.pack("<HBBi", slope, shift, level + 128, end)
        for (slope, shift, level), end in zip(shapes, ends, strict=True)
    ]
    return struct.pack("<IHH", 4 * curve.column, 8 + 8 * len(rows), curve.missing + 128) + b"".join(rows)


def curves(step: Curves, isa: InstructionSet) -> Routine:
    """The segments are searched from the lowest, where a counter's values mostly lie."""
    search = "ldr r5, [r3, #8]!" if isa > InstructionSet.V6M else "adds r3, #8\nldr r5, [r3, #0]"
    code = f"""
        li r4, #{len(step.parts)}
        add r4, r1
        mov r8, r4
        li r7, #{0x7F800000 << 1}
        column:
        mov r3, r2
        ldm r3!, {{r4}}
        ldr r4, [r0, r4]
        {KEY}
        cmp r5, r7
        bhi missing>
        search:
        {search}
        cmp r4, r5
        bge search<
        subs r3, #8
        ldr r5, [r3, #0]
        ldrb r6, [r3, #6]
        subs r4, r4, r5
        lsrs r4, r6
        ldrh r5, [r3, #4]
        ldrb r6, [r3, #7]
        muls r4, r5
        lsrs r4, r4, #16
        adds r4, r4, r6
        store:
        strb r4, [r1, #0]
        ldrh r4, [r2, #4]
        adds r1, #1
        adds r2, r2, r4
        cmp r1, r8
        bne column<
        bx lr
        missing:
        ldrh r4, [r2, #6]
        b store<
    """
    return routine(code, isa, (b"".join(map(_curve_table, step.parts)),))


def one_hots(step: OneHots, isa: InstructionSet) -> Routine:
    table = [word for part in step.parts for word in (4 * part.column, part.width, *order_keys(part.codes))]
    code = f"""
        li r7, #{len(step.outputs)}
        add r7, r1
        column:
        ldm r2!, {{r4, r6}}
        ldr r4, [r0, r4]
        {KEY}
        add r6, r1
        code:
        ldm r2!, {{r5}}
        ; 255 if the keys are equal, which alone makes the next subtraction borrow
        eors r5, r4
        subs r5, #1
        sbcs r5, r5
        strb r5, [r1, #0]
        adds r1, #1
        cmp r1, r6
        bne code<
        cmp r1, r7
        bne column<
        bx lr
    """
    return routine(code, isa, (words(table),))
