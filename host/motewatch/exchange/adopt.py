"""Making a model of an int8 .tflite file from elsewhere."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import motequant
from motequant import tflite
from motequant.encoding import COLD, HOT, curve_through
from motewatch.errors import UserError
from motewatch.models.network import NetworkModel
from motewatch.records import Column, are_distinct


class Units(NamedTuple):
    """A network expects (value - offset) / span of each column or, with `log`, of its log(1 + value)."""

    offset: NDArray[np.float64]
    span: NDArray[np.float64]
    log: bool = False

    @classmethod
    def raw(cls, count: int) -> "Units":
        return cls(np.zeros(count), np.ones(count))

    def apply(self, values: np.ndarray) -> NDArray[np.float32]:
        values = np.log1p(np.maximum(values, 0)) if self.log else values
        return ((values - self.offset) / self.span).astype(np.float32)

    def then(self, other: "Units") -> "Units":
        return Units(self.offset + self.span * other.offset, self.span * other.span, self.log)


def adopt(
    network: bytes,
    columns: Sequence[str],
    classes: Sequence[str],
    *,
    units: Units | None = None,
    typical: NDArray[np.float64] | None = None,
    normal: str | None = None,
    training: dict[str, Any] | None = None,
) -> NetworkModel:
    """`columns` name the inputs and `classes` the outputs, in order.

    Each value is brought to `units`, if given, and rounded to the input tensor's scale. An empty cell
    counts as its column's `typical` value, or else as zero.
    """
    graph = tflite.read(network)
    size = motequant.lower(graph).input_size
    if len(columns) != size:
        raise UserError(f"The network has {size} inputs, but {len(columns)} columns are named.")
    for kind, names in (("columns", columns), ("classes", classes)):
        if not are_distinct(names):
            raise UserError(f"The {kind} must have names, and all different ones.")
    if len(classes) < 2:
        raise UserError("Name two classes or more: one for each of the network's outputs.")
    units, source = units or Units.raw(size), graph.inputs[0]
    # A level begins half a step below the value that it stands for.
    inputs = (np.arange(COLD, HOT + 1)[:, None] - 0.5 - source.zero_point) * float(source.scale)
    edges = units.offset + units.span * inputs
    edges = np.clip(np.expm1(edges.clip(max=88)) if units.log else edges, -1e38, 1e38)
    missing = ((edges[1:] <= (0 if typical is None else typical)).sum(axis=0) + COLD).tolist()
    encoding = [curve_through(column, edges[:, column], missing[column]) for column in range(size)]
    described = [Column(name) for name in columns]
    return NetworkModel.describe(
        network, described, classes, encoding, training or {"model": "adopted"}, normal
    )


def split_names(text: str | None) -> list[str] | None:
    """Names as a user types them for --columns or --classes."""
    return None if text is None else [name.strip() for name in text.split(",")]
