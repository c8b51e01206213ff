"""Operators that compute. Each prepares its constants as TFLite Micro does, in the same precision."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from motequant import fixedpoint
from motequant.errors import ModelError
from motequant.fixedpoint import INT32_MAX, Integers, Scaling
from motequant.lowering.builder import Builder, Rule
from motequant.program import ADD_HEADROOM, SUM_HEADROOM, Add, Cells, Dense, Lookup, Pool, Softmax
from motequant.tflite import Operator, Tensor

LEVELS = np.arange(256)
SAME_PADDING = 0
MAX_SOFTMAX_WIDTH = 511  # TFLite Micro's last shift would pass 31 bits
# By the schema's code: none, ReLU, ReLU from -1 to 1, and ReLU6.
ACTIVATION_BOUNDS = {0: (-math.inf, math.inf), 1: (0, math.inf), 2: (-1, 1), 3: (0, 6)}


def _operand(operator: Operator, index: int = 0) -> Tensor:
    tensor = operator.inputs[index]
    if tensor is None or tensor.type != "INT8" or operator.outputs[0].type != "INT8":
        raise ModelError("it must take and give int8 tensors")
    return tensor


def _zero(tensor: Tensor) -> int:
    return tensor.zero_point + 128


def _level(tensor: Tensor, value: float) -> int:
    steps = float(np.float32(value) / tensor.scale)
    return int(np.clip(_zero(tensor) + np.copysign(np.floor(abs(steps) + 0.5), steps), 0, 255))


def _clamp(operator: Operator) -> dict[str, int]:
    code = operator.options.fusedActivationFunction if operator.options else 0
    if code not in ACTIVATION_BOUNDS:
        raise ModelError(f"its fused activation (code {code}) is not a kind of ReLU")
    low, high = (_level(operator.outputs[0], bound) for bound in ACTIVATION_BOUNDS[code])
    return {"low": low, "high": high}


def _weights(operator: Operator) -> Integers:
    tensor = _operand(operator, 1)
    if tensor.data is None:
        raise ModelError("its weights are not constant")
    if tensor.zero_points.any():
        raise ModelError("its weights have a zero point")
    if len(tensor.scales) > 1 and (tensor.channel_axis or len(tensor.scales) != tensor.shape[0]):
        raise ModelError("its weights are not scaled by output channel")
    return tensor.data.astype(np.int64).reshape(tensor.shape[0], -1)


def _is_sparse(builder: Builder, source: Tensor) -> bool:
    """A ReLU's results and most counters sit at level 0. A sigmoid's can, but seldom do."""
    last = builder.steps[-1] if builder.steps else None
    return _zero(source) == 0 and not (isinstance(last, Lookup) and np.mean(last.table == 0) < 0.25)


def _dense(builder: Builder, operator: Operator, name: str, cells: Cells, stride: int) -> Cells:
    source, output, weights = _operand(operator), operator.outputs[0], _weights(operator)
    channels, width = weights.shape
    bias = -_zero(source) * weights.sum(axis=1)
    if len(operator.inputs) > 2 and operator.inputs[2] is not None:
        bias += builder.value(operator.inputs[2], "INT32").reshape(channels)
    factors = float(source.scale) * _operand(operator, 1).scales.astype(np.float64) / float(output.scale)
    scaling = Scaling.of(np.broadcast_to(factors, channels))
    size = ((cells.size - width) // stride + 1) * channels
    results = builder.emit(
        Dense, name, cells.ravel(), size, weights=weights, bias=bias, stride=stride, scaling=scaling,
        zero=_zero(output), sparse=_is_sparse(builder, source), **_clamp(operator),
    )  # fmt: skip
    step = builder.steps[-1]
    if isinstance(step, Dense) and np.any(step.reach * 2.0**scaling.left >= INT32_MAX - 256):
        raise ModelError("its sums can overflow 32 bits, where TFLite Micro's answer is undefined")
    return results


def _fully_connected(builder: Builder, operator: Operator) -> Cells:
    source, weights = _operand(operator), _operand(operator, 1)
    if operator.options and operator.options.weightsFormat:
        raise ModelError("its weights are shuffled")
    channels, width = weights.shape
    cells = builder.cells(source).reshape(-1, width)
    return _dense(builder, operator, f"dense {width} to {channels}", cells, width)


def _taps(length: int, size: int, stride: int, dilation: int, padding: int) -> Integers:
    """Along one axis, the places that each window reads. Padding lies below 0, or from `length` on."""
    span = (size - 1) * dilation + 1
    if min(size, stride, dilation) < 1 or span > 1 << 16 or padding not in (0, 1):
        raise ValueError("impossible window")
    count = -(-length // stride) if padding == SAME_PADDING else (length - span) // stride + 1
    before = max((count - 1) * stride + span - length, 0) // 2
    return np.arange(count)[:, None] * stride - before + np.arange(size) * dilation


def _windows(
    builder: Builder, operator: Operator, size: tuple[int, ...], dilation: tuple[int, int], outside: int
) -> Cells:
    """Shaped (batch, y, x, window y, window x, channel), with the cell `outside` as padding."""
    cells, options = builder.cells(_operand(operator)), operator.options
    batch, height, width, depth = cells.shape
    builder.spend(math.prod(operator.outputs[0].shape[:3]) * math.prod(size) * depth)
    if operator.outputs[0].shape[0] != batch or height * size[0] + width * size[1] > 1 << 22:
        raise ValueError("impossible window")
    ys = _taps(height, size[0], options.strideH, dilation[0], options.padding)
    xs = _taps(width, size[1], options.strideW, dilation[1], options.padding)
    if operator.outputs[0].shape[1:3] != (len(ys), len(xs)):
        raise ValueError("the windows do not give the output's shape")
    framed = np.pad(cells, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=outside)
    return framed[:, ys.clip(-1, height)[:, None, :, None], xs.clip(-1, width)[None, :, None, :]]


def _convolution(builder: Builder, operator: Operator) -> Cells:
    source, weights, options = _operand(operator), _operand(operator, 1), operator.options
    if weights.shape[3] != source.shape[3]:
        raise ModelError("it is a grouped convolution")
    dilation = (options.dilationHFactor, options.dilationWFactor)
    windows = _windows(builder, operator, weights.shape[1:3], dilation, _zero(source))
    cells, stride = _overlap(windows.reshape(-1, math.prod(weights.shape[1:])))
    name = f"convolution, {weights.shape[0]} filters of {math.prod(weights.shape[1:3])}"
    return _dense(builder, operator, name, cells, stride)


def _overlap(windows: Cells) -> tuple[Cells, int]:
    """One row of cells, and the shortest stride at which `windows` lie along it."""
    width = windows.shape[1]
    for stride in range(1, width if len(windows) > 1 else 0):
        if windows[0, stride] == windows[1, 0] and np.array_equal(
            windows[:-1, stride:], windows[1:, :-stride]
        ):
            return np.concatenate([windows[0], windows[1:, -stride:].ravel()]), stride
    return windows.ravel(), width


def _pool(builder: Builder, operator: Operator, average: bool) -> Cells:
    size = (operator.options.filterHeight, operator.options.filterWidth)
    windows = np.moveaxis(_windows(builder, operator, size, (1, 1), -1), 5, 3).reshape(-1, math.prod(size))
    # Padding takes no part, so windows at the edges are smaller and get steps of their own.
    counts = (windows >= 0).sum(axis=1)
    results = np.empty(len(windows), np.int64)
    for count in dict.fromkeys(counts.tolist()):
        chosen = windows[counts == count]
        name = f"{'average' if average else 'max'} pool of {count}"
        inputs = chosen[chosen >= 0].reshape(-1, count)
        results[counts == count] = builder.emit(Pool, name, inputs, len(inputs), average=average)
    low, high = _clamp(operator).values()
    return _lookup(builder, "clamp", results, LEVELS.clip(low, high))


def _add(builder: Builder, operator: Operator) -> Cells:
    first, second, output = _operand(operator, 0), _operand(operator, 1), operator.outputs[0]
    inputs = np.stack(
        [np.broadcast_to(builder.cells(tensor), output.shape).ravel() for tensor in (first, second)]
    )
    common = 2 * float(max(first.scale, second.scale))
    scaling = Scaling.of(common / (2**ADD_HEADROOM * float(output.scale)))
    if scaling.left.any():
        raise ModelError("its output's scale is too fine for its inputs'")
    return builder.emit(
        Add, f"add of {inputs.shape[1]}", inputs, inputs.shape[1], input_zeros=(_zero(first), _zero(second)),
        input_scaling=Scaling.of([float(first.scale) / common, float(second.scale) / common]),
        scaling=scaling, zero=_zero(output), **_clamp(operator),
    )  # fmt: skip


def _lookup(builder: Builder, name: str, cells: Cells, levels: Integers) -> Cells:
    table = levels.clip(0, 255).astype(np.uint8)
    if np.array_equal(table, LEVELS):
        return cells
    return builder.emit(Lookup, name, cells.ravel(), cells.size, table=table)


def _rescaled(operator: Operator, factor: float) -> Integers:
    scaling = Scaling.of(factor)
    if scaling.left[0] > 22:
        raise ModelError("its output's scale is too fine for its input's")
    return scaling.apply(LEVELS - _zero(_operand(operator))) + _zero(operator.outputs[0])


def _quantize(builder: Builder, operator: Operator) -> Cells:
    source = _operand(operator)
    levels = _rescaled(operator, float(source.scale) / float(operator.outputs[0].scale))
    return _lookup(builder, "requantise", builder.cells(source), levels)


def _relu(builder: Builder, operator: Operator) -> Cells:
    source, output = _operand(operator), operator.outputs[0]
    levels = _rescaled(operator, float(source.scale / output.scale))
    return _lookup(builder, "ReLU", builder.cells(source), np.maximum(levels, _zero(output)))


def _relu6(builder: Builder, operator: Operator) -> Cells:
    """TFLite Micro clamps on the input's scale, whatever the output's is."""
    source = _operand(operator)
    return _lookup(builder, "ReLU6", builder.cells(source), LEVELS.clip(_zero(source), _level(source, 6)))


def _squash(
    builder: Builder,
    operator: Operator,
    name: str,
    curve: Callable[[Integers], Integers],
    bits: int,
    zero: int,
) -> Cells:
    source = _operand(operator)
    scaling = Scaling.of(float(source.scale) * 2**27)
    radius, centred = fixedpoint.input_radius(4, scaling), LEVELS - _zero(source)
    inside = np.where(np.abs(centred) < radius, centred, 0)
    levels = fixedpoint.rounding_shift(curve(scaling.apply(inside)), 31 - bits) + zero
    levels = np.select([centred <= -radius, centred >= radius], [0, 255], levels)
    return _lookup(builder, name, builder.cells(source), levels)


def _softmax(builder: Builder, operator: Operator) -> Cells:
    source, output = _operand(operator), operator.outputs[0]
    if output.zero_point != -128 or output.scale != 1 / 256:
        raise ModelError("its output must have the scale 1/256 and the zero point -128")
    if source.shape[-1] > MAX_SOFTMAX_WIDTH:
        raise ModelError(f"it has over {MAX_SOFTMAX_WIDTH} classes")
    factor = min(operator.options.beta * float(source.scale) * 2**26, INT32_MAX)
    if not factor > 1:
        raise ModelError("its input's scale or its beta is too small")
    scaling = Scaling.of(factor)
    distances = LEVELS[: fixedpoint.input_radius(5, scaling) + 1]
    exponentials = fixedpoint.exp_of_negative(scaling.apply(-distances), 5)
    # Smaller ones add nothing to the sum and come out as level 0, just as a zero does.
    felt = np.flatnonzero(fixedpoint.rounding_shift(exponentials, SUM_HEADROOM))[-1] + 1
    rows = builder.cells(source).reshape(-1, source.shape[-1])
    table = np.append(exponentials[:felt], 0)[:256]
    return builder.emit(Softmax, f"softmax of {rows.shape[1]}", rows, rows.size, exponentials=table)


LAYERS: dict[str, Rule] = {
    "ADD": _add,
    "AVERAGE_POOL_2D": partial(_pool, average=True),
    "CONV_2D": _convolution,
    "FULLY_CONNECTED": _fully_connected,
    "LOGISTIC": partial(_squash, name="sigmoid", curve=fixedpoint.logistic, bits=8, zero=0),
    "MAX_POOL_2D": partial(_pool, average=False),
    "QUANTIZE": _quantize,
    "RELU": _relu,
    "RELU6": _relu6,
    "SOFTMAX": _softmax,
    "TANH": partial(_squash, name="tanh", curve=fixedpoint.tanh, bits=7, zero=128),
}
