"""Softmax, in viper or bytecode.

TFLite Micro multiplies each exponential by a reciprocal from Newton's method. One division gives the
same level unless the quotient is almost a tie, and only then does the board repeat that long way.
The exponentials are stored less 2**30, and those past the table's end are zero.
"""

from collections.abc import Iterator
from dataclasses import replace

from motequant.board.ladder import Routine
from motequant.board.viper.dialect import ROUNDED_PRODUCT, WIDE_PRODUCT, Dialect
from motequant.fixedpoint import NEWTON_SLOPE, NEWTON_START, Q2_ONE
from motequant.program import Softmax
from motequant.templates import block

# In quarters of an exponential's last bit. The reciprocal's error is worth under 16, and rounding the
# product up to 64, with the most classes.
TIE_MARGIN = 128

# Eight products: the first guess, two for each Newton step, and the share. `guess` is kept less `lift`.
NEWTON = block(
    f"""
    bits = 20
    while total >> bits:
        bits += 1
    a1 = top = total >> bits - 15
    a0 = rest = total - (top << bits - 15) << 31 - bits
    guess = {NEWTON_SLOPE}
    lift = 0
    turn = -7
    while True:
        m0 = guess & 1023
        m1 = guess >> 10 & 1023
        m2 = (guess >> 20) + lift
        $product
        if not turn:
            break
        value = {ROUNDED_PRODUCT}
        a1 = top
        a0 = rest
        turn += 1
        if turn & 1:
            value = {Q2_ONE} - value
            a1 = value >> 16
            a0 = value & 65535
        elif lift:
            guess += value << 2
        else:
            guess = value + {NEWTON_START - Q2_ONE}
            lift = {Q2_ONE >> 20}
        if not turn:
            guess = {2 * Q2_ONE - 1} if guess >> 29 > 0 else guess << 1
            lift += lift
            a1 = (level >> 16) + {2**14}
            a0 = level & 65535
    value = (high + (low + 1 >> 16) >> bits - 13) + 1 >> 1
    """,
    product=WIDE_PRODUCT,
)
EXACT_LEVEL = block(
    "def exact_level(level: int, total: int) -> int:\n    $newton\n    return value", newton=NEWTON
)


def softmax_routines(step: Softmax, dialect: Dialect) -> Iterator[Routine]:
    table = step.exponentials[step.exponentials > 0] - 2**30
    width = step.inputs.shape[1]
    quick = dialect.routine(
        _looped(step, len(table), PREPARE, _divide("level")), words=table, cost=220 * width
    )
    yield quick
    # Always going the long way is smaller, because `exact_level` is then no function of its own.
    slow = dialect.routine(_looped(step, len(table), "", NEWTON), words=table, cost=2000 * width)
    yield replace(slow, code_size=quick.code_size // 2)


def _share(exponential: str) -> str:
    return f"total = (({exponential} >> 11) + {2**19 + 1} >> 1) + total"


def _divide(exponential: str) -> str:
    """Sets `value`. A level is the exponential over 16 totals, rounded, and `divisor` is 4 totals."""
    return block(f"""
        rest = ({exponential} >> 2) + lift
        value = rest // divisor
        rest = value * divisor - rest
        if rest > {-2 * TIE_MARGIN}:
            value = int(exact_level({exponential}, total))
    """)


# The margin is added on, so that a near tie from either side leaves a small remainder.
PREPARE = f"divisor = total << 2\nlift = (total << 1) + {2**28 + TIE_MARGIN}"


def _looped(step: Softmax, count: int, prepare: str, divide: str) -> str:
    template = f"""
        stop = target + {len(step.outputs)}
        while target < stop:
            end = source + {step.inputs.shape[1]}
            highest = total = 0
            place = source
            while place < end:
                if memory[place] > highest:
                    highest = memory[place]
                place += 1
            place = source
            while place < end:
                level = highest - memory[place]
                if level < {count}:
                    {_share("words[constants + level]")}
                place += 1
            $prepare
            while source < end:
                level = highest - memory[source]
                value = 0
                if level < {count}:
                    level = words[constants + level]
                    $divide
                memory[target] = value - (value >> 8)
                source += 1
                target += 1
    """
    return block(template, prepare=prepare, divide=divide)
