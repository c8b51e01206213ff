"""The routines for each kind of step, in viper or bytecode."""

from collections.abc import Iterator

from motequant.board.ladder import Routine
from motequant.board.plan import RUN_ADDRESS_BITS, Call, Curves, Gather, Load, OneHots, Store
from motequant.board.viper import inputs
from motequant.board.viper.dense import dense_routines
from motequant.board.viper.dialect import (
    ROUNDED_PRODUCT,
    WIDE_PRODUCT,
    Dialect,
    block,
    clamp,
    general_constants,
    rounding_shift,
    scale_generally,
)
from motequant.fixedpoint import NEWTON_SLOPE, NEWTON_START, Q2_ONE
from motequant.program import Add, Dense, Lookup, Pool, Softmax

MAX_UNROLLED_COPY = 64


def routines(call: Call, dialect: Dialect) -> Iterator[Routine]:
    match step := call.step:
        case Dense():
            yield from dense_routines(step, call, dialect)
        case Load():
            yield from _flip("memory", call.target, "record", 0, len(step.outputs), dialect)
        case Store():
            yield from _flip("scores", 0, "memory", call.sources[0], step.inputs.size, dialect)
        case Curves():
            yield inputs.curves(step, dialect)
        case OneHots():
            yield inputs.one_hots(step, dialect)
        case Gather():
            yield _gather(step, dialect)
        case Lookup():
            body = "memory[target] = data[weights + memory[source]]"
            yield dialect.routine(_for_each(len(step.outputs), body), step.table)
        case Pool():
            yield _pool(step, dialect)
        case Add():
            yield _add(step, dialect)
        case Softmax():
            yield _softmax(step, dialect)


def _for_each(count: int, body: str) -> str:
    template = f"""
        stop = target + {count}
        while target < stop:
            $body
            source += 1
            target += 1
    """
    return block(template, body=body)


def _flip(to: str, target: int, of: str, source: int, count: int, dialect: Dialect) -> Iterator[Routine]:
    """Between int8 and levels."""
    yield dialect.routine(_for_each(count, f"{to}[target] = {of}[source] ^ 128"), cost=22 * count)
    if dialect.native and count <= MAX_UNROLLED_COPY:
        lines = [f"first[{target + place}] = second[{source + place}] ^ 128" for place in range(count)]
        yield dialect.routine("\n".join([f"first = {to}", f"second = {of}", *lines]), cost=5 * count)


def _gather(step: Gather, dialect: Dialect) -> Routine:
    code = block(f"""
        stop = constants + {len(step.runs)}
        while constants < stop:
            place = words[constants] & {2**RUN_ADDRESS_BITS - 1}
            end = target + (words[constants] >> {RUN_ADDRESS_BITS})
            while target < end:
                if place < 256:
                    memory[target] = place
                else:
                    memory[target] = memory[place - 256]
                    place += 1
                target += 1
            constants += 1
    """)
    return dialect.routine(code, words=step.runs)


def _pool(step: Pool, dialect: Dialect) -> Routine:
    size, count = step.inputs.shape
    template = f"""
        value = 0
        place = source
        while place < source + {size * count}:
            $take
            place += {size}
        $finish
        memory[target] = value
    """
    if step.average:
        take, finish = "value += memory[place]", [f"value = (value + {count // 2}) // {count}"]
        if count % 2 == 0:  # ties round away from level 128, which is the int8 zero
            finish.insert(0, f"if value < {128 * count}:\n    value -= 1")
    else:
        take, finish = "if memory[place] > value:\n    value = memory[place]", []
    return dialect.routine(_for_each(size, block(template, take=take, finish=finish)))


def _add(step: Add, dialect: Dialect) -> Routine:
    """An input has only nine bits, so two limbs scale it."""
    words: list[int] = []
    lines = ["value = 0"]
    for operand, zero, multiplier, _, right in zip(
        ("source", "other"), step.input_zeros, *step.input_scaling, strict=True
    ):
        zero_at, high, low, shift = (f"words[constants + {len(words) + place}]" for place in range(4))
        words += [zero, multiplier >> 11, multiplier & 2047, right]
        lines += [
            f"level = memory[{operand}] - {zero_at}",
            f"level = level * {high} + (level * {low} + 1024 >> 11)",
            rounding_shift("level", shift),
            "value += level",
        ]
    *scale, zero_at, low, high = (f"words[constants + {len(words) + place}]" for place in range(8))
    words += [*general_constants(step.scaling)[0], step.zero, step.low, step.high]
    lines += [
        scale_generally(scale),
        f"value += {zero_at}",
        clamp(low, high),
        "memory[target] = value",
        "other += 1",
    ]
    return dialect.routine(_for_each(len(step.outputs), "\n".join(lines)), words=words)


def _limbs_of(name: str, plus: int) -> list[str]:
    return [f"m0 = {name} & 1023", f"m1 = {name} >> 10 & 1023", f"m2 = ({name} >> 20) + {plus >> 20}"]


def _reciprocal() -> str:
    """Sets `bits` to the length of `total`, and the limbs to its reciprocal. `guess` is in Q2, less one."""
    template = f"""
        bits = 20
        while total >> bits:
            bits += 1
        a1 = top = total >> bits - 15
        a0 = rest = total - (top << bits - 15) << 31 - bits
        guess = {NEWTON_SLOPE}
        $slope_limbs
        $product
        guess = {ROUNDED_PRODUCT} + {NEWTON_START - Q2_ONE}
        turn = 0
        while turn < 3:
            $guess_limbs
            a1 = top
            a0 = rest
            $product
            value = {Q2_ONE} - ({ROUNDED_PRODUCT})
            a1 = value >> 16
            a0 = value & 65535
            $product
            guess += {ROUNDED_PRODUCT} << 2
            turn += 1
        if guess < {Q2_ONE}:
            guess <<= 1
        else:
            guess = {2 * Q2_ONE - 1}
        $final_limbs
    """
    return block(
        template,
        product=WIDE_PRODUCT,
        slope_limbs=_limbs_of("guess", 0),
        guess_limbs=_limbs_of("guess", Q2_ONE),
        final_limbs=_limbs_of("guess", 2 * Q2_ONE),
    )


def _softmax(step: Softmax, dialect: Dialect) -> Routine:
    """The exponentials are stored less 2**30. Those past the table's end are zero."""
    count = int((step.exponentials > 0).sum())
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
                    total += ((words[constants + level] >> 11) + 1 >> 1) + {2**18}
                place += 1
            $reciprocal
            while source < end:
                level = highest - memory[source]
                value = 0
                if level < {count}:
                    a0 = words[constants + level]
                    a1 = (a0 >> 16) + {2**14}
                    a0 &= 65535
                    $product
                    value = (high + (low + 1 >> 16) >> bits - 13) + 1 >> 1
                memory[target] = value - (value >> 8)
                source += 1
                target += 1
    """
    code = block(template, reciprocal=_reciprocal(), product=WIDE_PRODUCT)
    return dialect.routine(code, words=step.exponentials[:count] - 2**30)
