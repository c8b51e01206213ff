"""Writes, reads and compiles int8 `.tflite` networks. Knows nothing of sensor networks.

program = lower(tflite.read(data), encoding)
outputs = run_numpy(program, records)
description, source = next(board_sources(program, "armv6m"))
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from motequant.board import board_sources
    from motequant.lowering import lower
    from motequant.numpy_backend import run_numpy
    from motequant.program import Program

__all__ = ["Program", "board_sources", "lower", "run_numpy"]

_HOMES = {"Program": "program", "board_sources": "board", "lower": "lowering", "run_numpy": "numpy_backend"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `motequant.errors` does not cost every command NumPy."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
