"""Compiling MicroPython source to .mpy for one architecture."""

import subprocess
import tempfile
from pathlib import Path

import mpy_cross

from motequant.errors import ModelError
from motequant.xtensa_faults import check_sizes, without_far_indices

BYTECODE = "bytecode"

# Indexed by `(sys.implementation._mpy >> 10) & 15`, which is how a board reports its own.
ARCHITECTURES = (
    BYTECODE, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp",
    "xtensa", "xtensawin", "rv32imc",
)  # fmt: skip


def cross_compile(source: str, name: str, arch: str) -> bytes:
    """Return the .mpy of `source`. Line numbers are left out, because they cost heap."""
    march = [] if arch == BYTECODE else [f"-march={arch}"]
    with tempfile.TemporaryDirectory() as folder:
        text, binary = Path(folder, "in.py"), Path(folder, "out.mpy")
        text.write_text(without_far_indices(source) if arch == "xtensawin" else source, encoding="utf-8")
        options = ["-O3", "-X", "heapsize=64M", *march, "-s", name, "-o", str(binary), str(text)]
        done = subprocess.run([mpy_cross.mpy_cross, *options], capture_output=True, text=True)
        if done.returncode:
            raise ModelError(f"mpy-cross could not compile {name} for {arch}: {done.stderr.strip()}")
        if arch == "xtensawin":
            check_sizes(source, name, binary.read_bytes())
        return binary.read_bytes()
