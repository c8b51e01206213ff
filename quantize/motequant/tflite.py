"""Reading a `.tflite` file into plain tensors and operators."""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motequant.errors import ModelError

SCHEMA_VERSION = 3
MAX_OPERATORS = 4096
MAX_TENSOR_SIZE = 1 << 22
STORED_TYPES = {"INT8": "i1", "INT32": "<i4", "INT64": "<i8"}


@dataclass(frozen=True, eq=False)
class Tensor:
    shape: tuple[int, ...]  # a dynamic batch is 1
    type: str  # as the schema spells it, such as "INT8"
    scales: NDArray[np.float32]  # one, or one a channel, or none
    zero_points: NDArray[np.int64]
    channel_axis: int
    data: NDArray[Any] | None  # a constant's values

    @property
    def scale(self) -> np.float32:
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        return int(self.zero_points[0])


@dataclass(frozen=True, eq=False)
class Operator:
    name: str  # as the schema spells it, such as "CONV_2D"
    inputs: tuple[Tensor | None, ...]  # None stands for an optional input that is left out
    outputs: tuple[Tensor, ...]
    options: Any  # the schema's own object, or None


@dataclass(frozen=True)
class Graph:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    metadata: dict[str, bytes]


def damaged(detail: str) -> ModelError:
    return ModelError(f"The .tflite file is damaged: {detail}. Copy or convert it again.")


def read(data: bytes) -> Graph:
    """The first subgraph of a file. Whether it can be compiled is for `lower` to say."""
    from ai_edge_litert import schema_py_generated as schema

    if data[4:8] != b"TFL3":
        raise ModelError(
            "This is not a .tflite model: it lacks the TFL3 mark. For a Keras file, use `motewatch convert`."
        )
    try:
        return _read_graph(schema, data)
    except ModelError:
        raise
    except (struct.error, ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise damaged("it is cut short, or its tables point outside it") from error


def with_metadata(data: bytes, name: str, value: bytes) -> bytes:
    """The same network, with one entry of its metadata added or replaced."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(data, 0)
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = np.frombuffer(value, np.uint8)
    entry.name, entry.buffer = name, len(model.buffers)
    for old in model.metadata or []:
        if old.name == name.encode():
            model.buffers[old.buffer].data = None
    model.buffers.append(buffer)
    model.metadata = [old for old in model.metadata or [] if old.name != name.encode()] + [entry]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


def _read_graph(schema: Any, data: bytes) -> Graph:
    root = schema.Model.GetRootAs(data, 0)
    if root.Version() != SCHEMA_VERSION:
        raise ModelError(f"The .tflite file has schema version {root.Version()}; only 3 is supported.")
    if root.SubgraphsLength() and root.Subgraphs(0).OperatorsLength() > MAX_OPERATORS:
        raise ModelError(f"The network has over {MAX_OPERATORS} operators, which is too many for a board.")
    model = schema.ModelT.InitFromObj(root)
    graph = model.subgraphs[0]
    buffers = [b"" if buffer.data is None else buffer.data.data for buffer in model.buffers]
    type_names, operator_names = _names(schema.TensorType), _names(schema.BuiltinOperator)
    tensors = dict(enumerate(_read_tensor(t, type_names[t.type], buffers[t.buffer]) for t in graph.tensors))
    operators = []
    for operator in graph.operators or []:
        kind = model.operatorCodes[operator.opcodeIndex]
        code = max(kind.builtinCode, kind.deprecatedBuiltinCode)
        name = operator_names.get(code, f"number {code}")
        if kind.customCode:
            name += f" {kind.customCode[:60].decode(errors='replace')!a}"
        inputs = tuple(None if index == -1 else tensors[index] for index in _listed(operator.inputs))
        outputs = tuple(tensors[index] for index in _listed(operator.outputs))
        operators.append(Operator(name, inputs, outputs, operator.builtinOptions))
    return Graph(
        inputs=tuple(tensors[index] for index in graph.inputs),
        outputs=tuple(tensors[index] for index in graph.outputs),
        operators=tuple(operators),
        metadata={entry.name.decode(): bytes(buffers[entry.buffer]) for entry in model.metadata or []},
    )


def _listed(vector: Any) -> list[Any]:
    return [] if vector is None else np.asarray(vector).tolist()


def _read_tensor(tensor: Any, type_name: str, stored: bytes) -> Tensor:
    shape = tuple(_listed(tensor.shape[:9] if tensor.shape is not None else None))
    if len(shape) > 8 or min(shape, default=0) < 0 or math.prod(shape) > MAX_TENSOR_SIZE:
        raise damaged(f"a tensor has the shape {shape}")
    if tensor.sparsity or tensor.isVariable:
        type_name = f"{'sparse' if tensor.sparsity else 'stateful'} {type_name}"
    values = None
    if len(stored) and type_name in STORED_TYPES:
        values = np.frombuffer(stored, STORED_TYPES[type_name]).reshape(shape)
    quantization = tensor.quantization
    return Tensor(
        shape=shape,
        type=type_name,
        scales=np.array(_listed(quantization and quantization.scale), np.float32),
        zero_points=np.array(_listed(quantization and quantization.zeroPoint), np.int64),
        channel_axis=quantization.quantizedDimension if quantization else 0,
        data=values,
    )
