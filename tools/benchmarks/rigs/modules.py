"""Single modules of the firmware, built for a board."""

import ast
from functools import cache

from motequant.mpy import cross_compile
from motewatch.image import module_tree


@cache
def build_module(module: str, arch: str) -> bytes:
    """The .mpy of `mote.<module>`."""
    return cross_compile(ast.unparse(module_tree(module, arch)), module, arch)
