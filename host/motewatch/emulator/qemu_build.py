"""Building MicroPython with our board layer, once, into the user's cache folder."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from motewatch import boards
from motewatch.emulator.source import fingerprint, micropython_source
from motewatch.emulator.targets import XTENSA, QemuTarget
from motewatch.emulator.tools import cached, require, run_tool
from motewatch.emulator.xtensa_compiler import compiler_folder

BOARD_LAYER = boards.FOLDER / "qemu"


def firmware_image(target: QemuTarget, source: Path | None) -> Path:
    """The ELF file for `target`, built first if the cache has none for this board layer and source."""
    name = f"qemu-{target.cpu}-{fingerprint(BOARD_LAYER.iterdir(), source)}.elf"
    return cached(name, partial(_build, target, source))


def _build(target: QemuTarget, source: Path | None, work: Path) -> Path:
    require(target.build_tools, target.packages)
    # make cannot take spaces in paths, so everything is reached by a relative one.
    (work / "micropython").symlink_to((source or micropython_source()).resolve())
    layer = shutil.copytree(BOARD_LAYER, work / "board")
    make = ["make", f"-j{os.cpu_count()}", "MPY=../micropython", f"CPU={target.cpu}", "BUILD=build"]
    if target is XTENSA:
        (work / "compiler").symlink_to(compiler_folder(layer / "xtensa_core.c"))
        make.append("CROSS_COMPILE=../compiler/bin/")
    print(f"Building MicroPython for qemu-{target.cpu}, once. This takes about 20 s.", file=sys.stderr)
    advice = f"It needs MicroPython 1.25 and these packages: {target.packages}"
    run_tool(make, layer, f"Could not build the emulator. {advice}")
    return layer / "build/firmware.elf"
