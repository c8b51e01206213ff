"""Assembling a .tflite flatbuffer from tensors and operators."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

# The first version of each operator that takes int8. Interpreters refuse versions newer than theirs.
_INT8_VERSIONS = {
    "CONCATENATION": 2,
    "CONV_2D": 3,
    "FULLY_CONNECTED": 4,
    "LOGISTIC": 2,
    "MAX_POOL_2D": 2,
    "RESHAPE": 1,
    "SOFTMAX": 2,
    "TANH": 2,
    "UNPACK": 2,
}
_TYPES = {"int8": schema.TensorType.INT8, "int32": schema.TensorType.INT32}


class Grid(NamedTuple):
    """The real values that integers stand for: (integer - zero_point) * scale."""

    scale: float
    zero_point: int

    @classmethod
    def covering(cls, low: float, high: float) -> "Grid":
        """The finest int8 grid that holds zero and reaches from `low` to `high`."""
        low, high = min(low, 0.0), max(high, 1e-3)
        scale = float(np.float32((high - low) / 255))
        return cls(scale, round(-128 - low / scale))


class Tensor(NamedTuple):
    number: int
    shape: tuple[int, ...]
    grid: Grid


class Builder:
    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[], name="main")
        self._buffers = [schema.BufferT()]  # buffer 0 is empty by convention
        self._operator_names: list[str] = []

    def variable(self, shape: Sequence[int], grid: Grid) -> Tensor:
        return Tensor(self._add_tensor(shape, "int8", 0, grid), tuple(shape), grid)

    def constant(self, values: NDArray[Any], grid: Grid) -> Tensor:
        number = self._add_tensor(values.shape, values.dtype.name, self._add_buffer(values), grid)
        return Tensor(number, values.shape, grid)

    def apply(
        self, name: str, inputs: Sequence[Tensor], shape: Sequence[int], grid: Grid, options: Any = None
    ) -> Tensor:
        """Add an operator with one output, and return that."""
        output = self.variable(shape, grid)
        self._add_operator(name, [tensor.number for tensor in inputs], [output.number], options)
        return output

    def reshape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        if tensor.shape == tuple(shape):
            return tensor
        sizes = self._add_tensor([len(shape)], "int32", self._add_buffer(np.array(shape, np.int32)), None)
        output = self.variable(shape, tensor.grid)
        self._add_operator("RESHAPE", [tensor.number, sizes], [output.number], None)
        return output

    def unpack(self, sequence: Tensor) -> list[Tensor]:
        """The steps of a tensor of shape (1, steps, channels)."""
        _, count, channels = sequence.shape
        steps = [self.variable((1, channels), sequence.grid) for _ in range(count)]
        options = schema.UnpackOptionsT(num=count, axis=1)
        self._add_operator("UNPACK", [sequence.number], [step.number for step in steps], options)
        return steps

    def finish(self, source: Tensor, result: Tensor) -> bytes:
        self._graph.inputs, self._graph.outputs = [source.number], [result.number]
        codes = []
        for name in self._operator_names:
            code = getattr(schema.BuiltinOperator, name)
            codes.append(
                schema.OperatorCodeT(
                    deprecatedBuiltinCode=code, builtinCode=code, version=_INT8_VERSIONS[name]
                )
            )
        model = schema.ModelT(version=3, operatorCodes=codes, subgraphs=[self._graph], buffers=self._buffers)
        file = flatbuffers.Builder()
        file.Finish(model.Pack(file), file_identifier=b"TFL3")
        return bytes(file.Output())

    def _add_buffer(self, values: NDArray[Any]) -> int:
        data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        self._buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
        return len(self._buffers) - 1

    def _add_tensor(self, shape: Sequence[int], dtype: str, buffer: int, grid: Grid | None) -> int:
        number = len(self._graph.tensors)
        tensor = schema.TensorT(shape=list(shape), type=_TYPES[dtype], buffer=buffer, name=f"t{number}")
        if grid is not None:
            tensor.quantization = schema.QuantizationParametersT(
                scale=[grid.scale], zeroPoint=[grid.zero_point]
            )
        self._graph.tensors.append(tensor)
        return number

    def _add_operator(self, name: str, inputs: list[int], outputs: list[int], options: Any) -> None:
        if name not in self._operator_names:
            self._operator_names.append(name)
        operator = schema.OperatorT(self._operator_names.index(name), inputs, outputs)
        if options is not None:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
            operator.builtinOptions = options
        self._graph.operators.append(operator)
