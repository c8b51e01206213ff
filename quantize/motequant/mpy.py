"""Compiling MicroPython source to .mpy for one architecture."""

import ast
import subprocess
import tempfile
from pathlib import Path

import mpy_cross

from motequant.errors import ModelError
from motequant.mpy_file import stand_in, with_machine_code
from motequant.xtensa_faults import check_sizes, without_far_indices

BYTECODE = "bytecode"
MACHINE_CODE = (
    "micropython.machine_code"  # our own decorator, of a function that returns its code in hexadecimal
)

# Indexed by `(sys.implementation._mpy >> 10) & 15`, which is how a board reports its own.
ARCHITECTURES = (
    BYTECODE, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp",
    "xtensa", "xtensawin", "rv32imc",
)  # fmt: skip


def cross_compile(source: str, name: str, arch: str, line_numbers: bool = False) -> bytes:
    """Return the .mpy of `source`. Line numbers cost heap, about a byte for each."""
    march = [] if arch == BYTECODE else [f"-march={arch}"]
    source, functions = _without_machine_code(source)
    with tempfile.TemporaryDirectory() as folder:
        text, binary = Path(folder, "in.py"), Path(folder, "out.mpy")
        text.write_text(without_far_indices(source) if arch == "xtensawin" else source, encoding="utf-8")
        level = "-O2" if line_numbers else "-O3"
        options = [level, "-X", "heapsize=64M", *march, "-s", name, "-o", str(binary), str(text)]
        done = subprocess.run([mpy_cross.mpy_cross, *options], capture_output=True, text=True)
        if done.returncode:
            raise ModelError(f"mpy-cross could not compile {name} for {arch}: {done.stderr.strip()}")
        mpy = binary.read_bytes()
    if arch == "xtensawin":
        check_sizes(source, name, mpy)
    return with_machine_code(mpy, functions, ARCHITECTURES.index(arch)) if functions else mpy


def _without_machine_code(source: str) -> tuple[str, list[bytes]]:
    """A stand-in takes each such function's place, and no other line moves."""
    lines, functions = source.split("\n"), list[bytes]()
    for node in ast.parse(source).body if MACHINE_CODE in source else ():
        match node:
            case ast.FunctionDef(
                name, body=[ast.Return(ast.Constant(str(code)))], decorator_list=[decorator]
            ) if ast.unparse(decorator) == MACHINE_CODE:
                span = slice(decorator.lineno - 1, node.end_lineno)
                lines[span] = [stand_in(name, len(functions)), *[""] * (len(lines[span]) - 1)]
                functions.append(bytes.fromhex(code))
    return "\n".join(lines), functions
