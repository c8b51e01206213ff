"""The paper's simulated sensor field, for trying the detector where the truth is known."""

import numpy as np
from numpy.typing import NDArray

NOISE = 0.2  # the standard deviation of a sensor's own noise


def simulate_field(epochs: int, groups: int = 3, size: int = 70, seed: int = 0) -> NDArray[np.float64]:
    """Epochs x nodes. A group shares a daily wave and slow weather; a node adds its own bias and noise."""
    random = np.random.default_rng(seed)
    weather = random.normal(0, 0.1, (epochs, groups))
    for epoch in range(1, epochs):
        weather[epoch] += 0.95 * weather[epoch - 1]
    wave = 3 * np.sin(2 * np.pi * (np.arange(epochs)[:, None] / 288 + random.random(groups)))
    shared = np.repeat(20 + wave + weather, size, axis=1)
    return shared + random.normal(0, 0.5, groups * size) + random.normal(0, NOISE, shared.shape)
