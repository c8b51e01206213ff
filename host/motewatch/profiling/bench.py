"""Loading a model's module on an emulated board, and counting what it takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motequant.mpy import cross_compile
from motewatch.repl import BoardError, Repl

BYTES_AT_ONCE = 64 << 10  # of rows and results, which must fit the emulated flash and heap
TIMEOUT = 600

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
import time
def infer():
    run(record, scores)
def idle():
    pass
def count(function, ticks=time.ticks_cpu):
    start = ticks()
    function()
    return (ticks() - start) & 0x3fffffff
def measure(results, rows):
    at = 0
    count(infer), count(idle)  # the first calls fill MicroPython's look-up cache
    gc.collect()
    gc.disable()
    before = gc.mem_alloc()
    while rows.readinto(record):
        for stop in range({stops}):
            scores[0], scores[1] = stop & 255, stop >> 8
            results[at] = count(infer) - count(idle)
            for place in range({outputs}):
                results[at + 1 + place] = scores[place]
            at += 1 + {outputs}
    print(gc.mem_alloc() - before)
    gc.enable()
    for number in results:
        print(number)
record, scores = bytearray({size}), bytearray({room})
with open('rows', 'rb') as rows:
    measure([0] * {results}, rows)
"""


@dataclass(frozen=True)
class Loaded:
    heap_bytes: int
    peak_heap_bytes: int


@dataclass(frozen=True)
class Runs:
    instructions: NDArray[np.int64]
    allocated_bytes: int  # the mean of one inference, rounded up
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
        batch = max(BYTES_AT_ONCE // (rows[0].nbytes + 4 * self.output_size + 4), 1)
        parts = [
            self._measure(rows[at : at + batch], 1, self.output_size) for at in range(0, len(rows), batch)
        ]
        numbers, allocated = np.vstack([part[1] for part in parts]), sum(part[0] for part in parts)
        return Runs(numbers[:, 0], -(-allocated // len(rows)), numbers[:, 1:].astype(np.uint8).view(np.int8))

    def run_layers(self, rows: np.ndarray, layers: int) -> NDArray[np.int64]:
        """For a `Probe.LAYERS` module: by row, the instructions of no layers, of one, and so on."""
        return self._measure(rows, layers + 1, 0)[1].reshape(len(rows), -1)

    def _measure(self, rows: np.ndarray, stops: int, outputs: int) -> tuple[int, NDArray[np.int64]]:
        """The bytes allocated in all, and for each call its instructions and its first `outputs` outputs."""
        self.repl.write("rows", rows.tobytes())
        sizes = {
            "size": rows[0].nbytes,
            "room": self.output_size + 2,
            "results": len(rows) * stops * (1 + outputs),
        }
        code = _RUN.format(outputs=outputs, stops=stops, **sizes)
        allocated, *numbers = map(int, self.repl.exec(code, TIMEOUT).split())
        return allocated, np.array(numbers).reshape(-1, 1 + outputs)
