"""From a file's graph to the integer program. Each operator is one function in `layers` or `movement`."""

import math

import numpy as np

from motequant.encoding import Encoding
from motequant.errors import ModelError
from motequant.lowering.builder import Builder
from motequant.lowering.fusion import simplify
from motequant.lowering.layers import LAYERS
from motequant.lowering.movement import MOVEMENTS
from motequant.program import Program
from motequant.tflite import Graph, damaged

OPERATORS = LAYERS | MOVEMENTS

INT8_RECIPE = (
    "Convert it with `motewatch convert`, or give TensorFlow's converter a representative_dataset, "
    "TFLITE_BUILTINS_INT8, and tf.int8 as inference_input_type and inference_output_type."
)


def lower(graph: Graph, encoding: Encoding | None = None) -> Program:
    """Raises ModelError, naming the cause, for whatever could not be run exactly."""
    _check_supported(graph)
    input_size = math.prod(graph.inputs[0].shape)
    if encoding is not None and (width := sum(part.width for part in encoding)) != input_size:
        raise ModelError(f"The network takes {input_size} inputs, but its encoding gives {width}.")
    builder = Builder(graph.inputs[0])
    for number, operator in enumerate(graph.operators):
        try:
            with np.errstate(over="raise", divide="raise", invalid="raise"):
                builder.add(operator, OPERATORS[operator.name])
        except ModelError as error:
            raise ModelError(f"Operator {number} ({operator.name}) is not supported: {error}.") from error
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise damaged(f"the tensors of operator {number} ({operator.name}) do not fit it") from error
    if graph.outputs[0] not in builder.values:
        raise damaged("nothing computes its output")
    outputs = builder.values[graph.outputs[0]].ravel()
    return simplify(Program(input_size, tuple(builder.steps), outputs, encoding))


def _check_supported(graph: Graph) -> None:
    ends = graph.inputs + graph.outputs
    tensors = [*ends, *(t for op in graph.operators for t in op.inputs + op.outputs if t is not None)]
    if unknown := sorted({operator.name for operator in graph.operators} - set(OPERATORS) - {"DEQUANTIZE"}):
        hint = " Give recurrent layers unroll=True." if "WHILE" in unknown else ""
        raise ModelError(
            f"The network uses {', '.join(unknown)}, which Motewatch cannot compile.{hint} "
            f"It supports {', '.join(sorted(OPERATORS))}."
        )
    types = {tensor.type for tensor in tensors} - {"INT32", "INT64"} | {tensor.type for tensor in ends}
    if others := sorted(types - {"INT8"}):
        raise ModelError(
            f"The network has {' and '.join(others).lower()} tensors, and must be int8 throughout. {INT8_RECIPE}"
        )
    if len(graph.inputs) != 1 or len(graph.outputs) != 1:
        raise ModelError(
            f"The network has {len(graph.inputs)} inputs and {len(graph.outputs)} outputs; it must have one of each."
        )
    for tensor in tensors:
        if tensor.type != "INT8":
            continue
        if not (len(tensor.scales) and len(tensor.zero_points) and math.prod(tensor.shape)):
            raise damaged("an int8 tensor is empty or has no scale")
        if (
            not np.all(np.isfinite(tensor.scales) & (tensor.scales > 0))
            or not -128 <= tensor.zero_point < 128
        ):
            raise damaged("a tensor's scale or zero point is impossible")
