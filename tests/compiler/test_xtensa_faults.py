"""Far offsets in viper for an ESP32, which mpy-cross gets wrong if it is left to."""

from itertools import product

import pytest

from motequant import mpy
from motequant.errors import ModelError
from motequant.mpy import cross_compile
from motequant.xtensa_faults import MOST_LOCALS, without_far_indices
from motewatch.emulator import Emulator
from motewatch.repl import BoardError, Repl

FAR = {"256": 256, "3000": 3000, "-1": -1, "-300": -300, "_FAR": 700, "_FAR // 2 + 1": 351, "int(999)": 999}
HEADING = "from micropython import const\n_HALF = const(350)\n_FAR = const(_HALF << 1)\nSEVEN = 7\n"
# The first two locals live in registers, and a global is found through a third.
FUNCTION = """
@micropython.viper
def f(data) -> int:
    a = b = 1
    p = ptr{bits}(int(ptr8(data)) + 2000)
    {statement}
    return a + b + int(SEVEN)
"""
STATEMENTS = {"load": "a = p[{}]", "store": "p[{}] = 5", "add": "p[{}] += 5"}


def with_locals(count):
    body = "".join(f"    v{number} = {number}\n" for number in range(count))
    return (
        f"@micropython.viper\ndef f() -> int:\n{body}    return {' + '.join(f'v{n}' for n in range(count))}\n"
    )


def with_objects(count):
    """Viper's table of functions is one more."""
    objects = "".join(f"X{number} = b'{number}'\n" for number in range(count - 2))
    return f"{objects}@micropython.viper\ndef f() -> int:\n    return ptr8(b'hello')[1]\n"


def run(repl, source, expression):
    repl.write("k.mpy", cross_compile(source, "k", "xtensawin"))
    repl.soft_reset()
    return repl.evaluate_last(f"from k import *\nprint({expression})")


@pytest.fixture
def repl():
    with Emulator("qemu-xtensa", 256) as board, Repl(board.port) as repl:
        yield repl


@pytest.mark.slow
@pytest.mark.parametrize("bits", [8, 16, 32])
def test_far_indices_load_and_store(repl, bits):
    size, indices = bits // 8, FAR | {"0": 0, "255": 255}
    for (name, statement), (index, place) in product(STATEMENTS.items(), indices.items()):
        source = HEADING + FUNCTION.format(bits=bits, statement=statement.format(index))
        at = 2000 + place * size
        source += f"data = bytearray(15000)\ndata[{at}] = 40\n"
        result = run(repl, source, f"(f(data), data[{at}], sum(data))")
        assert result == {"load": (48, 40, 40), "store": (9, 5, 5), "add": (9, 45, 45)}[name], (name, index)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["load", "store"])
def test_the_workaround_is_still_needed(repl, monkeypatch, name):
    monkeypatch.setattr(mpy, "without_far_indices", str)
    source = HEADING + FUNCTION.format(bits=8, statement=STATEMENTS[name].format(256))
    with pytest.raises(BoardError):
        run(repl, source, "f(bytearray(15000))")


@pytest.mark.slow
def test_the_largest_sizes_that_are_accepted_run(repl):
    assert run(repl, with_locals(MOST_LOCALS), "f()") == sum(range(MOST_LOCALS))
    assert run(repl, with_objects(256), "f()") == ord("e")


@pytest.mark.parametrize(
    ("source", "complaint"),
    [(with_locals(MOST_LOCALS + 1), "locals"), (with_objects(257), "257 constant objects")],
    ids=["locals", "objects"],
)
def test_larger_ones_are_refused(source, complaint):
    with pytest.raises(ModelError, match=complaint):
        cross_compile(source, "k", "xtensawin")
    assert cross_compile(source, "k", "rv32imc")


def test_only_far_constants_in_viper_are_respelt():
    plain = "def g(p):\n    return p[300]\n"
    viper = (
        "@micropython.viper\ndef f(p: ptr8, i: int):\n    s = 'µ'; p[{}] = p[255] + p[i + 300] + p[p[{}]]\n"
    )
    respelt = without_far_indices(plain + viper.format(256, "1 - 2"))
    assert respelt == plain + viper.format("int(256) + 0", "int(1 - 2) + 0")
