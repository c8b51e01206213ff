"""The integer program from which every back end works.

Its memory is a row of numbered cells, each written once. A cell holds a *level*: an int8 plus 128, so
from 0 to 255. Cells 0 to 255 hold their own number and serve as constants, the inputs come next, and
then each step's results. A step names the cells that it reads, so reshaping, slicing and joining
need no steps at all.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motequant.encoding import Encoding
from motequant.fixedpoint import Integers, Scaling

Cells = NDArray[np.int64]
Levels = NDArray[np.uint8]

FIRST_INPUT = 256
ADD_HEADROOM = 20  # bits by which ADD shifts its inputs left
SUM_HEADROOM = 12  # bits by which softmax shifts its exponentials right before summing them


@dataclass(frozen=True, eq=False)
class Step:
    name: str  # made of our own words and numbers only, because it heads generated code
    inputs: Cells
    outputs: range


@dataclass(frozen=True, eq=False)
class Dense(Step):
    """A dense layer that slides along its inputs, which makes it a convolution too.

    At each position, every row of weights gives one sum. The highest of each `pool` neighbouring sums
    is scaled, moved by `zero`, clamped, and looked up in `table` if there is one.
    """

    weights: Integers  # (channels * pool, width)
    bias: Integers  # (channels * pool), with the inputs' zero point folded in
    stride: int
    scaling: Scaling
    zero: int
    low: int
    high: int
    sparse: bool  # whether many inputs are likely to be at level 0, as they are after a ReLU
    pool: int = 1
    table: Levels | None = None

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    @property
    def channels(self) -> int:
        return len(self.weights) // self.pool

    @property
    def positions(self) -> int:
        return len(self.outputs) // self.channels

    @property
    def reach(self) -> Integers:
        """For each channel, the largest magnitude that any input can give a sum."""
        highest = self.bias + 255 * np.maximum(self.weights, 0).sum(axis=1)
        lowest = self.bias + 255 * np.minimum(self.weights, 0).sum(axis=1)
        return np.maximum(highest, -lowest).reshape(-1, self.pool).max(axis=1)


@dataclass(frozen=True, eq=False)
class Lookup(Step):
    """Any function of one level."""

    table: Levels


@dataclass(frozen=True, eq=False)
class Add(Step):
    """The two rows of `inputs`, each brought to a common scale, summed, and scaled again."""

    input_zeros: tuple[int, int]
    input_scaling: Scaling
    scaling: Scaling
    zero: int
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class Pool(Step):
    """The highest or the mean of each row of `inputs`."""

    average: bool


@dataclass(frozen=True, eq=False)
class Softmax(Step):
    """Of each row of `inputs`."""

    exponentials: Integers  # in Q0, by distance below the row's highest level; the last serves all beyond


@dataclass(frozen=True, eq=False)
class Program:
    input_size: int
    steps: tuple[Step, ...]
    outputs: Cells
    encoding: Encoding | None = None

    @property
    def output_size(self) -> int:
        return len(self.outputs)

    @property
    def input_cells(self) -> range:
        return range(FIRST_INPUT, FIRST_INPUT + self.input_size)

    @property
    def cell_count(self) -> int:
        return max([self.input_cells.stop, *(step.outputs.stop for step in self.steps)])
