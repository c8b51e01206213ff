"""The generated source gives the host's scores, in a small heap, without allocating."""

import numpy as np
import pytest

from motequant.errors import ModelError
from motequant.mpy import cross_compile
from motewatch.emulator import Emulator
from motewatch.repl import Repl

LOAD = (
    "import gc\ngc.collect()\nused = gc.mem_alloc()\nimport rules\ngc.collect()\nprint(gc.mem_alloc() - used)"
)
RUN = """
import micropython
def run_all(records, record, scores):
    while records.readinto(record):
        micropython.heap_lock()
        rules.run(record, scores)
        micropython.heap_unlock()
        print(scores.hex())
run_all(open("records", "rb"), bytearray({}), bytearray({}))
"""


@pytest.mark.parametrize(
    ("name", "backend", "rows"),
    [
        ("qemu-m0", "thumb", 2000),
        ("qemu-rv32", "riscv", 300),
        pytest.param("qemu-xtensa", "xtensa", 300, marks=pytest.mark.slow),
        ("qemu-m3", "viper", 300),
        ("qemu-m4", "bytecode", 100),
    ],
)
def test_a_board_gives_the_hosts_scores(model, awkward_records, name, backend, rows):
    records = awkward_records[:rows]
    with Emulator(name, heap_kb=32) as board, Repl(board.port) as repl:
        [(_, source)] = model.board_sources(board.arch, backend)
        repl.write("rules.mpy", cross_compile(source, "rules", board.arch))
        repl.write("records", records.tobytes())
        assert int(repl.exec(LOAD)) < 7 * 1024
        printed = repl.exec(RUN.format(records[0].nbytes, len(model.classes)))
    scores = np.frombuffer(bytes.fromhex(printed), np.int8).reshape(rows, -1)
    assert np.array_equal(scores, model.scores(records))
    assert len(set(scores.argmax(axis=1))) == len(model.classes)


@pytest.mark.parametrize("arch", ["armv7emsp", "xtensawin", "bytecode"])
def test_it_compiles_for_other_ports_and_holds_none_of_the_users_words(model, arch):
    for _, source in model.board_sources(arch):
        assert cross_compile(source, "rules", arch)
        assert "Flood" not in source and "battery" not in source


def test_a_back_end_must_suit_the_board(model):
    with pytest.raises(ModelError, match="not as thumb"):
        list(model.board_sources("rv32imc", "thumb"))
