"""The S-function grid: a reading in one byte, with the finest cells where readings are commonest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewatch.errors import UserError


@dataclass(frozen=True)
class Grid:
    mean: float
    deviation: float
    cells: int = 256

    def __post_init__(self) -> None:
        if not 2 <= self.cells <= 65536:
            raise UserError(f"A grid has from 2 to 65536 cells, not {self.cells}.")

    @classmethod
    def fit(cls, readings: ArrayLike, cells: int = 256) -> "Grid":
        """From one channel's readings, which should span the range that it will meet."""
        values = np.asarray(readings, dtype=np.float64)
        values = values[np.isfinite(values)]
        if not values.size or not values.std():
            raise UserError("A grid cannot be fitted to readings that never vary. Leave the grid out.")
        return cls(float(values.mean()), float(values.std()), cells)

    def encode(self, readings: ArrayLike) -> NDArray[np.float64]:
        """Each reading's cell. A lost reading stays NaN."""
        logistic = (1 + np.tanh((np.asarray(readings) - self.mean) / self.deviation / 2)) / 2
        return np.minimum(self.cells - 1, np.floor(self.cells * logistic))

    def decode(self, cells: ArrayLike) -> NDArray[np.float64]:
        middle = (np.asarray(cells) + 0.5) / self.cells
        return self.mean + self.deviation * np.log(middle / (1 - middle))

    def snap(self, readings: ArrayLike) -> NDArray[np.float64]:
        """What a head would see of readings that were sent as cells."""
        return self.decode(self.encode(readings))


def snap_channels(readings: NDArray[np.float64], cells: int) -> NDArray[np.float64]:
    """Epochs x nodes x channels, each channel through a grid of its own."""
    return np.dstack([Grid.fit(channel, cells).snap(channel) for channel in np.moveaxis(readings, 2, 0)])
