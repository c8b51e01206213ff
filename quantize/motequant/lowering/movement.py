"""Operators that only move values. Each does to the cells' numbers what it would do to the values."""

import math

import numpy as np

from motequant.errors import ModelError
from motequant.lowering.builder import Builder, Rule, Value
from motequant.tflite import Operator


def _moved(builder: Builder, operator: Operator, index: int = 0) -> Value:
    return builder.value(operator.inputs[index], operator.outputs[0].type)


def _joined(builder: Builder, operator: Operator) -> list[Value]:
    builder.spend(math.prod(operator.outputs[0].shape))
    parts = [_moved(builder, operator, index) for index in range(len(operator.inputs))]
    if sum(part.size for part in parts) != math.prod(operator.outputs[0].shape):
        raise ValueError("the parts do not add up to the output")
    return parts


def _shape(builder: Builder, operator: Operator) -> Value:
    if operator.outputs[0].type == "INT8":
        raise TypeError("a shape is not int8")
    return np.array(builder.value(operator.inputs[0]).shape)


def _concatenation(builder: Builder, operator: Operator) -> Value:
    if operator.options.fusedActivationFunction:
        raise ModelError("it has a fused activation")
    output = operator.outputs[0]
    if output.type == "INT8" and any(
        part and (part.scale, part.zero_point) != (output.scale, output.zero_point)
        for part in operator.inputs
    ):
        raise ModelError("its inputs have different scales, which TFLite Micro would ignore")
    return np.concatenate(_joined(builder, operator), operator.options.axis)


def _pack(builder: Builder, operator: Operator) -> Value:
    return np.stack(_joined(builder, operator), operator.options.axis)


def _unpack(builder: Builder, operator: Operator) -> list[Value]:
    return list(np.moveaxis(_moved(builder, operator), operator.options.axis, 0))


def _split(builder: Builder, operator: Operator) -> list[Value]:
    axis = builder.numbers(operator.inputs[0]).item()
    return np.split(_moved(builder, operator, 1), len(operator.outputs), axis)


def _reverse(builder: Builder, operator: Operator) -> Value:
    return np.flip(_moved(builder, operator), tuple(builder.numbers(operator.inputs[1]).ravel().tolist()))


def _transpose(builder: Builder, operator: Operator) -> Value:
    return _moved(builder, operator).transpose(builder.numbers(operator.inputs[1]).tolist())


def _slice(builder: Builder, operator: Operator) -> Value:
    starts, sizes = (builder.numbers(tensor).tolist() for tensor in operator.inputs[1:])
    spans = [
        slice(start, None if size < 0 else start + size) for start, size in zip(starts, sizes, strict=True)
    ]
    return _moved(builder, operator)[tuple(spans)]


def _strided_slice(builder: Builder, operator: Operator) -> Value:
    options = operator.options
    if options.ellipsisMask or options.newAxisMask or options.offset:
        raise ModelError("it has an ellipsis, a new axis or an offset")
    value = _moved(builder, operator)
    bounds = zip(*(builder.numbers(tensor).tolist() for tensor in operator.inputs[1:]), strict=True)
    for axis, (start, stop, stride) in enumerate(bounds):
        span = slice(
            None if options.beginMask >> axis & 1 else start,
            None if options.endMask >> axis & 1 else stop,
            stride,
        )
        if options.shrinkAxisMask >> axis & 1:
            kept = [span.indices(value.shape[axis])[0]]
        else:
            kept = list(range(value.shape[axis])[span])
        value = value.take(kept, axis)
    return value


def _pad(builder: Builder, operator: Operator) -> Value:
    cells, margins = builder.cells(operator.inputs[0]), builder.numbers(operator.inputs[1])
    if tuple(margins.sum(axis=1) + cells.shape) != operator.outputs[0].shape:
        raise ValueError("the margins do not give the output's shape")
    return np.pad(cells, margins, constant_values=operator.outputs[0].zero_point + 128)


def _fill(builder: Builder, operator: Operator) -> Value:
    return np.full(operator.outputs[0].shape, _moved(builder, operator, 1).item())


MOVEMENTS: dict[str, Rule] = {
    "CONCATENATION": _concatenation,
    "EXPAND_DIMS": _moved,
    "FILL": _fill,
    "PACK": _pack,
    "PAD": _pad,
    "RESHAPE": _moved,
    "REVERSE_V2": _reverse,
    "SHAPE": _shape,
    "SLICE": _slice,
    "SPLIT": _split,
    "SQUEEZE": _moved,
    "STRIDED_SLICE": _strided_slice,
    "TRANSPOSE": _transpose,
    "UNPACK": _unpack,
}
