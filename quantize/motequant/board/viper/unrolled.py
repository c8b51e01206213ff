"""A dense layer in viper with no loops, its weights as constants in the code.

Two channels share each multiplication, in the two halves of a word. A half holds only 16 bits, so the
inputs are dealt into batches whose weights cannot overflow it, and the batches are added up afterwards.
"""

from dataclasses import dataclass, field

import numpy as np

from motequant.board.ladder import Routine
from motequant.board.narrow import is_narrow, narrow_constants, thresholds, two_limbs
from motequant.board.plan import Call
from motequant.board.viper.dialect import Dialect, block, busy_share
from motequant.fixedpoint import Integers
from motequant.program import Dense

MAX_WEIGHTS, MAX_CHANNELS = 2560, 64
MAX_SPREAD = 65535 // 255  # of a batch's weights in one half
MAX_ONE_SIDED = 192  # so that centring the upper half takes a constant under 2**30
BATCH_COST, PRODUCT_COST = 12, 7


@dataclass
class Batch:
    """One local variable."""

    start: int = 0
    factors: dict[int, int] = field(default_factory=dict)  # by input


def can_unroll(step: Dense, dialect: Dialect) -> bool:
    small = step.weights.size <= MAX_WEIGHTS and step.channels <= MAX_CHANNELS and step.reach.max() < 2**29
    return (
        dialect.native and small and step.positions == step.pool == 1 and is_narrow(step, dialect.sum_limit)
    )


def unrolled(step: Dense, call: Call, dialect: Dialect) -> Routine:
    batches: list[Batch] = []
    endings = []
    channel, edges = 0, thresholds(step, dialect.sum_limit)
    while channel < step.channels:
        paired = _deal(step.weights[channel : channel + 2]) if channel + 1 < step.channels else []
        if 0 < len(paired) * BATCH_COST < PRODUCT_COST * step.width * busy_share(step):
            names = [f"sum{len(batches) + number}" for number in range(len(paired))]
            endings.append(_separate(names, paired, step.bias[channel : channel + 2].tolist()))
            batches, registers = batches + paired, ["first", "second"]
        else:
            endings.append(f"first = ptr8(sum{len(batches)})")
            batches.append(Batch(int(step.bias[channel]), dict(enumerate(step.weights[channel].tolist()))))
            registers = ["first"]
        for register in registers:
            endings.append(_finish(step, channel, edges[:, channel], register, call.target + channel))
            channel += 1
    lines = [f"sum{number} = {batch.start}" for number, batch in enumerate(batches)]
    for place in np.flatnonzero(step.weights.any(axis=0)).tolist():
        lines += [f"first = ptr8(memory[{call.sources[0] + place}])", "if int(first):"]
        lines += [
            f"    sum{number} = {factor} * int(first) + sum{number}"
            for number, batch in enumerate(batches)
            if (factor := batch.factors.get(place))
        ]
    cost = 5 * busy_share(step) * step.weights.size + 8 * step.width + 35 * step.channels
    return dialect.routine("\n".join(lines + endings), () if step.table is None else step.table, cost=cost)


def _deal(weights: Integers) -> list[Batch]:
    """Largest first, each input joins the first batch with room in both halves."""
    sides = np.stack([np.maximum(weights, 0), np.maximum(-weights, 0)])  # by sign, half and input
    hands: list[list[int]] = []
    for place in np.argsort(-np.abs(weights).max(axis=0), kind="stable").tolist():
        for hand in hands:
            load = sides[:, :, [*hand, place]].sum(axis=2)
            if load.sum(axis=0).max() <= MAX_SPREAD and load[:, 1].max() <= MAX_ONE_SIDED:
                hand.append(place)
                break
        else:
            hands.append([place])
    batches = []
    for hand in hands:
        (_, rise), (low_fall, fall) = (255 * sides[:, :, hand].sum(axis=2)).tolist()
        # The lower half never goes below zero, so it never borrows; the upper stays a signed 16 bits.
        upper = min(32767 - rise, 0) + max(fall - 32768, 0)
        factors = {place: int(weights[0, place] + (weights[1, place] << 16)) for place in hand}
        batches.append(Batch((upper << 16) + low_fall, factors))
    return batches


def _separate(names: list[str], batches: list[Batch], biases: list[int]) -> str:
    """Leaves the lower channel's sum in `first`, and the upper one's in `second`."""
    lower = biases[0] - sum(batch.start & 65535 for batch in batches)
    upper = biases[1] - sum(batch.start >> 16 for batch in batches)
    lines = [f"second = ptr8({names[0]} >> 16)"]
    lines += [f"second = ptr8(({name} >> 16) + int(second))" for name in names[1:]]
    lines.append(f"first = ptr8(-65536 * int(second) + {' + '.join(names)} {_plus(lower)})")
    return "\n".join([*lines, f"second = ptr8(int(second) {_plus(upper)})"])


def _plus(number: int) -> str:
    return f"{'-' if number < 0 else '+'} {abs(number)}"


def _finish(step: Dense, channel: int, edges: Integers, register: str, address: int) -> str:
    total, rectified = f"int({register})", step.low >= step.zero
    if rectified and (short := two_limbs(step, channel, edges)):
        low, high, bits, offset, shift = short
        level = f"({low} * {total} >> {bits}) + {high} * {total} + {offset} >> {shift}"
    else:
        m0, m1, m2, offset, shift = narrow_constants(step)[channel]
        level = f"((({m0} * {total} >> 10) + {m1} * {total} >> 10) + {m2} * {total} >> 10)"
        level += f"{'' if rectified else f' + ({total} >> 31 << 1)'} + {offset} >> {shift}"
    lowest, highest = (step.low, step.high) if step.table is None else step.table[[step.low, step.high]]
    return block(f"""
        if {f"{total} >> 31" if rectified else f"{total} < {edges[0]}"}:
            memory[{address}] = {lowest}
        elif {total} < {edges[-1]}:
            memory[{address}] = {level if step.table is None else f"data[({level}) + weights]"}
        else:
            memory[{address}] = {highest}
    """)
