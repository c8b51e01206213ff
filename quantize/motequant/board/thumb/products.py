"""The inner loop of a dense layer: multiplying inputs into a group of sums that stay in registers.

r0 points at the inputs and r2 at the weights, r1 holds an input, and the registers from r3 up to the
first sum hold weights. Each method stores the weights in the very order in which its code reads them.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from motequant.board.machine.kernel import used_lanes
from motequant.board.thumb.arithmetic import advance, load_words
from motequant.fixedpoint import Integers
from motequant.machine.thumb.forms import InstructionSet

WORKING_REGISTERS = ("r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr")
MAX_GROUP = 8


@dataclass(frozen=True)
class Piece:
    """The code for a few inputs, with the weights that it reads: one row of bytes a group."""

    lines: list[str]
    weights: np.ndarray
    cost: float


@dataclass(frozen=True)
class Method:
    isa: InstructionSet
    group: int

    doubles: ClassVar[bool] = True  # whether the weights are stored doubled, which saves work in scaling

    @property
    def sums(self) -> list[str]:
        return list(WORKING_REGISTERS[-self.group :])

    @property
    def spares(self) -> list[str]:
        return list(WORKING_REGISTERS[: -self.group][: 5 if self.isa == InstructionSet.V6M else None])

    def piece(self, weights: Integers) -> Piece:
        """For `weights` shaped (groups, sums, inputs). The code leaves r2 past those that it read."""
        raise NotImplementedError

    def multiply(self, total: str, weight: str) -> list[str]:
        if self.isa == InstructionSet.V6M:
            return [f"muls {weight}, r1", f"add {total}, {weight}"]
        return [f"mla {total}, {weight}, r1, {total}"]

    def stream(self, lanes: list[int]) -> list[str]:
        """Load as many weights at once as there are spare registers, and multiply them in."""
        lines = []
        for start in range(0, len(lanes), len(self.spares)):
            pairs = list(zip(lanes[start:], self.spares, strict=False))
            lines.append(load_words("r2", [spare for _, spare in pairs], self.isa))
            lines += [line for lane, spare in pairs for line in self.multiply(self.sums[lane], spare)]
        return lines


def _stored(columns: list[Integers], groups: int, kind: str) -> np.ndarray:
    flat = [column.reshape(groups, -1) for column in columns]
    return np.hstack([np.zeros((groups, 0), np.int64), *flat]).astype(kind, order="C").view(np.uint8)


@dataclass(frozen=True)
class Singles(Method):
    """One input at a time. With `skips`, an input of zero costs almost nothing."""

    skips: bool = False

    kind: ClassVar[str] = "<i4"

    def piece(self, weights: Integers) -> Piece:
        lines: list[str] = []
        columns, cost, offset = [], 0.0, 0
        for place, column in enumerate(np.moveaxis(weights, 2, 0)):
            if lanes := used_lanes(column):
                size = len(lanes) * np.dtype(self.kind).itemsize
                work, moved = self.work(lanes, offset)
                test = self.test(size if moved else 0) if self.skips else []
                lines += [f"ldrb r1, [r0, #{place}]", *test, *work, *["next:"] * self.skips]
                cost += 1 + min(len(test), 3) + len(work) * (0.55 if self.skips else 1)
                columns.append(column[:, lanes])
                offset += 0 if moved else size
        lines.append(advance("r2", offset, "r1", self.isa))
        return Piece(lines, _stored(columns, len(weights), self.kind), cost + bool(offset))

    def test(self, size: int) -> list[str]:
        if size:
            return ["cmp r1, #0", "bne busy>", f"adds r2, #{size}", "b next>", "busy:"]
        return ["cmp r1, #0", "beq next>"] if self.isa == InstructionSet.V6M else ["cbz r1, next>"]

    def work(self, lanes: list[int], offset: int) -> tuple[list[str], bool]:
        """The code for one input, and whether it moves r2 itself."""
        if not self.skips or self.isa == InstructionSet.V6M:
            return self.stream(lanes), True
        if 2 < len(lanes) <= len(self.spares):  # one LDM is quicker than several LDRDs
            load, *products = self.stream(lanes)
            return [f"addw r3, r2, #{offset}", load.replace("r2!", "r3"), *products], False
        lines = []
        for start in range(0, len(lanes), 2):
            pair, address = lanes[start : start + 2], f"[r2, #{offset + 4 * start}]"
            lines.append(f"ldrd r3, r4, {address}" if len(pair) == 2 else f"ldr r3, {address}")
            for lane, spare in zip(pair, ("r3", "r4"), strict=False):
                lines += self.multiply(self.sums[lane], spare)
        return lines, False


@dataclass(frozen=True)
class ByteSingles(Singles):
    """The same, with a byte for each weight in place of a word."""

    doubles = False
    kind = "i1"

    def work(self, lanes: list[int], offset: int) -> tuple[list[str], bool]:
        lines = []
        for start in range(0, len(lanes), 3):  # loads in a row overlap in the pipeline
            pairs = list(zip(lanes[start : start + 3], self.spares, strict=False))
            for place, (_, spare) in enumerate(pairs, offset + start):
                if self.isa == InstructionSet.V6M:
                    lines += [f"ldrb {spare}, [r2, #{place}]", f"sxtb {spare}, {spare}"]
                else:
                    lines.append(f"ldrsb {spare}, [r2, #{place}]")
            lines += [line for lane, spare in pairs for line in self.multiply(self.sums[lane], spare)]
        return lines, False


@dataclass(frozen=True)
class Pairs(Method):
    """SMLAD multiplies two inputs at once: of four in a row, the first and third, then the other two."""

    def multiply(self, total: str, weight: str) -> list[str]:
        return [f"smlad {total}, {weight}, r1, {total}"]

    def piece(self, weights: Integers) -> Piece:
        width = weights.shape[2]
        padded = np.pad(weights, [(0, 0), (0, 0), (0, 3)])
        lines, columns = [], []
        for place in range(0, width, 4):
            word = f"ldr r1, [r0, #{place}]"
            loads = {(0, 2): [word, "uxtb16 r1, r1"], (1, 3): [word, "uxtb16 r1, r1, ror #8"]}
            if width - place <= 2:
                both = [f"ldrb r1, [r0, #{place}]", f"ldrb r3, [r0, #{place + 1}]", "add r1, r1, r3, lsl #16"]
                loads = {(0, 1): both[: 1 if width - place == 1 else 3]}
            for pair, load in loads.items():
                lines += load + self.stream(list(range(self.group)))
                columns.append(padded[:, :, place:][:, :, pair])
        return Piece(lines, _stored(columns, len(weights), "<i2"), len(lines))


@dataclass(frozen=True)
class BytePairs(Method):
    """The same, with a byte for each weight, widened four at a time."""

    doubles = False

    def piece(self, weights: Integers) -> Piece:
        padded = np.pad(weights, [(0, 0), (0, 0), (0, 3)])
        lines, columns = [], []
        for place in range(0, weights.shape[2], 4):
            lines += [f"ldr r1, [r0, #{place}]", "uxtb16 r3, r1, ror #8", "uxtb16 r1, r1"]
            for total in self.sums:
                lines += ["ldr r4, [r2], #4", "sxtb16 r5, r4, ror #8", "sxtb16 r4, r4"]
                lines += [f"smlad {total}, r4, r1, {total}", f"smlad {total}, r5, r3, {total}"]
            columns.append(padded[:, :, place : place + 4])
        return Piece(lines, _stored(columns, len(weights), "i1"), len(lines))
