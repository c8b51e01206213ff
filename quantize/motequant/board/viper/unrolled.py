"""A dense layer in viper with no loops, its weights as constants in the code.

Two channels share each multiplication, in the two halves of a word. A half holds only 16 bits, so the
inputs are dealt into batches whose weights cannot overflow it, and the batches are added up afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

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


class Layer:
    """The pieces of an unrolled layer's code."""

    def __init__(self, step: Dense, call: Call, dialect: Dialect) -> None:
        self.step, self.call, self.dialect = step, call, dialect
        self.batches: dict[str, Batch] = {}
        self.loads: dict[
            int, str
        ] = {}  # by channel: brings its sum to `first`, and any partner's to `second`
        channel = 0
        while channel < step.channels:
            batches = _deal(step.weights[channel : channel + 2]) if channel + 1 < step.channels else []
            paired = 0 < len(batches) * BATCH_COST < PRODUCT_COST * step.width * busy_share(step)
            if not paired:
                batches = [Batch(int(step.bias[channel]), dict(enumerate(step.weights[channel].tolist())))]
            names = [f"sum{call.target}_{len(self.batches) + number}" for number in range(len(batches))]
            biases = step.bias[channel : channel + 2].tolist()
            self.loads[channel] = _separate(names, batches, biases) if paired else f"first = ptr8({names[0]})"
            self.batches.update(zip(names, batches, strict=True))
            channel += 1 + paired

    def routine(self, is_fed: bool = False, feeds: "Layer | None" = None) -> Routine:
        """A layer that `feeds` the next multiplies each result straight into that one's sums."""
        step = self.step
        lines = [] if is_fed else self.starts()
        for place in [] if is_fed else np.flatnonzero(step.weights.any(axis=0)).tolist():
            level = f"memory[{self.call.sources[0] + place}]"
            template = f"if {level}:\n    first = ptr8({level})\n    $products"
            lines.append(block(template, products=self.products(place, "first")))
        lines += feeds.starts() if feeds else []
        for channel, edges in enumerate(thresholds(step, self.dialect.sum_limit).T):
            register = "first" if channel in self.loads else "second"
            lines += [self.loads.get(channel, ""), self._finish(channel, edges, register, feeds)]
        cost = 5 * busy_share(step) * step.weights.size + 8 * step.width + 35 * step.channels
        return self.dialect.routine("\n".join(lines), () if step.table is None else step.table, cost=cost)

    def starts(self) -> list[str]:
        return [f"{name} = {batch.start}" for name, batch in self.batches.items()]

    def products(self, place: int, register: str) -> list[str]:
        factors = {name: batch.factors.get(place) for name, batch in self.batches.items()}
        return [f"{name} = {factor} * int({register}) + {name}" for name, factor in factors.items() if factor]

    def _finish(self, channel: int, edges: Integers, register: str, feeds: "Layer | None") -> str:
        step, total, result = self.step, f"int({register})", f"memory[{self.call.target + channel}]"
        level = _level(step, channel, edges, total)
        if feeds:
            template = f"""
                if not {total} >> 31:
                    if {total} >= {edges[-1]}:
                        {register} = ptr8({step.high})
                    else:
                        {register} = ptr8({level})
                    $products
            """
            return block(template, products=feeds.products(channel, register))
        lowest, highest = (step.low, step.high) if step.table is None else step.table[[step.low, step.high]]
        return block(f"""
            if {f"{total} >> 31" if step.low >= step.zero else f"{total} < {edges[0]}"}:
                {result} = {lowest}
            elif {total} < {edges[-1]}:
                {result} = {level if step.table is None else f"data[({level}) + weights]"}
            else:
                {result} = {highest}
        """)


def chain(calls: Sequence[Call], chosen: Sequence[Routine], dialect: Dialect) -> list[Routine]:
    """Where one unrolled layer's ReLU feeds only the next, its results need never reach memory."""
    layers = [
        Layer(call.step, call, dialect)
        if isinstance(call.step, Dense) and "while" not in routine.code
        else None
        for call, routine in zip(calls, chosen, strict=True)
    ]
    chained, is_fed = list(chosen), False
    for number, (layer, following) in enumerate(pairwise(layers)):
        if layer:
            step = layer.step
            readers = [call.step for call in calls if np.isin(call.step.inputs, step.outputs).any()]
            direct = (
                following and readers == [following.step] and following.call.sources[0] == layer.call.target
            )
            plain = step.low == step.zero == 0 and step.table is None
            feeds = (
                following
                if following and direct and plain and following.step.width == step.channels
                else None
            )
            chained[number], is_fed = layer.routine(is_fed, feeds), feeds is not None
    return chained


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


def _level(step: Dense, channel: int, edges: Integers, total: str) -> str:
    """The expression for a sum that lies between the first edge and the last."""
    rectified = step.low >= step.zero
    if rectified and (short := two_limbs(step, channel, edges)):
        low, high, bits, offset, shift = short
        return f"({low} * {total} >> {bits}) + {high} * {total} + {offset} >> {shift}"
    m0, m1, m2, offset, shift = narrow_constants(step)[channel]
    product = f"((({m0} * {total} >> 10) + {m1} * {total} >> 10) + {m2} * {total} >> 10)"
    return f"{product}{'' if rectified else f' + ({total} >> 31 << 1)'} + {offset} >> {shift}"
