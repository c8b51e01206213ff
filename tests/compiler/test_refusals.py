"""What cannot be run exactly is refused by name, and no damage gives anything but a refusal or a model."""

import numpy as np
import pytest

from compiler.graphs import Writer, case
from motequant import board_sources, lower, run_numpy
from motequant.encoding import OneHot
from motequant.errors import ModelError
from motequant.tflite import read, with_metadata


def one_operator(name, kind="int8", options=None, version=3, **fields):
    writer = Writer()
    source = writer.tensor((1, 4), 0.1, kind=kind)
    result = writer.add(name, [source], writer.tensor((1, 4), 0.1, kind=kind), options, **fields)
    return writer.finish(source, result, version)


def dense(zero=0, bias=0, **fields):
    writer = Writer()
    source = writer.tensor((1, 2), 0.1)
    constants = [writer.tensor((1, 2), 0.1, zero, [5, 5]), writer.numbers([bias])]
    result = writer.add(
        "FULLY_CONNECTED", [source, *constants], writer.tensor((1, 1)), "FullyConnected", **fields
    )
    return writer.finish(source, result)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a .tflite"),
        (b"PK\x03\x04 a Keras archive", "motewatch convert"),
        (dense()[:100], "damaged"),
        (one_operator("RELU", version=4), "schema version 4"),
        (one_operator("RELU", "float32"), "float32 tensors"),
        (one_operator("HARD_SWISH"), "uses HARD_SWISH"),
        (one_operator("WHILE"), "unroll=True"),
        (one_operator("SOFTMAX", options="Softmax", beta=1), "SOFTMAX.*1/256"),
        (dense(zero=3), "FULLY_CONNECTED.*zero point"),
        (dense(fusedActivationFunction=4), "fused activation"),
        (dense(bias=2**31 - 100), "overflow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(data, message):
    with pytest.raises(ModelError, match=message):
        lower(read(data))


def test_an_encoding_must_fill_the_inputs():
    with pytest.raises(ModelError, match="takes 2 inputs, but its encoding gives 3"):
        lower(read(dense()), [OneHot(0, (1.0, 2.0, 3.0))])


def test_a_back_end_must_suit_the_board():
    program = lower(read(dense()))
    with pytest.raises(ModelError, match="Choose from xtensa, viper, bytecode"):
        board_sources(program, "xtensawin", "thumb").__next__()
    assert {description.split(",")[0] for description, _ in board_sources(program, "xtensa")} == {"bytecode"}


def test_metadata_is_replaced_and_not_piled_up():
    first = with_metadata(dense(), "note", b"x" * 5000)
    second = with_metadata(first, "note", b"short")
    assert read(second).metadata == {"note": b"short"}
    assert len(second) < len(first) - 4000


def test_damaged_files_never_crash():
    random, refused = np.random.default_rng(0), 0
    for attempt in range(1000):
        data = bytearray(case(attempt % 40)[0])
        for place in random.integers(0, len(data), random.integers(1, 5)):
            data[place] = random.choice([0, 1, 127, 255, random.integers(256)])
        try:
            program = lower(read(bytes(data[: len(data) - (attempt % 10 == 0) * attempt // 5])))
            run_numpy(program, np.zeros((1, program.input_size), np.int8))
            if attempt % 10 == 1:
                next(board_sources(program, "armv7emsp"))
        except ModelError:
            refused += 1
    assert 300 < refused < 1000
