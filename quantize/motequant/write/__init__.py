"""Writing a float network as one int8 .tflite file that TFLite Micro runs."""

from motequant.write.builder import Grid
from motequant.write.layers import (
    SIGNED_UNIT,
    Convolution,
    Dense,
    Layer,
    Recurrent,
    weight_scale,
    write_network,
)

__all__ = [
    "SIGNED_UNIT",
    "Convolution",
    "Dense",
    "Grid",
    "Layer",
    "Recurrent",
    "weight_scale",
    "write_network",
]
