"""Update rules, each for one matrix. At this size, NumPy's calls cost a fraction of torch's."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]


class Momentum:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.mean = np.zeros(shape, np.float32)

    def direction(self, gradient: Matrix) -> Matrix:
        self.mean += 0.1 * (gradient - self.mean)
        return self.mean


class Adam(Momentum):
    forgetting = 0.001

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape)
        self.square = np.zeros(shape, np.float32)
        self.steps = 0

    def direction(self, gradient: Matrix) -> Matrix:
        return self.normalised(super().direction(gradient), gradient)

    def normalised(self, mean: Matrix, gradient: Matrix) -> Matrix:
        self.steps += 1
        self.square += self.forgetting * (gradient * gradient - self.square)
        unbias = (1 - (1 - self.forgetting) ** self.steps) ** 0.5 / (1 - 0.9**self.steps)
        return unbias * mean / (np.sqrt(self.square) + 1e-12)


class Soap(Adam):
    """Adam along the principal axes of the gradient's rows and columns (SOAP, by Vyas and others).

    Counters are strongly correlated, which leaves plain Adam in narrow valleys.
    """

    forgetting = 0.01
    steps_between_axes = 25

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape)
        self.row_axes, self.column_axes = (np.eye(size, dtype=np.float32) for size in shape)
        self.recent: list[Matrix] = []
        self.row_spread, self.column_spread = (np.zeros((size, size)) for size in shape)

    def direction(self, gradient: Matrix) -> Matrix:
        self.recent.append(gradient)
        if len(self.recent) == self.steps_between_axes:
            self._turn_axes()
        rows, columns = self.row_axes, self.column_axes
        mean = Momentum.direction(self, gradient)
        return rows @ self.normalised(rows.T @ mean @ columns, rows.T @ gradient @ columns) @ columns.T

    def _turn_axes(self) -> None:
        beside, above = np.hstack(self.recent), np.vstack(self.recent)
        self.recent = []
        self.row_spread = 0.75 * self.row_spread + beside @ beside.T
        self.column_spread = 0.75 * self.column_spread + above.T @ above
        rows = np.linalg.eigh(self.row_spread)[1].astype(np.float32)
        columns = np.linalg.eigh(self.column_spread)[1].astype(np.float32)
        # The running squares were taken along the old axes.
        self.square = (rows.T @ self.row_axes) ** 2 @ self.square @ (self.column_axes.T @ columns) ** 2
        self.row_axes, self.column_axes = rows, columns


OPTIMISERS = {"momentum": Momentum, "adam": Adam, "soap": Soap}
