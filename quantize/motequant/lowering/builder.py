"""The state of a lowering: which cells hold each tensor, and the steps so far."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motequant.errors import ModelError
from motequant.program import FIRST_INPUT, Cells, Step
from motequant.tflite import Operator, Tensor

MAX_CELLS_READ = 1 << 22

# An int8 tensor's cells, or the numbers of an integer tensor, which are all known when compiling.
Value = NDArray[np.int64]
Rule = Callable[["Builder", Operator], Value | list[Value]]


class Builder:
    def __init__(self, source: Tensor) -> None:
        self.steps: list[Step] = []
        self._free = FIRST_INPUT + math.prod(source.shape)
        self._cells_read = 0
        self.values: dict[Tensor, Value] = {source: np.arange(FIRST_INPUT, self._free).reshape(source.shape)}

    def add(self, operator: Operator, rule: Rule) -> None:
        results = rule(self, operator)
        for tensor, value in zip(
            operator.outputs, results if isinstance(results, list) else [results], strict=True
        ):
            self.spend(value.size)
            self.values[tensor] = value.reshape(tensor.shape)

    def value(self, tensor: Tensor | None, *types: str) -> Value:
        if tensor is None or (types and tensor.type not in types):
            raise TypeError("an input is missing or has the wrong type")
        if tensor.data is None:
            return self.values[tensor]
        return tensor.data.astype(np.int64) + (128 if tensor.type == "INT8" else 0)

    def cells(self, tensor: Tensor | None) -> Cells:
        return self.value(tensor, "INT8")

    def numbers(self, tensor: Tensor | None) -> Value:
        return self.value(tensor, "INT32", "INT64")

    def spend(self, cells: int) -> None:
        """Refuse a network that no board could hold before it fills the host's memory."""
        self._cells_read += cells
        if self._cells_read > MAX_CELLS_READ:
            raise ModelError(f"the network moves over {MAX_CELLS_READ:,} values, far too many for a board")

    def emit(self, kind: Callable[..., Step], name: str, inputs: Cells, size: int, **fields: Any) -> Cells:
        """Append a step, and return the cells of its results."""
        self.spend(size)
        outputs = range(self._free, self._free + size)
        self._free = outputs.stop
        self.steps.append(kind(name, inputs, outputs, **fields))
        return np.array(outputs)
