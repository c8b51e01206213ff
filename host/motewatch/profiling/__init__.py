"""What a model costs on a board, measured on an emulator."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from motequant.board import builds
from motequant.board.build import Build, Probe
from motequant.mpy import cross_compile
from motewatch.boards import BoardType
from motewatch.emulator import Emulator
from motewatch.errors import UserError
from motewatch.profiling.bench import Bench, Loaded, Runs
from motewatch.profiling.subject import Subject
from motewatch.repl import BoardError, Repl

# For code whose instructions we do not choose: viper's, and MicroPython's own.
CYCLES_AN_INSTRUCTION = 1.6
LAYER_ROWS = 32
LAYER_BUDGET = 50_000_000  # instructions
ROOMY_HEAP_KB = 1024  # so that measuring never competes with what is measured


@dataclass(frozen=True)
class Profile:
    board: BoardType
    ran_on: str
    inputs: str  # where the rows came from
    description: str
    source: str
    code_bytes: int  # of the .mpy for the named board
    loaded: Loaded
    runs: Runs
    layers: list[tuple[str, float]]
    cycles: float

    @property
    def microseconds(self) -> float | None:
        return self.cycles / self.board.clock_mhz if self.board.clock_mhz else None


def profile(
    subject: Subject, board: BoardType, backend: str | None = None, heap_kb: int | None = None
) -> Profile:
    """Measure the fastest build that fits. Its outputs must equal the host's, or this raises."""
    if (ran_on := board.emulated_by) is None:
        raise UserError(f"No emulator runs the code of {board.title}, so it cannot be profiled.")
    heap_kb = heap_kb or (ROOMY_HEAP_KB if board.name == ran_on else board.ram_kb or 256) * 3 // 4
    candidates = _candidates(subject, board.arch, backend)
    first = next(candidates)  # so that a refusal comes before any emulator is built
    with Emulator(ran_on, heap_kb=ROOMY_HEAP_KB) as emulator, Repl(emulator.port) as repl:
        bench = Bench(repl, emulator.arch, subject.expected.shape[1])
        for build in chain([first], candidates):
            loaded = bench.load(source := build.source(Probe.NONE))
            if loaded and loaded.peak_heap_bytes <= heap_kb << 10:
                break
        else:
            raise UserError(f"Even the smallest build needs more than {heap_kb} KB of heap. Raise --heap.")
        runs = bench.run(subject.rows)
        layers, cycles = _look_closer(build, subject, bench, runs)
    if len(wrong := np.flatnonzero((runs.outputs != subject.expected).any(axis=1))):
        raise BoardError(f"The board and the host differ on row {wrong[0] + 1}. Please report this fault.")
    code_bytes = len(cross_compile(source, "model", board.arch))
    return Profile(
        board, ran_on, subject.origin, build.description, source, code_bytes, loaded, runs, layers, cycles
    )


def _candidates(subject: Subject, arch: str, backend: str | None) -> Iterator[Build]:
    if subject.program is not None:
        yield from builds(subject.program, arch, backend)
    elif subject.model is not None:
        for name, source in subject.model.board_sources(arch, backend):
            yield Build(name, len(cross_compile(source, "model", arch)), (), partial(_unprobed, source))


def _unprobed(source: str, probe: Probe) -> str:
    return source


def _look_closer(
    build: Build, subject: Subject, bench: Bench, runs: Runs
) -> tuple[list[tuple[str, float]], float]:
    """Each layer's mean instructions over a sample of the rows, and the estimated cycles of one inference."""
    mean = float(runs.instructions.mean())
    if not build.layers:
        return [], mean * CYCLES_AN_INSTRUCTION
    # Each row runs once for every layer, so a deep network gets fewer.
    count = int(np.clip(LAYER_BUDGET / (mean * len(build.layers)), 1, LAYER_ROWS))
    sample = slice(None, None, -(-len(subject.rows) // count))
    rows, plain = subject.rows[sample], float(runs.instructions[sample].mean())
    if not bench.load(build.source(Probe.LAYERS)):
        return [], mean * CYCLES_AN_INSTRUCTION
    totals = bench.run_layers(rows, len(build.layers)).mean(axis=0)
    # The probe before each layer costs the same, and all of them together cost the excess.
    probe = (totals[-1] - plain) / len(build.layers)
    costs = (np.diff(totals) - probe) * mean / plain
    call = mean - float(costs.sum())
    cycles = mean * CYCLES_AN_INSTRUCTION
    if build.backend == "thumb" and bench.load(build.source(Probe.CYCLES)):
        padded = bench.run(rows).instructions.mean() * mean / plain
        cycles = float(padded) + call * (CYCLES_AN_INSTRUCTION - 1)
    return [("the call", call), *zip(build.layers, costs.tolist(), strict=True)], cycles
