"""A stack of layers, from int8 inputs to logits."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from motequant.write import SIGNED_UNIT, Grid, write_network
from motewatch.training.networks.layers import Convolution, Dense, Layer, Logits, Recurrent
from motewatch.training.networks.recipes import Recipe

CHUNK_ROWS = 2048  # activations of this many rows stay in the processor's cache


class Network:
    def __init__(self, inputs: int, recipe: Recipe, classes: int, random: np.random.Generator) -> None:
        kinds = [kind for kind, _ in recipe.layers]
        # With the lowest level at zero, the board skips every counter that is at rest.
        self.input_grid = SIGNED_UNIT if kinds[0] == "recurrent" else Grid(recipe.input_span / 256, -128)
        self.inputs = inputs
        self.layers: list[Layer] = []
        channels = 1
        for kind, width in recipe.layers:
            if kind == "convolution":
                self.layers.append(Convolution(inputs, width, "recurrent" in kinds, random))
            elif kind == "recurrent":
                self.layers.append(Recurrent(channels, width, random))
            else:
                self.layers.append(Dense(inputs, width, kind, random))
            inputs, channels = self.layers[-1].outputs, width
        self.layers.append(Logits(inputs, classes, random))
        self.affines = [affine for layer in self.layers for affine in layer.affines]
        if kinds[0] != "recurrent":
            self.affines[0].centre_on(0.3 * recipe.input_span)

    @property
    def weight_bytes(self) -> int:
        """A weight takes one byte and a bias four."""
        return sum(affine.weights.numel() + 4 * affine.bias.numel() for affine in self.affines)

    def features(self, inputs: NDArray[np.int8], depth: int = -1) -> Tensor:
        """What the first `depth` layers make of the inputs; by default, all but the last."""
        scale, zero_point = self.input_grid
        values = torch.from_numpy((inputs.astype(np.float32) - zero_point) * np.float32(scale))
        for layer in self.layers[:depth]:
            values = layer(values)
        return values

    @torch.no_grad()
    def probabilities(self, inputs: NDArray[np.int8]) -> NDArray[np.float32]:
        """Classes by rows."""
        chunks = np.split(inputs, range(CHUNK_ROWS, len(inputs), CHUNK_ROWS))
        logits = torch.cat([self.features(chunk, len(self.layers)) for chunk in chunks])
        return logits.T.contiguous().softmax(0).numpy()

    @torch.no_grad()
    def calibrate(self, inputs: NDArray[np.int8]) -> None:
        """Choose the grids from typical inputs. From here on, the layers round as the board will."""
        values = self.features(inputs, 0)
        for layer in self.layers:
            values = layer(values)
            layer.calibrate(values)
            layer.rounded = True

    def to_tflite(self) -> bytes:
        return write_network(self.inputs, self.input_grid, [layer.export() for layer in self.layers])
