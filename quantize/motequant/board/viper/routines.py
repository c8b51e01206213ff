"""The routines for each kind of step, in viper or bytecode."""

from collections.abc import Iterator

from motequant.board.ladder import Routine
from motequant.board.plan import RUN_ADDRESS_BITS, Curves, Gather, Load, OneHots, Store
from motequant.board.viper import inputs
from motequant.board.viper.dense import dense_routines
from motequant.board.viper.dialect import (
    Dialect,
    clamp,
    general_constants,
    rounding_shift,
    scale_generally,
)
from motequant.board.viper.softmax import softmax_routines
from motequant.program import Add, Dense, Lookup, Pool, Softmax, Step
from motequant.templates import block


def routines(step: Step, dialect: Dialect) -> Iterator[Routine]:
    match step:
        case Dense():
            yield from dense_routines(step, dialect)
        case Load():
            yield dialect.routine(_for_each(len(step.outputs), "memory[target] = record[source] ^ 128"))
        case Store():
            yield dialect.routine(_for_each(step.inputs.size, "scores[target] = memory[source] ^ 128"))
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
            yield from softmax_routines(step, dialect)


def _for_each(count: int, body: str) -> str:
    template = f"""
        stop = target + {count}
        while target < stop:
            $body
            source += 1
            target += 1
    """
    return block(template, body=body)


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
