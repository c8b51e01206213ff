"""Compiling a program to a MicroPython module, with one package for each kind of code."""

from collections.abc import Callable, Iterator

from motequant.board import machine, viper
from motequant.board.build import Build, Probe
from motequant.board.plan import Plan, make_plan
from motequant.errors import ModelError
from motequant.machine import PROCESSORS
from motequant.mpy import BYTECODE
from motequant.program import Program

GENERATORS: dict[str, Callable[[Plan, str], Iterator[Build]]] = {
    **{processor.name: machine.modules for processor in PROCESSORS.values()},
    "viper": viper.native_modules,
    "bytecode": viper.bytecode_modules,
}
# The ESP8266 has room for only about 500 bytes of native code, and our viper counts on 32-bit integers.
BYTECODE_ONLY = (BYTECODE, "xtensa", "x64")


def backends(arch: str) -> list[str]:
    """Those that `arch` can run, fastest first."""
    if arch in BYTECODE_ONLY:
        return ["bytecode"]
    return [*([PROCESSORS[arch].name] if arch in PROCESSORS else []), "viper", "bytecode"]


def board_sources(program: Program, arch: str, backend: str | None = None) -> Iterator[tuple[str, str]]:
    """Yield (description, source) from the fastest to the smallest of each back end in turn.

    A source defines `run(record, scores)`, which allocates nothing. `record` is a bytes or a
    bytearray that holds float32 columns or, if the program has no encoding, int8 inputs.
    """
    return ((build.description, build.source(Probe.NONE)) for build in builds(program, arch, backend))


def builds(program: Program, arch: str, backend: str | None = None) -> Iterator[Build]:
    available = backends(arch)
    if backend is not None and backend not in available:
        raise ModelError(
            f"A board of the kind {arch} cannot run {backend!r}. Choose from {', '.join(available)}."
        )
    plan = make_plan(program)
    for name in [backend] if backend else available:
        yield from GENERATORS[name](plan, arch)
