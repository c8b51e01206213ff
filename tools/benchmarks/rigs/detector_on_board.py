"""Running the detector alone on an emulated board, to see its verdicts and what it costs there."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewatch.anomalies.detection import board_settings
from motewatch.emulator import Emulator, count_instructions
from motewatch.repl import Repl

from .modules import build_module

_MODULES = ("__init__", "viper", "anomaly", "anomaly_kernel", "anomaly_scale")
_PROGRAM = """
import gc, mote
from array import array
def used():
    gc.collect()
    return gc.mem_alloc()
empty = used()
from mote.anomaly import Detector
loaded = used()
detector = Detector({slots}, {channels}, *{settings})
print(loaded - empty, used() - loaded)
words = array("I", bytes(4 * {slots} * {channels}))
def epoch(detector, words):
    for cell in range(len(words)):
        detector.put({slot_and_channel}, words, cell)
    detector.step()
def run():
    allocated = 0
    with open("readings", "rb") as source, open("verdicts", "wb") as target:
        while source.readinto(words):
            before = used()
            epoch(detector, words)
            allocated += gc.mem_alloc() - before
            for part in (detector.scores, detector.alarms, detector.alerts):
                target.write(part)
    print(allocated)
"""


@dataclass(frozen=True)
class BoardRun:
    scores: NDArray[np.int32]  # epochs x cells, as are the alarms and alerts
    alarms: NDArray[np.uint8]
    alerts: NDArray[np.uint8]
    code_bytes: int
    state_bytes: int
    allocated_bytes: int  # in all epochs together
    instructions: float  # a reading, in one more epoch: `put`, its share of `step`, and the caller's loop


def measure(board: str, readings: ArrayLike, arch: str | None = None) -> BoardRun:
    """`readings` are epochs x slots x channels. `arch` builds the code for another than the board's own."""
    values = np.asarray(readings, dtype="<f4")
    _, slots, channels = values.shape
    cells = slots * channels
    with Emulator(board, heap_kb=64) as emulator, Repl(emulator.port) as repl:
        target = arch or emulator.arch
        for module in _MODULES:
            repl.write(f"lib/mote/{module}.mpy", build_module(module, target))
        repl.write("readings", values.tobytes())
        repl.soft_reset()
        program = _PROGRAM.format(
            slots=slots,
            channels=channels,
            settings=board_settings(0.01, channels),
            slot_and_channel=f"cell // {channels}, cell % {channels}" if channels > 1 else "cell, 0",
        )
        code, state = map(int, repl.exec(program).split())
        allocated = int(repl.exec("run()", timeout=300))
        dump = "with open('verdicts', 'rb') as file:\n while part := file.read(256): print(part.hex())"
        layout = [("scores", "<i4", cells), ("alarms", "u1", cells), ("alerts", "u1", cells)]
        verdicts = np.frombuffer(bytes.fromhex(repl.exec(dump)), layout)
        repl.exec(f"words = array('I', {values[-2].ravel().view('<u4').tolist()})")
        instructions = count_instructions(repl, "epoch(detector, words)") / cells
    return BoardRun(
        verdicts["scores"], verdicts["alarms"], verdicts["alerts"], code, state, allocated, instructions
    )
