"""Networks coming in from Keras and as .tflite files, and going out as C."""

import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from compiler.graphs import Writer, inputs, tflite_micro
from motequant import lower, run_numpy
from motequant.encoding import Curve, OneHot, encode
from motequant.tflite import read
from motewatch.boards import find_board
from motewatch.errors import UserError
from motewatch.evaluation.verdicts import verdict_frame
from motewatch.exchange.adopt import adopt
from motewatch.exchange.c_header import c_header
from motewatch.exchange.conversion import Choices, convert
from motewatch.models import load_model
from motewatch.profiling import profile
from motewatch.profiling.subject import Subject
from motewatch.records import Column
from motewatch.tables import read_table
from support import motewatch

HARNESS = """
#include <stdio.h>
#include "model.h"
int main(void) {
    float record[IDS_COLUMNS];
    int8_t inputs[IDS_INPUTS];
    fwrite(ids_tflite, 1, ids_tflite_len, fopen("network", "wb"));
    fprintf(fopen("names", "wb"), "%s|%s", ids_columns[0], ids_classes[2]);
    while (fread(record, sizeof record, 1, stdin)) {
        ids_encode(record, inputs);
        fwrite(inputs, sizeof inputs, 1, stdout);
        putchar(ids_verdict(inputs));
    }
}
"""


def passing_through(scale=1 / 255, zero=-128):
    """Its outputs are its three inputs."""
    writer = Writer()
    source = writer.tensor((1, 3), scale, zero)
    return writer.finish(source, writer.reshape(source, (1, 3)))


@pytest.fixture(scope="module")
def data():
    """Columns of very different sizes. The class is the one that is highest within its own range."""
    shares = np.random.default_rng(0).random((600, 3))
    values = shares * [1, 1000, 0.01] + [0, 5000, -1]
    frame = pl.DataFrame(values, ["a", "b", "c"]).with_columns(
        label=np.array(["dos", "normal", "scan"])[shares.argmax(1)]
    )
    return np.float32(values), shares.argmax(axis=1), frame


@pytest.fixture(scope="module")
def keras():
    import keras

    keras.utils.set_random_seed(0)
    return keras


@pytest.mark.parametrize(("scale", "zero"), [(1 / 255, -128), (0.37, 11), (1e-6, 0), (900.0, 127)])
def test_an_adopted_network_rounds_inputs_as_its_own_scale_does(scale, zero):
    model = adopt(passing_through(scale, zero), ["a", "b", "c"], ["x", "y", "z"])
    levels = np.arange(-140, 140)[:, None].repeat(3, axis=1)
    records = np.float32((levels + [-0.2, 0, 0.2] - zero) * scale)
    np.testing.assert_array_equal(model.scores(records), levels.clip(-128, 127))
    assert model.scores(np.full((1, 3), np.nan, np.float32)).tolist() == [[zero] * 3]


@pytest.mark.parametrize(
    ("columns", "classes", "message"),
    [("ab", "xyz", "3 inputs, but 2"), ("abA", "xyz", "different"), ("abc", "xy", "3 outputs, but 2")],
)
def test_wrong_names_are_refused(columns, classes, message):
    with pytest.raises(UserError, match=message):
        adopt(passing_through(), list(columns), list(classes))


@pytest.mark.parametrize(
    ("scale", "zero", "record", "chances"),
    [(0.1, 5, [0, 0, 0.7], [0.25, 0.25, 0.5]), (1 / 256, -128, [0.25, 0, 0.75], [0.25, 0, 0.75])],
    ids=["logits", "probabilities"],
)
def test_an_adopted_networks_confidences_are_probabilities(scale, zero, record, chances):
    model = adopt(passing_through(scale, zero), list("abc"), list("xyz"))
    verdicts = verdict_frame(model, model.scores(np.float32([record])))
    assert verdicts.select("p_x", "p_y", "p_z").row(0) == pytest.approx(chances, abs=0.005)


def test_the_command_finds_how_a_tflite_files_inputs_were_scaled(tmp_path, data):
    values, targets, frame = data
    frame.write_csv(tmp_path / "rows.csv")
    (tmp_path / "theirs.tflite").write_bytes(passing_through())
    done = motewatch("convert", "theirs.tflite", "--data", "rows.csv", "-o", "ours.tflite", cwd=tmp_path)
    model = load_model(tmp_path / "ours.tflite")
    assert "Scaling: minmax" in done.stderr
    assert set(model.training["envelope"]["columns"]) == {"a", "b", "c"}
    assert (model.classes, model.normal_class) == (("dos", "normal", "scan"), 1)
    assert np.mean(model.scores(values).argmax(axis=1) == targets) > 0.98


@pytest.mark.parametrize("kind", ["normalised inside", "raw logits", "one sigmoid"])
def test_a_keras_network_keeps_its_verdicts(tmp_path, keras, data, kind):
    values, targets, frame = data
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    layers, classes = keras.layers, None
    if kind == "normalised inside":
        stack = [layers.Normalization(mean=mean, variance=deviation**2), layers.Dense(3, "softmax")]
        weights = [np.eye(3), np.zeros(3)]
    elif kind == "raw logits":
        stack, weights = [layers.Dense(3)], [np.diag(1 / deviation), -mean / deviation]
    else:
        stack, weights = [layers.Dense(1, "sigmoid")], [np.array([[8.0], [0], [0]]), np.array([-4.0])]
        targets, classes = values[:, 0] > 0.5, ["calm", "attack"]
        frame = frame.with_columns(label=targets.astype(int))
    network = keras.Sequential([keras.Input((3,)), *stack])
    stack[-1].set_weights(weights)
    network.save(tmp_path / "theirs.keras")
    model = convert(
        tmp_path / "theirs.keras", read_table(frame), Choices(classes=classes, scaling="none"), print
    )
    scores = model.scores(values)
    assert model.training["agreement"] > 0.97
    assert np.mean(scores.argmax(axis=1) == targets) > 0.94
    assert np.abs((scores + 128.0).sum(axis=1) - 256).max() <= 3


def test_the_converters_recurrent_network_is_exact_on_a_board(tmp_path, keras, data):
    layers = keras.layers
    stack = [layers.Conv1D(3, 2, padding="causal", activation="relu6"), layers.AveragePooling1D(2, 1, "same")]
    stack += [layers.Bidirectional(layers.SimpleRNN(6, return_sequences=True)), layers.SimpleRNN(4)]
    keras.Sequential([keras.Input((3, 1)), *stack, layers.Dense(3, "softmax")]).save(tmp_path / "rnn.keras")
    model = convert(tmp_path / "rnn.keras", read_table(data[2]), Choices(scaling="standard"), print)
    program, rows = lower(read(model.network)), inputs(3, 50)
    assert {"UNPACK", "ADD", "TANH", "PACK"} <= {operator.name for operator in read(model.network).operators}
    result = profile(Subject.of_program(program, rows, "rows"), find_board("qemu-m0"))
    np.testing.assert_array_equal(result.runs.outputs, tflite_micro(model.network, rows))


def test_a_file_that_is_no_keras_model_is_refused(tmp_path, keras, data):
    (tmp_path / "notes.keras").write_text("hello")
    with pytest.raises(UserError, match="Keras cannot load"):
        convert(tmp_path / "notes.keras", read_table(data[2]), Choices(), print)


@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-x", "c++"]])
def test_exported_c_encodes_as_the_host_does(tmp_path, compiler):
    column, awkward = 'a "b" */ ??/', "é\\n%s$name"
    encoding = [Curve(0, (-1e30, -3.0, 0.5, 70.0), (-128, -20, 3, 127), 9), OneHot(1, (0.0, 7.0))]
    model = adopt(passing_through(), ["a", "b", "c"], ["x", "y", awkward])
    model = replace(model, columns=(Column(column), Column("b")), encoding=encoding)
    (tmp_path / "model.tflite").write_bytes(model.to_bytes())
    motewatch("export", "model.tflite", "-o", "model.h", "--name", "ids", cwd=tmp_path)
    (tmp_path / "main.c").write_text(HARNESS)
    flags = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-O2"]
    subprocess.run([*compiler, *flags, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    random = np.random.default_rng(0)
    cells = [
        random.integers(0, 2**32, 2000, np.uint32).view(np.float32),
        np.float32(random.normal(0, 30, 2000)),
    ]
    cells.append(np.float32([0, -0.0, 7, 70, np.inf, -np.inf, np.nan]))
    records = np.concatenate(cells)[:, None].repeat(2, axis=1)
    done = subprocess.run(
        [tmp_path / "main"], input=records.tobytes(), capture_output=True, cwd=tmp_path, check=True
    )
    results, expected = np.frombuffer(done.stdout, np.int8).reshape(-1, 4), encode(encoding, records)
    np.testing.assert_array_equal(results, np.column_stack([expected, expected.argmax(axis=1)]))
    exported = (tmp_path / "network").read_bytes()
    np.testing.assert_array_equal(
        tflite_micro(exported, expected[:50]), run_numpy(model.program, records[:50])
    )
    assert (tmp_path / "names").read_text(encoding="utf-8") == f"{column}|{awkward}"


def test_an_export_name_must_suit_c():
    with pytest.raises(UserError, match="cannot start a name in C"):
        c_header(passing_through(), "my model")
