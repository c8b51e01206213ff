"""`motewatch profile`, and the speed and heap that the compiler promises."""

import json

import numpy as np
import pytest

from compiler.graphs import Writer, tflite_micro
from motequant import lower
from motequant.tflite import read
from motewatch.boards import find_board
from motewatch.emulator import Emulator
from motewatch.errors import UserError
from motewatch.exchange.adopt import adopt
from motewatch.profiling import profile
from motewatch.profiling.bench import Bench
from motewatch.profiling.subject import Subject, choose_subject
from motewatch.repl import Repl
from support import motewatch, shared

# Tuned CMSIS-NN on M0+, M3 and M4, and the share of it that we may take.
LIMITS = {
    "dnn_nosoftmax": ((7352, 3074, 3284), 1 / 2),
    "cnn_nosoftmax": ((52325, 19016, 16556), 1 / 2),
    "sae": ((21591, 7993, 7404), 1 / 2),
}


def network():
    random, writer = np.random.default_rng(0), Writer()
    value = source = writer.tensor((1, 12), 0.02, -128)
    for units in (40, 3):
        shape = (units, value.shape[1])
        weights = writer.tensor(shape, 0.003, data=random.integers(-127, 128, shape))
        output = writer.tensor((1, units), 0.03)
        value = writer.add("FULLY_CONNECTED", [value, weights, None], output, "FullyConnected")
    return writer.finish(source, value)


def reference(name):
    rows = np.loadtxt(shared(f"models/{name[:3]}_inputs.csv"), np.int8, delimiter=",")
    return Subject.of_program(lower(read(shared(f"models/{name}.tflite").read_bytes())), rows, name)


def test_json_has_tflite_micros_outputs_and_layers_that_add_up(tmp_path):
    rows = np.random.default_rng(0).integers(-128, 128, (10, 12), np.int8)
    model, inputs, source = tmp_path / "model.tflite", tmp_path / "rows.csv", tmp_path / "model.py"
    model.write_bytes(network())
    np.savetxt(inputs, rows, "%d", ",")
    done = motewatch("profile", model, "--board", "Pico", "--inputs", inputs, "--source", source, "--json")
    report = json.loads(done.stdout)
    assert report["outputs"] == tflite_micro(network(), rows).tolist()
    costs = {layer["name"]: layer["instructions"] for layer in report["layers"]}
    assert sum(costs.values()) == pytest.approx(report["instructions"], abs=1)
    assert costs["dense 12 to 40"] > costs["dense 40 to 3"] > costs["read the inputs"] > 0
    assert report["instructions"] <= report["worst_instructions"] < report["estimated_cycles"]
    assert report["code_bytes"] < report["heap_bytes"] <= report["peak_heap_bytes"]
    assert "# dense 12 to 40" in source.read_text()


@pytest.mark.parametrize(
    ("board", "emulator", "backend"),
    [
        ("esp32-c3", "qemu-rv32", "riscv"),
        pytest.param("esp32", "qemu-xtensa", "xtensa", marks=pytest.mark.slow),
    ],
)
def test_an_esp32s_own_code_runs_and_a_model_brings_its_encoding(tmp_path, board, emulator, backend):
    model = tmp_path / "model.tflite"
    model.write_bytes(adopt(network(), list("abcdefghijkl"), ["x", "y", "z"]).to_bytes())
    text = motewatch("profile", model, "--board", board, "--rows", 5).stdout
    assert all(
        part in text for part in (f"{backend}, about", f"on {emulator}.", "not measured", "encode 12 numbers")
    )


def test_the_bench_notices_an_allocation():
    with Emulator("qemu-m4") as emulator, Repl(emulator.port) as repl:
        bench = Bench(repl, emulator.arch, 1)
        bench.load("def run(record, scores):\n    scores[0] = len(bytearray(100))")
        assert bench.run(np.zeros((3, 4), np.int8)).allocated_bytes >= 100


def test_a_small_heap_gets_a_smaller_build():
    subject, board = choose_subject(network(), None, None, 5), find_board("qemu-rv32")
    roomy, tight = profile(subject, board), profile(subject, board, heap_kb=3)
    assert tight.loaded.peak_heap_bytes <= 3 * 1024 < roomy.loaded.heap_bytes
    assert tight.runs.instructions.mean() > roomy.runs.instructions.mean()


@pytest.mark.parametrize(
    ("row", "message"), [("1,2,3", "takes 12 inputs"), ("1," * 11 + "200", "-128 to 127")]
)
def test_bad_inputs_are_named(tmp_path, row, message):
    (tmp_path / "rows.csv").write_text(f"{row}\n{row}\n")
    with pytest.raises(UserError, match=message):
        choose_subject(network(), tmp_path / "rows.csv", None, None)


@pytest.mark.parametrize("name", LIMITS)
def test_thumb_takes_half_of_cmsis_nn_in_8_kb(name):
    baselines, share = LIMITS[name]
    for board, baseline in zip(("qemu-m0", "qemu-m3", "qemu-m4"), baselines, strict=True):
        result = profile(reference(name), find_board(board))
        assert result.runs.instructions.mean() <= share * baseline
        assert result.loaded.peak_heap_bytes <= 8192


@pytest.mark.parametrize("board", ["qemu-rv32", pytest.param("qemu-xtensa", marks=pytest.mark.slow)])
def test_an_esp32_takes_a_quarter_of_esp_nn(board):
    for name, limit in {"dnn": 2523, "cnn": 11085, "sae": 4321}.items():
        assert profile(reference(f"{name}_nosoftmax"), find_board(board)).runs.instructions.mean() <= limit
