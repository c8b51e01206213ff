"""Float layers, and the int8 operators that each becomes.

Weights have one scale a tensor, because TFLite Micro builds from before October 2024 get dense
layers with one scale a channel silently wrong.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from motequant.errors import ModelError
from motequant.write.builder import Builder, Grid, Tensor

Floats = NDArray[np.float32]

# TFLite fixes these: the first for what LOGISTIC and SOFTMAX give, the second for TANH.
UNIT = Grid(1 / 256, -128)
SIGNED_UNIT = Grid(1 / 128, 0)


class Layer(Protocol):
    def write(self, builder: Builder, source: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Dense:
    weights: Floats  # outputs by inputs
    bias: Floats
    grid: Grid  # of the sums
    activation: Literal["relu", "sigmoid"] | None = None

    def write(self, builder: Builder, source: Tensor) -> Tensor:
        flat = builder.reshape(source, (1, math.prod(source.shape)))
        parameters = _parameters(builder, self.weights, self.bias, flat.grid)
        sums = _fully_connected(builder, flat, parameters, self.grid, relu=self.activation == "relu")
        return builder.apply("LOGISTIC", [sums], sums.shape, UNIT) if self.activation == "sigmoid" else sums


@dataclass(frozen=True)
class Convolution:
    """Filters slid along the inputs without padding, ReLU, and the larger of each two steps."""

    weights: Floats  # filters by width
    bias: Floats
    grid: Grid

    def write(self, builder: Builder, source: Tensor) -> Tensor:
        filters, width = self.weights.shape
        length = math.prod(source.shape)
        steps = length - width + 1
        image = builder.reshape(source, (1, 1, length, 1))
        parameters = _parameters(builder, self.weights.reshape(filters, 1, width, 1), self.bias, image.grid)
        relu = schema.ActivationFunctionType.RELU
        options = schema.Conv2DOptionsT(
            schema.Padding.VALID, strideW=1, strideH=1, fusedActivationFunction=relu
        )
        filtered = builder.apply("CONV_2D", [image, *parameters], (1, 1, steps, filters), self.grid, options)
        # SAME keeps an odd last step, without which the last input could not move the output.
        pooling = schema.Pool2DOptionsT(
            schema.Padding.SAME, strideW=2, strideH=1, filterWidth=2, filterHeight=1
        )
        return builder.apply("MAX_POOL_2D", [filtered], (1, 1, (steps + 1) // 2, filters), self.grid, pooling)


@dataclass(frozen=True)
class Recurrent:
    """A bidirectional Elman layer, unrolled, whose steps share their weights and scales.

    Each step's input is joined to the state, so it must lie on the state's grid, SIGNED_UNIT.
    """

    weights: Floats  # 2 directions by units by (channels + units)
    bias: Floats  # 2 directions by units
    grid: Grid  # of the sums

    def write(self, builder: Builder, source: Tensor) -> Tensor:
        if source.grid != SIGNED_UNIT:
            raise ModelError("A recurrent layer's input needs scale 1/128 and zero point 0.")
        _, units, joined = self.weights.shape
        channels = joined - units
        steps = builder.unpack(builder.reshape(source, (1, math.prod(source.shape) // channels, channels)))
        start = builder.constant(np.zeros((1, units), np.int8), SIGNED_UNIT)
        last_states = []
        for weights, bias, order in zip(self.weights, self.bias, (steps, steps[::-1]), strict=True):
            parameters, state = _parameters(builder, weights, bias, SIGNED_UNIT), start
            for step in order:
                sums = _fully_connected(builder, _join(builder, step, state), parameters, self.grid)
                state = builder.apply("TANH", [sums], sums.shape, SIGNED_UNIT)
            last_states.append(state)
        return _join(builder, *last_states)


def write_network(inputs: int, grid: Grid, layers: Sequence[Layer]) -> bytes:
    """The .tflite file of `layers` and a softmax, for one row of `inputs` values on `grid`."""
    builder = Builder()
    source = tensor = builder.variable((1, inputs), grid)
    for layer in layers:
        tensor = layer.write(builder, tensor)
    scores = builder.apply("SOFTMAX", [tensor], tensor.shape, UNIT, schema.SoftmaxOptionsT(beta=1.0))
    return builder.finish(source, scores)


def weight_scale(weights: Floats) -> float:
    return float(np.float32(max(float(np.abs(weights).max()), 1e-3) / 127))


def _parameters(builder: Builder, weights: Floats, bias: Floats, source: Grid) -> tuple[Tensor, Tensor]:
    if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
        raise ModelError("The network has weights that are not finite, so it cannot be quantised.")
    scale = weight_scale(weights)
    bias_scale = float(np.float32(scale * source.scale))
    # Half of int32's range is left for the products.
    whole_bias = np.clip(np.rint(bias / bias_scale), -(1 << 30), 1 << 30)
    return (
        builder.constant(np.rint(weights / scale).astype(np.int8), Grid(scale, 0)),
        builder.constant(whole_bias.astype(np.int32), Grid(bias_scale, 0)),
    )


def _fully_connected(
    builder: Builder, source: Tensor, parameters: tuple[Tensor, Tensor], grid: Grid, relu: bool = False
) -> Tensor:
    activation = schema.ActivationFunctionType.RELU if relu else schema.ActivationFunctionType.NONE
    options = schema.FullyConnectedOptionsT(fusedActivationFunction=activation)
    return builder.apply("FULLY_CONNECTED", [source, *parameters], (1, parameters[0].shape[0]), grid, options)


def _join(builder: Builder, left: Tensor, right: Tensor) -> Tensor:
    shape = (1, left.shape[1] + right.shape[1])
    return builder.apply(
        "CONCATENATION", [left, right], shape, left.grid, schema.ConcatenationOptionsT(axis=1)
    )
