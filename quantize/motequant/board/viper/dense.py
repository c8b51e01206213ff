"""Dense layers and convolutions, in viper or bytecode.

Each input is multiplied into a group of sums held in locals, and an input of zero is skipped. Viper
keeps only a function's two arguments in registers, so the inner loops reuse `first` and `second`.
"""

from collections.abc import Iterator

import numpy as np

from motequant.board.ladder import Routine
from motequant.board.narrow import is_narrow, is_per_tensor, narrow_constants
from motequant.board.viper.dialect import (
    MAX_GROUP,
    Dialect,
    busy_share,
    clamp,
    general_constants,
    scale_generally,
)
from motequant.fixedpoint import Integers
from motequant.program import Dense
from motequant.templates import block

SHARED_GROUP = 4


def dense_routines(step: Dense, dialect: Dialect) -> Iterator[Routine]:
    for most in (MAX_GROUP, 8):
        groups = -(-step.channels // (most // step.pool))
        yield _looped(step, -(-step.channels // groups) * step.pool, dialect)


def _scale_narrowly(step: Dense, constants: list[str], dialect: Dialect) -> str:
    m0, m1, m2, offset, shift = constants
    limit = dialect.sum_limit
    guard = clamp(-limit, limit) if step.reach.max() > limit else ""
    product = f"(({m0} * value >> 10) + {m1} * value >> 10) + {m2} * value >> 10"
    if step.low < step.zero:
        scaled = f"value = ({product}) + (value >> 31 << 1) + {offset} >> {shift}"
        return block("$guard\n$scaled\n$clamp", guard=guard, scaled=scaled, clamp=clamp(step.low, step.high))
    return block(
        f"""
        if value > 0:
            $guard
            value = ({product}) + {offset} >> {shift}
            if value > {step.high}:
                value = {step.high}
        else:
            value = {step.low}
        """,
        guard=guard,
    )


def _stored(weights: Integers, group: int) -> Integers:
    """By group, input and sum. They are stored plus 128, because viper loads only unsigned bytes."""
    padded = np.pad(weights, [(0, -len(weights) % group), (0, 0)])
    return padded.reshape(-1, group, weights.shape[1]).transpose(0, 2, 1).ravel() + 128


def _looped(step: Dense, group: int, dialect: Dialect) -> Routine:
    """`excess`, the inputs' total, takes back the 128 in each stored weight."""
    groups, weights = -(-len(step.weights) // group), _stored(step.weights, group)
    table = () if step.table is None else step.table
    finish, words = _finish(step, dialect)
    code = block(
        f"""
        stop = target + {len(step.outputs)}
        while target < stop:
            row = weights + {len(table)}
            at = constants
            end = target + {step.channels}
            while target < end:
                {" = ".join(f"sum{lane}" for lane in range(group))} = excess = 0
                $accumulate
                $spill
                lane = 0
                while lane < {group} and target < end:
                    $finish
                    memory[target] = {"value" if step.table is None else "data[weights + value]"}
                    target += 1
                    lane += {step.pool}
            source += {step.stride}
        """,
        accumulate=_accumulate(step.width, group, dialect),
        spill=[f"sums[{lane}] = sum{lane}" for lane in range(group)],
        finish=finish,
    )
    per_group = step.width * (22 + 6 * group * busy_share(step)) + 30
    cost = step.positions * (groups * per_group + 90 * step.channels)
    return dialect.routine(code, np.concatenate([table, weights]), words, cost)


def shared_routine(step: Dense, dialect: Dialect) -> Routine | None:
    """The smallest way: one routine for every layer, which reads the shape and the scales from its table."""
    if SHARED_GROUP % step.pool or not is_narrow(step, dialect.sum_limit):
        return None
    table = () if step.table is None else step.table
    scales = narrow_constants(step)[: 1 if is_per_tensor(step) else None]
    header = [len(step.outputs), len(table), step.channels, step.width, step.pool, step.stride]
    header += [step.low, step.high, 5 * (len(scales) > 1)]
    size, table_size, channels, width, pool, stride, low, high, scale_step = (
        f"words[constants + {place}]" for place in range(len(header))
    )
    template = f"""
        stop = target + {size}
        while target < stop:
            row = weights + {table_size}
            at = constants + {len(header)}
            scale = at + {channels}
            end = target + {channels}
            while target < end:
                {" = ".join(f"sum{lane}" for lane in range(SHARED_GROUP))} = excess = lane = 0
                $accumulate
                $spill
                while lane < {SHARED_GROUP} and target < end:
                    value = sums[lane]
                    last = lane + {pool}
                    while lane < last:
                        if sums[lane] > value:
                            value = sums[lane]
                        lane += 1
                    value += words[at] - (excess << 7)
                    $guard
                    level = (words[scale] * value >> 10) + words[scale + 1] * value >> 10
                    level = (words[scale + 2] * value + level >> 10) + (value >> 31 << 1)
                    value = level + words[scale + 3] >> words[scale + 4]
                    $clamp
                    memory[target] = data[weights + value] if {table_size} else value
                    target += 1
                    at += 1
                    scale += {scale_step}
            source += {stride}
    """
    code = block(
        template,
        accumulate=_accumulate(width, SHARED_GROUP, dialect),
        spill=[f"sums[{lane}] = sum{lane}" for lane in range(SHARED_GROUP)],
        guard=clamp(-dialect.sum_limit, dialect.sum_limit),
        clamp=clamp(low, high),
    )
    data = np.concatenate([table, _stored(step.weights, SHARED_GROUP)])
    return dialect.routine(code, data, [*header, *step.bias[:: step.pool], *scales.ravel()])


def _accumulate(width: int | str, group: int, dialect: Dialect) -> str:
    if dialect.native:
        template = f"""
            first = ptr8(int(data) + row)
            place = int(memory) + source
            last = place + {width}
            while place < last:
                second = ptr8(ptr8(place)[0])
                if int(second):
                    excess += int(second)
                    $products
                first = ptr8(int(first) + {group})
                place += 1
            row = int(first) - int(data)
        """
        products = [f"sum{lane} = first[{lane}] * int(second) + sum{lane}" for lane in range(group)]
    else:
        template = f"""
            for place in range(source, source + {width}):
                level = memory[place]
                if level:
                    excess += level
                    $products
                row += {group}
        """
        products = [f"sum{lane} += data[row + {lane}] * level" for lane in range(group)]
    return block(template, products=products)


def _finish(step: Dense, dialect: Dialect) -> tuple[str, np.ndarray]:
    """The code that turns a lane's sum into a level, and the words that it reads."""
    narrow = is_narrow(step, dialect.sum_limit)
    rows = narrow_constants(step) if narrow else general_constants(step.scaling)
    words = step.bias[:: step.pool, None]
    if is_per_tensor(step):
        constants = rows[0].astype(str).tolist()
    else:
        constants, words = [f"words[at + {place + 1}]" for place in range(5)], np.hstack([words, rows])
    lines = ["value = sums[lane]"]
    for place in range(1, step.pool):
        lines += [f"if sums[lane + {place}] > value:", f"    value = sums[lane + {place}]"]
    lines.append("value += words[at] - (excess << 7)")
    if narrow:
        lines.append(_scale_narrowly(step, constants, dialect))
    else:
        lines += [scale_generally(constants), f"value += {step.zero}", clamp(step.low, step.high)]
    return "\n".join([*lines, f"at += {words.shape[1]}"]), words
