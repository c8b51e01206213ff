"""Single modules of the firmware, built for a board."""

from functools import cache

from motequant.mpy import cross_compile
from motewatch.image import module_source


@cache
def build_module(module: str, arch: str) -> bytes:
    """The .mpy of `mote.<module>`."""
    return cross_compile(module_source(module, arch), module, arch)
