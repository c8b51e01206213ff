"""LEACH's first-order radio model, with electronics as hungry as those of WSN-DS's nodes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DATA_BITS = 8 * 525
CONTROL_BITS = 8 * 25

# Joules a bit.
ELECTRONICS = 380e-9
AGGREGATION = 5e-9
_FREE_SPACE = 10e-12  # for each square metre
_MULTIPATH = 0.0013e-12  # for each metre to the fourth power

SHADOWING = 0.1  # the relative error of a distance judged by signal strength


def sending_joules(bits: int, metres: Floats | float) -> Floats:
    """The two amplifier laws cross at 88 m, and the dearer one holds on each side."""
    square = np.square(metres)
    return bits * (ELECTRONICS + np.maximum(_FREE_SPACE * square, _MULTIPATH * square * square))


def delivery_chance(loss: Floats, metres: Floats) -> Floats:
    """A node turns its power up to suit the distance, so a long link is only a little worse."""
    return np.exp(-loss * (1 + np.square(metres / 100)))
