"""Every back end against the real TFLite Micro, byte for byte, with board code on emulated 32-bit boards."""

from contextlib import contextmanager

import numpy as np
import pytest

from compiler.graphs import EFFORT, Writer, case, inputs, is_lively, tflite_micro
from motequant import board_sources, lower, run_numpy
from motequant.board.viper.softmax import TIE_MARGIN
from motequant.encoding import Curve, OneHot, encode
from motequant.fixedpoint import one_over_one_plus
from motequant.lowering import OPERATORS
from motequant.tflite import read
from motewatch.emulator import Emulator
from motewatch.profiling.bench import Bench
from motewatch.repl import Repl
from support import shared

TARGETS = [
    ("qemu-m0", "thumb"),
    ("qemu-m3", "thumb"),
    ("qemu-m4", "thumb"),
    ("qemu-m0", "viper"),
    ("qemu-rv32", "riscv"),
    ("qemu-m4", "bytecode"),
]
XTENSA = pytest.param("qemu-xtensa", "xtensa", marks=pytest.mark.slow)
HOST_GRAPHS, BOARD_GRAPHS = 500 * EFFORT, 15 * EFFORT


@contextmanager
def checker(board, backend):
    """Yields a function that runs every rung of a program's ladder, and compares."""
    with Emulator(board, heap_kb=512) as emulator, Repl(emulator.port) as repl:

        def check(program, rows, expected, label=""):
            bench = Bench(repl, emulator.arch, program.output_size)
            for description, source in board_sources(program, emulator.arch, backend):
                assert bench.load(source)
                runs = bench.run(rows)
                np.testing.assert_array_equal(runs.outputs, expected, f"{label} {description}")
                assert runs.allocated_bytes == 0, f"{label} {description}"

        yield check


def test_numpy_on_random_graphs():
    seen, lively = set(), 0
    for seed in range(HOST_GRAPHS):
        data, rows, expected = case(seed)
        graph = read(data)
        np.testing.assert_array_equal(run_numpy(lower(graph), rows), expected, f"graph {seed}")
        seen |= {operator.name for operator in graph.operators}
        lively += is_lively(expected)
    assert lively > 0.7 * HOST_GRAPHS
    assert set(OPERATORS) - seen == {"EXPAND_DIMS", "FILL", "SHAPE", "SPLIT", "SQUEEZE"}


def test_the_operators_that_random_graphs_lack():
    writer = Writer()
    source = writer.tensor((1, 6), 0.1)
    wide = writer.add("EXPAND_DIMS", [source, writer.numbers([1])], writer.like(source, (1, 1, 6)))
    flat = writer.add("SQUEEZE", [wide], writer.like(source, (1, 6)), "Squeeze", squeezeDims=[1])
    halves = [writer.like(source, (1, 3)) for _ in range(2)]
    writer.add("SPLIT", [writer.numbers(1), flat], halves, "Split", numSplits=2)
    filled = writer.add(
        "FILL", [writer.numbers([1, 2]), writer.tensor((), 0.1, data=7)], writer.like(source, (1, 2))
    )
    result = writer.add(
        "CONCATENATION", [halves[1], filled, halves[0]], writer.like(source, (1, 8)), "Concatenation", axis=1
    )
    data, rows = writer.finish(source, result), inputs(6, 10)
    np.testing.assert_array_equal(run_numpy(lower(read(data)), rows), tflite_micro(data, rows))


@pytest.mark.parametrize(("name", "grid"), [("LOGISTIC", (1 / 256, -128)), ("TANH", (1 / 128, 0))])
def test_every_entry_of_the_tables(name, grid):
    random, rows = np.random.default_rng(0), np.arange(-128, 128, dtype=np.int8)[None]
    for scale in 2 ** random.uniform(-14, 3, 100):
        writer = Writer()
        source = writer.tensor((1, 256), scale, random.integers(-128, 128))
        data = writer.finish(source, writer.add(name, [source], writer.tensor((1, 256), *grid)))
        np.testing.assert_array_equal(run_numpy(lower(read(data)), rows), tflite_micro(data, rows))


@pytest.mark.parametrize("name", ["dnn", "cnn", "sae", "cnn_dynbatch", "dnn_pertensor", "sae_nosoftmax"])
def test_numpy_on_the_converters_files(name):
    data = shared(f"models/{name}.tflite").read_bytes()
    program = lower(read(data))
    rows = inputs(program.input_size, 1000)
    np.testing.assert_array_equal(run_numpy(program, rows), tflite_micro(data, rows))


@pytest.mark.parametrize(("board", "backend"), TARGETS)
def test_boards_on_random_graphs(board, backend):
    first = TARGETS.index((board, backend)) * BOARD_GRAPHS
    with checker(board, backend) as check:
        for seed in range(first, first + BOARD_GRAPHS):
            data, rows, expected = case(seed)
            check(lower(read(data)), rows, expected, f"graph {seed}")


@pytest.mark.slow
def test_xtensa_on_random_graphs():
    with checker("qemu-xtensa", "xtensa") as check:
        for seed in range(4 * BOARD_GRAPHS):
            data, rows, expected = case(seed)
            check(lower(read(data)), rows, expected, f"graph {seed}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("board", "backend", "count"),
    [
        ("qemu-xtensa", "xtensa", 20),
        ("qemu-xtensa", "viper", 10),
        ("qemu-m0", "thumb", 6),
        ("qemu-rv32", "riscv", 6),
    ],
)
def test_boards_on_wide_random_graphs(board, backend, count):
    """Their offsets and their counts of locals pass what one instruction can hold."""
    with checker(board, backend) as check:
        for seed in range(count * EFFORT):
            data, rows, expected = case(seed, is_wide=True)
            check(lower(read(data)), rows, expected, f"wide graph {seed}")


def awkward_floats(random, count):
    special = [0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1e-45, -1e-45, 3e-45, 3.4e38, -3.4e38, 1, 2]
    bits = random.integers(0, 2**32, count, np.uint32).view(np.float32)
    return random.permutation(
        np.concatenate([np.float32(special), bits, np.float32(random.normal(0, 50, count))])
    )


@pytest.mark.parametrize(("board", "backend"), [*TARGETS, XTENSA])
def test_boards_encode_as_the_host_does(board, backend):
    random, encoding, cells = np.random.default_rng(1), [], [np.uint32([0x7FFFFFFF, 0xFFFFFFFF, 0xFF800001])]
    for _ in range(24):
        values = awkward_floats(random, 8)
        knots = np.unique(values[np.isfinite(values)][: random.integers(1, 20)])
        knots = np.unique([*knots, np.nextafter(knots[0], np.float32(1))])
        levels = np.sort(random.integers(-128, 128, len(knots)))
        column, points = int(random.integers(3)), tuple(knots.tolist())
        is_curve = random.random() < 0.7
        encoding.append(
            Curve(column, points, tuple(levels.tolist()), 5) if is_curve else OneHot(column, points)
        )
        cells += [
            values.view(np.uint32),
            *(knots.view(np.uint32) + np.uint32(step) for step in (0, 1, 2**32 - 1)),
        ]
    records = (
        np.concatenate(cells)
        .view(np.float32)[:, None]
        .repeat(3, axis=1)[:: 3 if backend == "bytecode" else 1]
    )
    expected, writer = encode(encoding, records), Writer()
    source = writer.tensor((1, expected.shape[1]))
    data = writer.finish(source, writer.reshape(source, source.shape))
    with checker(board, backend) as check:
        check(lower(read(data), encoding), records, expected)


@pytest.mark.parametrize(("board", "backend"), [("qemu-rv32", "viper"), ("qemu-m0", "thumb")])
def test_softmax_near_ties(board, backend):
    """Viper divides, and goes TFLite Micro's long way only near a tie. These rows are the nearest of many."""
    writer = Writer()
    source = writer.tensor((1, 5), 0.03)
    data = writer.finish(
        source, writer.add("SOFTMAX", [source], writer.tensor((1, 5), 1 / 256, -128), "Softmax", beta=1)
    )
    program, rows = lower(read(data)), inputs(5, 400_000)
    powers = program.steps[0].exponentials.take(rows.max(axis=1, keepdims=True) - np.int64(rows), mode="clip")
    totals = ((powers + 2048) >> 12).sum(axis=1, keepdims=True)
    rows = rows[np.argsort(np.abs(powers % (16 * totals) - 8 * totals).min(axis=1))[:300]]
    with checker(board, backend) as check:
        check(program, rows, tflite_micro(data, rows))


def test_the_reciprocal_is_well_within_the_tie_margin():
    totals = np.concatenate([np.arange(2**19, 2**21), np.random.default_rng(0).integers(2**21, 2**28, 10**6)])
    normalised = totals << (32 - np.frexp(totals)[1].astype(np.int64))
    error = np.abs(one_over_one_plus(normalised - 2**31) * (normalised / 2**62) - 1).max()
    rounding = 2**28 / 2**19 / 2
    assert (error * 2**31 + rounding + 4) / 4 < TIE_MARGIN


@pytest.mark.parametrize(("board", "backend"), [*TARGETS[:1], *TARGETS[2:5:2], XTENSA])
def test_a_network_too_large_for_the_stack_and_for_short_jumps(board, backend):
    random, writer = np.random.default_rng(0), Writer()
    value = source = writer.tensor((1, 1100), 0.02, -128)
    for units in (9, 300, 3):
        weights = writer.tensor(
            (units, value.shape[1]), 0.001, data=random.integers(-127, 128, (units, value.shape[1]))
        )
        value = writer.add(
            "FULLY_CONNECTED", [value, weights, None], writer.tensor((1, units), 0.05), "FullyConnected"
        )
    data, rows = writer.finish(source, value), inputs(1100, 8)
    with checker(board, backend) as check:
        check(lower(read(data)), rows, tflite_micro(data, rows))
