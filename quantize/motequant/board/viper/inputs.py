"""The input encoding, in viper or bytecode.

A float's key has 32 bits, two more than bytecode can hold without allocating. It is therefore kept
as `half`, the key shifted right by one, and `odd`, the bit that fell off.
"""

from motequant.board.ladder import Routine
from motequant.board.plan import Curves, OneHots
from motequant.board.viper.dialect import Dialect
from motequant.encoding import Curve, order_keys
from motequant.templates import block

HALF_OF_INFINITY = 0x7F800000 >> 1
BEYOND_ALL_HALVES = 2**30 - 1


def _read_key(dialect: Dialect) -> str:
    """Sets `half` and `odd` for the column whose number is `words[at]`."""
    if dialect.native:
        read = ["odd = ptr32(record)[words[at]]", "half = odd >> 1 & 0x3FFFFFFF"]
    else:
        read = [
            "place = words[at] << 2",
            "odd = record[place]",
            "half = (record[place + 3] & 127) << 23 | record[place + 2] << 15 | record[place + 1] << 7 | odd >> 1",
        ]
    template = f"""
        $read
        if {"odd < 0" if dialect.native else "record[place + 3] > 127"}:
            half = 0 - half - (odd & 1)
        odd &= 1
    """
    return block(template, read=read)


def _curve_words(curve: Curve) -> list[int]:
    """A header of three words, then two for each segment: its shape, and half the next one's start."""
    segments = curve.segments()
    words = [(curve.levels[0] + 128) << 1]
    for start, level, shift, slope in segments:
        words += [start >> 1, slope << 14 | shift << 9 | (level + 128) << 1 | start & 1]
    return [curve.column, curve.missing + 128, len(words) + 4, *words, BEYOND_ALL_HALVES]


def curves(step: Curves, dialect: Dialect) -> Routine:
    template = f"""
        at = constants
        stop = target + {len(step.parts)}
        while target < stop:
            $read_key
            if half > {HALF_OF_INFINITY} - odd or half < {-HALF_OF_INFINITY}:
                value = words[at + 1]
            else:
                place = at + 4
                while words[place] < half:
                    place += 2
                while words[place] == half and words[place + 1] & 1 <= odd:
                    place += 2
                shape = words[place - 1]
                value = shape >> 1 & 255
                if shape >> 14:
                    half -= words[place - 2]
                    odd -= shape & 1
                    shift = shape >> 9 & 31
                    if shift:
                        half = half + (odd >> 1) >> shift - 1
                    else:
                        half += half + odd
                    value += (shape >> 14) * half >> 16
            memory[target] = value
            target += 1
            at += words[at + 2]
    """
    code = block(template, read_key=_read_key(dialect))
    return dialect.routine(code, words=[word for curve in step.parts for word in _curve_words(curve)])


def one_hots(step: OneHots, dialect: Dialect) -> Routine:
    words, odd_bits = [], []
    for part in step.parts:
        keys = order_keys(part.codes)
        words += [part.column, part.width, *(keys >> 1)]
        odd_bits += list(keys & 1)
    template = f"""
        at = constants
        stop = target + {len(step.outputs)}
        while target < stop:
            $read_key
            end = target + words[at + 1]
            at += 2
            while target < end:
                memory[target] = 0
                if words[at] == half and data[weights] == odd:
                    memory[target] = 255
                target += 1
                at += 1
                weights += 1
    """
    return dialect.routine(block(template, read_key=_read_key(dialect)), odd_bits, words)
