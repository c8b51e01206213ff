"""Reading the caller's record: int8 inputs, or float32 columns to encode."""

import struct

import numpy as np

from motequant.board.machine.kernel import Kernel, compiled, words
from motequant.board.plan import Curves, OneHots
from motequant.encoding import Curve, order_keys
from motequant.fixedpoint import INT32_MAX
from motequant.machine.program import Processor
from motequant.templates import block

_INFINITY = 0x7F800000  # as a key. Those of NaN lie beyond it, on either side
_WORDS_A_TURN = 8


def load(count: int, processor: Processor) -> Kernel:
    """Four at a time. The record is word-aligned, so its last word cannot cross into unmapped memory."""
    turns, rest = divmod(-(-count // 4), _WORDS_A_TURN)
    flips = [f"ptr32(target)[{at}] = ptr32(record)[{at}] ^ signs" for at in range(_WORDS_A_TURN)]
    loop = f"""
        stop = target + {4 * _WORDS_A_TURN * turns}
        while True:
            $flips
            record += {4 * _WORDS_A_TURN}
            target += {4 * _WORDS_A_TURN}
            if target == stop:
                break
    """
    template = """
        def kernel(record: int, target: int):
            signs = 0x80808080
            $body
    """
    is_short = count <= 4 * _WORDS_A_TURN
    body = flips[: -(-count // 4)] if is_short else [block(loop, flips=flips), *flips[:rest]]
    return compiled(block(template, body=body), processor)


def _curve_table(curve: Curve) -> bytes:
    """A header, then for each segment its slope, shift and level, and its last key."""
    segments = curve.segments()
    shapes = [(0, 0, curve.levels[0]), *((part.slope, part.shift, part.level) for part in segments)]
    lasts = [*(part.start - 1 for part in segments), _INFINITY, INT32_MAX]
    rows = [
        struct.pack("<HBBi", slope, shift, level + 128, last)
        for (slope, shift, level), last in zip([*shapes, (0, 0, curve.missing)], lasts, strict=True)
    ]
    level_of_zero = int(curve.encode(np.zeros(1, np.float32))[0, 0]) + 128
    return struct.pack("<IHH", 4 * curve.column, 8 + 8 * len(rows), level_of_zero) + b"".join(rows)


def curves(step: Curves, processor: Processor) -> Kernel:
    """The segments are searched from the lowest, where a counter's values mostly lie."""
    source = f"""
        def kernel(record: int, target: int, curve: int):
            stop = target + {len(step.parts)}
            while True:
                key = ptr32(record + ptr32(curve)[0])[0]
                if key:
                    if key < 0:
                        key = {-(2**31)} - key
                        if key < {-_INFINITY}:
                            key = {INT32_MAX}
                    segment = curve
                    while key > ptr32(segment)[3]:
                        segment += 8
                    key = key - ptr32(segment)[1] - 1 >> ptr8(segment)[10]
                    level = (key * ptr16(segment)[4] >> 16) + ptr8(segment)[11]
                else:
                    level = ptr8(curve)[6]
                ptr8(target)[0] = level
                curve += ptr16(curve)[2]
                target += 1
                if target == stop:
                    return
    """
    return compiled(source, processor, (b"".join(map(_curve_table, step.parts)),))


def one_hots(step: OneHots, processor: Processor) -> Kernel:
    table = [word for part in step.parts for word in (4 * part.column, part.width, *order_keys(part.codes))]
    source = f"""
        def kernel(record: int, target: int, codes: int):
            stop = target + {len(step.outputs)}
            cold = 0
            while target != stop:
                key = ptr32(record + ptr32(codes)[0])[0]
                if key < 0:
                    key = {-(2**31)} - key
                end = target + ptr32(codes)[1]
                codes += 8
                while True:
                    ptr8(target)[0] = cold
                    if ptr32(codes)[0] == key:
                        ptr8(target)[0] = 255
                    codes += 4
                    target += 1
                    if target == end:
                        break
    """
    return compiled(source, processor, (words(table),))
