"""Loading a model's module on an emulated board, and counting what it takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motequant.mpy import cross_compile
from motewatch.repl import BoardError, Repl

BYTES_AT_ONCE = 256 << 10  # of rows, which must fit the emulated flash

# With the collector off, what the import allocates is the most that it can need at once.
_LOAD = """
import gc
record = scores = run = None
gc.collect()
gc.disable()
before = gc.mem_alloc()
from model import run
peak = gc.mem_alloc()
gc.enable()
gc.collect()
print(gc.mem_alloc() - before, peak - before)
"""
# The statement is a plain call from Python, with its three global look-ups.
_RUN = """
def infer():
    run(record, scores)
def idle():
    pass
def measure(stops):
    import time
    def count(function, ticks=time.ticks_cpu):
        start = ticks()
        function()
        return (ticks() - start) & 0x3fffffff
    count(infer), count(idle)  # the first calls fill MicroPython's look-up cache
    with open('rows', 'rb') as rows:
        while rows.readinto(record):
            for stop in stops:
                scores[0], scores[1] = stop & 255, stop >> 8
                before = gc.mem_alloc()
                instructions = count(infer) - count(idle)
                print(instructions, gc.mem_alloc() - before, *scores[:{outputs}])
record, scores = bytearray({size}), bytearray({outputs} + 2)
measure(range({stops}))
"""


@dataclass(frozen=True)
class Loaded:
    heap_bytes: int
    peak_heap_bytes: int


@dataclass(frozen=True)
class Runs:
    instructions: NDArray[np.int64]
    allocated_bytes: int  # the most by one inference
    outputs: NDArray[np.int8]


class Bench:
    def __init__(self, repl: Repl, arch: str, output_size: int) -> None:
        self.repl, self.arch, self.output_size = repl, arch, output_size

    def load(self, source: str) -> Loaded | None:
        """None if the module does not fit the heap."""
        self.repl.write("model.mpy", cross_compile(source, "model", self.arch))
        self.repl.soft_reset()
        try:
            return Loaded(*map(int, self.repl.exec(_LOAD).split()))
        except BoardError as error:
            if "MemoryError" in str(error):
                return None
            raise

    def run(self, rows: np.ndarray) -> Runs:
        batch = max(BYTES_AT_ONCE // rows[0].nbytes, 1)
        numbers = np.vstack([self._measure(rows[at : at + batch], 1) for at in range(0, len(rows), batch)])
        return Runs(numbers[:, 0], int(numbers[:, 1].max()), numbers[:, 2:].astype(np.uint8).view(np.int8))

    def run_layers(self, rows: np.ndarray, layers: int) -> NDArray[np.int64]:
        """For a `Probe.LAYERS` module: by row, the instructions of no layers, of one, and so on."""
        return self._measure(rows, layers + 1)[:, 0].reshape(len(rows), -1)

    def _measure(self, rows: np.ndarray, stops: int) -> NDArray[np.int64]:
        self.repl.write("rows", rows.tobytes())
        code = _RUN.format(size=rows[0].nbytes, outputs=self.output_size, stops=stops)
        return np.array(self.repl.exec(code).split(), np.int64).reshape(-1, 2 + self.output_size)
