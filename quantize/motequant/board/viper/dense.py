"""Dense layers and convolutions, in viper or bytecode.

Each input is multiplied into a group of sums held in locals, and an input of zero is skipped. Viper
keeps only a function's two arguments in registers, so the inner loops reuse `first` and `second`.
"""

from collections.abc import Iterator

import numpy as np

from motequant.board.ladder import Routine
from motequant.board.narrow import is_narrow, is_per_tensor, narrow_constants
from motequant.board.plan import Call
from motequant.board.viper.dialect import MAX_GROUP, Dialect, block, clamp, general_constants, scale_generally
from motequant.program import Dense

MAX_UNROLLED_WEIGHTS = 2048
MAX_UNROLLED_CHANNELS = 64


def dense_routines(step: Dense, call: Call, dialect: Dialect) -> Iterator[Routine]:
    small = step.weights.size <= MAX_UNROLLED_WEIGHTS and step.channels <= MAX_UNROLLED_CHANNELS
    plain = step.positions == step.pool == 1 and step.reach.max() < 2**30
    if dialect.native and small and plain and is_narrow(step, dialect.sum_limit):
        yield _unrolled(step, call, dialect)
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


def _busy_share(step: Dense) -> float:
    return 0.5 if step.sparse else 1


def _unrolled(step: Dense, call: Call, dialect: Dialect) -> Routine:
    """Weights become constants in the code. They are kept positive, which makes them shorter."""
    lines = [f"sum{channel} = {bias}" for channel, bias in enumerate(step.bias)]
    for place, column in enumerate(step.weights.T.tolist()):
        if any(column):
            lines += [f"first = ptr8(memory[{call.sources[0] + place}])", "if int(first):"]
            lines += ["    second = ptr8(0 - int(first))"] * (min(column) < 0)
            lines += [
                f"    sum{channel} = {abs(weight)} * int({'first' if weight > 0 else 'second'}) + sum{channel}"
                for channel, weight in enumerate(column)
                if weight
            ]
    lines.append("first = memory")
    result = "value" if step.table is None else "data[weights + value]"
    for channel, constants in enumerate(narrow_constants(step).astype(str).tolist()):
        scaled = f"{_scale_narrowly(step, constants, dialect)}\nfirst[{call.target + channel}] = {result}"
        lines.append(scaled.replace("value", f"sum{channel}"))
    cost = 5 * _busy_share(step) * step.weights.size + 8 * step.width + 30 * step.channels
    return dialect.routine("\n".join(lines), () if step.table is None else step.table, cost=cost)


def _looped(step: Dense, group: int, dialect: Dialect) -> Routine:
    """Weights are stored plus 128, because viper loads only unsigned bytes. `excess` takes that back."""
    groups = -(-len(step.weights) // group)
    padded = np.pad(step.weights, [(0, groups * group - len(step.weights)), (0, 0)])
    weights = padded.reshape(groups, group, step.width).transpose(0, 2, 1).ravel() + 128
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
        accumulate=_accumulate(step, group, dialect),
        spill=[f"sums[{lane}] = sum{lane}" for lane in range(group)],
        finish=finish,
    )
    per_group = step.width * (22 + 6 * group * _busy_share(step)) + 30
    cost = step.positions * (groups * per_group + 90 * step.channels)
    return dialect.routine(code, np.concatenate([table, weights]), words, cost)


def _accumulate(step: Dense, group: int, dialect: Dialect) -> str:
    if dialect.native:
        template = f"""
            first = ptr8(int(data) + row)
            place = int(memory) + source
            last = place + {step.width}
            while place < last:
                second = ptr8(ptr8(place)[0])
                if int(second):
                    excess += int(second)
                    $products
                first = ptr8(int(first) + {group})
                place += 1
            row += {group * step.width}
        """
        products = [f"sum{lane} = first[{lane}] * int(second) + sum{lane}" for lane in range(group)]
    else:
        template = f"""
            for place in range(source, source + {step.width}):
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
