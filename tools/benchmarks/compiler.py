"""The tables of docs/compiler.md: instructions against CMSIS-NN and ESP-NN, cycles, and exactness."""

import contextlib
import io
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from motequant import board_sources, lower, run_numpy
from motequant.encoding import encode
from motequant.mpy import cross_compile
from motequant.tflite import read
from motewatch.boards import find_board
from motewatch.emulator import Emulator
from motewatch.models.network import NetworkModel
from motewatch.profiling import Profile, profile
from motewatch.profiling.subject import Subject
from motewatch.records import Column
from motewatch.repl import Repl
from motewatch.tables import known, read_table

BOARDS = ("qemu-m0", "qemu-m3", "qemu-m4")
# Mean instructions in QEMU, by board, of CMSIS-NN 99f736a6 called directly and tuned.
CMSIS_NN = {
    "dnn_nosoftmax": (7352, 3074, 3284),
    "cnn_nosoftmax": (52325, 19016, 16556),
    "sae_nosoftmax": (12132, 5567, 4997),
    "dnn": (16704, 5472, 5691),
    "cnn": (62227, 21437, 18939),
    "sae": (21591, 7993, 7404),
}
# The same on qemu-xtensa, of ESP-NN d45b843's C kernels.
ESP_NN = {"dnn_nosoftmax": 11455, "cnn_nosoftmax": 120_276, "sae_nosoftmax": 17284}
PICO_MHZ = 125
# Each row runs ten times, since the clock counts microseconds.
_TIMING = """
import time
from model import run
def infer():
    run(record, scores)
def idle():
    pass
def count(function):
    start = time.ticks_us()
    for _ in range(10):
        function()
    return time.ticks_diff(time.ticks_us(), start)
record, scores, total = bytearray({}), bytearray({}), 0
with open('rows', 'rb') as rows:
    while rows.readinto(record):
        total += count(infer) - count(idle)
print(total)
"""

Shared = Annotated[Path, typer.Option(help="The folder of public data and reference models.")]
app = typer.Typer(add_completion=False)


def _row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _header(*cells: str) -> None:
    _row(*cells)
    print("|---" * len(cells) + "|")


def _reference(shared: Path, name: str) -> Subject:
    rows = np.loadtxt(shared / f"models/{name[:3]}_inputs.csv", np.int8, delimiter=",")
    return Subject.of_program(lower(read((shared / f"models/{name}.tflite").read_bytes())), rows, name)


def _mean(result: Profile) -> float:
    return float(result.runs.instructions.mean())


def _against(result: Profile, baseline: int) -> str:
    return f"{_mean(result):,.0f} ({baseline / _mean(result):.2f}x)"


def _thumb_table(subjects: Iterator[tuple[str, Subject]]) -> None:
    _header("Model", "M0+", "M3", "M4", "Estimated cycles", "Most heap, at its peak")
    ratios = []
    for name, subject in subjects:
        results = [profile(subject, find_board(board), "thumb") for board in BOARDS]
        if "nosoftmax" in name:
            ratios += [
                baseline / _mean(result) for result, baseline in zip(results, CMSIS_NN[name], strict=True)
            ]
        cycles = " / ".join(f"{result.cycles:,.0f}" for result in results)
        heap = max(result.loaded.peak_heap_bytes for result in results)
        _row(name, *map(_against, results, CMSIS_NN[name]), cycles, f"{heap:,} B")
    print(f"\nGeometric mean without softmax: {statistics.geometric_mean(ratios):.2f}x")


@app.command()
def thumb(shared: Shared = Path("../shared")) -> None:
    """The reference models against tuned CMSIS-NN."""
    _thumb_table((name, _reference(shared, name)) for name in CMSIS_NN)


@app.command()
def esp(shared: Shared = Path("../shared")) -> None:
    """The reference models on an ESP32's processors, against ESP-NN, and in the viper fallback."""
    _header("Model", "Xtensa", "RISC-V", "Heap on RISC-V", "Viper on RISC-V")
    for name, baseline in ESP_NN.items():
        subject, riscv = _reference(shared, name), find_board("qemu-rv32")
        xtensa, own = profile(subject, find_board("qemu-xtensa")), profile(subject, riscv)
        viper = profile(subject, riscv, "viper")
        _row(
            name,
            _against(xtensa, baseline),
            f"{_mean(own):,.0f}",
            f"{own.loaded.heap_bytes:,} B",
            f"{_mean(viper):,.0f}",
        )


@app.command()
def pico(shared: Shared = Path("../shared")) -> None:
    """Cycles on the emulated RP2040, under the Pico's own firmware."""
    _header("Model", "Cycles")
    with Emulator("rp2040") as board, Repl(board.port) as repl:
        for name in CMSIS_NN:
            subject = _reference(shared, name)
            assert subject.program
            _, source = next(board_sources(subject.program, board.arch))
            repl.write("model.mpy", cross_compile(source, "model", board.arch))
            repl.write("rows", subject.rows.tobytes())
            repl.soft_reset()
            microseconds = int(
                repl.exec(_TIMING.format(subject.rows[0].nbytes, subject.program.output_size), 600)
            )
            _row(name, f"{microseconds * PICO_MHZ / 10 / len(subject.rows):,.0f}")


@app.command()
def fresh(shared: Shared = Path("../shared"), seed: int = 0) -> None:
    """Newly trained models of the same shapes, on uniformly random inputs. Needs TensorFlow."""
    _thumb_table(_fresh_models(shared, seed))


def _fresh_models(shared: Path, seed: int) -> Iterator[tuple[str, Subject]]:
    import keras
    from keras.layers import Conv1D, Dense, Flatten, MaxPooling1D

    table, random = read_table(shared / "data/wsn-ds/WSN-DS.csv.xz"), np.random.default_rng(seed)
    chosen = random.permutation(len(table))[:40_000]
    logs = np.log1p(table.records([Column(name) for name in ("Time", *known.WSN_DS_FEATURES)])[chosen])
    values, targets = logs / logs.max(axis=0), np.unique(table.labels()[chosen], return_inverse=True)[1]
    keras.utils.set_random_seed(seed)
    designs = {
        "dnn": (values, [Dense(32, "relu")]),
        "cnn": (values[:, :, None], [Conv1D(32, 5, activation="relu"), MaxPooling1D(2), Flatten()]),
        "sae": (np.hstack([values, values[:, 1:] ** 2]), [Dense(20, "sigmoid"), Dense(20, "sigmoid")]),
    }
    for name, (inputs, hidden) in designs.items():
        network = keras.Sequential([keras.Input(inputs.shape[1:]), *hidden, Dense(5)])
        network.compile(
            keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        )
        network.fit(inputs, targets, batch_size=256, epochs=4, verbose=0)
        program = lower(read(_convert(network, inputs)))
        rows = random.integers(-128, 128, (200, program.input_size), np.int8)
        yield f"{name}_nosoftmax", Subject.of_program(program, rows, "random")


def _convert(network: Any, inputs: np.ndarray) -> bytes:
    """With the converter's defaults, as for the reference models."""
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([row[None]] for row in inputs[:500])
    converter.inference_input_type = converter.inference_output_type = tf.int8
    with contextlib.redirect_stdout(io.StringIO()):
        return converter.convert()


@app.command()
def models(files: list[Path], shared: Shared = Path("../shared")) -> None:
    """Trained WSN-DS models: every row against TFLite Micro, and the cost with the encoding."""
    from tflite_micro.python.tflite_micro import runtime

    table = read_table(shared / "data/wsn-ds/WSN-DS.csv.xz")
    _header("Model", "Rows that differ", "M0+", "M3", "M4", "RISC-V", "Xtensa", "Heap on M4")
    for path in files:
        model = NetworkModel.from_bytes(path.read_bytes())
        records, oracle = table.records(model.columns), runtime.Interpreter.from_bytes(model.network)
        shape, wrong = oracle.get_input_details(0)["shape"], 0
        for row, ours in zip(encode(model.encoding, records), run_numpy(model.program, records), strict=True):
            oracle.set_input(row.reshape(shape), 0)
            oracle.invoke()
            wrong += oracle.get_output(0).tobytes() != ours.tobytes()
        subject = Subject.of_program(model.program, records[:: len(records) // 500], "WSN-DS")
        results = [profile(subject, find_board(board)) for board in (*BOARDS, "qemu-rv32", "qemu-xtensa")]
        counts = (f"{_mean(result):,.0f}" for result in results)
        _row(path.stem, f"{wrong} of {len(records):,}", *counts, f"{results[2].loaded.heap_bytes:,} B")


if __name__ == "__main__":
    app()
