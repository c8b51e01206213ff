"""What a program sees on an emulated board, on each family of processor."""

import hashlib
import random
import time

import pytest
import serial

from motequant.mpy import ARCHITECTURES, cross_compile
from motewatch.boards import identify
from motewatch.emulator import Emulator, count_instructions
from motewatch.repl import BoardError, Repl

IMPORTS = "import emulator, machine, os, select, sys, time\n"
XTENSA = pytest.param("qemu-xtensa", marks=pytest.mark.slow)


@pytest.fixture(params=["qemu-m0", "qemu-rv32", XTENSA])
def board(request):
    with Emulator(request.param, uarts=2) as board:
        yield board


@pytest.fixture
def repl(board):
    with Repl(board.port) as repl:
        repl.exec(IMPORTS)
        yield repl


def value(repl, expression):
    return eval(repl.exec(f"{IMPORTS}print(repr(({expression})))"))


def run_until_reset(repl, code):
    repl.start(code)
    assert repl.serial.read_until(b">>> ").endswith(b">>> ")
    repl.interrupt()


@pytest.mark.parametrize("name", ["qemu-m0", "qemu-m3", "qemu-m4", "qemu-rv32", XTENSA])
def test_runs_viper_for_the_architecture_it_reports(name):
    source = "@micropython.viper\ndef square(x: int) -> int:\n return x * x"
    with Emulator(name) as board, Repl(board.port) as repl:
        machine, arch = value(repl, "sys.implementation._machine, sys.implementation._mpy >> 10 & 15")
        assert ARCHITECTURES[arch] == board.arch
        assert identify(machine, board.arch).name == name
        repl.write("lib/k.mpy", cross_compile(source, "k", board.arch))
        assert repl.exec("import k; print(k.square(12), 1.5 * 2.5)") == "144 3.75\n"


@pytest.mark.parametrize("name", ["qemu-m0", "qemu-m3", "qemu-m4"])
def test_counts_each_thumb_instruction_once(name):
    with Emulator(name) as board, Repl(board.port) as repl:
        counts = []
        for nops in (1, 2, 3, 104):
            repl.exec("@micropython.asm_thumb\ndef f():\n" + " nop()\n" * nops)
            counts.append(count_instructions(repl, "f()"))
    assert [count - counts[0] for count in counts] == [0, 1, 2, 103]


def test_counts_are_repeatable_and_linear(repl):
    repl.exec("@micropython.viper\ndef spin(n: int):\n while n: n -= 1")
    assert len({count_instructions(repl, "spin(1000)") for _ in range(20)}) == 1
    first, second, far = (count_instructions(repl, f"spin({n})") for n in (20_000, 20_001, 920_000))
    assert far - first == (second - first) * 900_000 > 0


def test_sleep_passes_time_but_no_instructions(repl):
    began = time.monotonic()
    repl.exec(
        "start, used = time.ticks_ms(), emulator.instructions()\n"
        "time.sleep_ms(100); machine.lightsleep(100); select.poll().poll(100)\n"
        "used = emulator.instructions() - used"
    )
    assert time.monotonic() - began >= 0.25
    assert value(repl, "time.ticks_diff(time.ticks_ms(), start)") >= 299
    assert value(repl, "used") < 30_000  # 300 ms awake would be 2.3 million


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("machine.reset()", "HARD_RESET"),
        ("machine.WDT(timeout=20); machine.deepsleep(50)", "DEEPSLEEP_RESET"),
        ("machine.WDT(timeout=50)\nwhile True: pass", "WDT_RESET"),
        ("machine.WDT(timeout=50); time.sleep(1000)", "WDT_RESET"),
    ],
)
def test_rtc_memory_survives_resets_but_not_power_loss(board, repl, code, cause):
    run_until_reset(repl, f"machine.RTC().memory(b'kept')\n{code}")
    assert value(repl, f"machine.reset_cause() == machine.{cause}, machine.RTC().memory()") == (True, b"kept")
    board.power_cut()
    board.power_on()
    repl.interrupt()
    assert value(repl, "machine.reset_cause() == machine.PWRON_RESET, machine.RTC().memory()") == (True, b"")


def test_a_fed_watchdog_is_quiet(repl):
    code = "dog = machine.WDT(timeout=2000)\nfor _ in range(8): time.sleep_us(500000); dog.feed()\nprint(1)"
    assert repl.exec(code) == "1\n"


def test_uarts_carry_every_byte_on_their_own_ports(board, repl):
    data = random.Random(1).randbytes(40_000)
    with (
        serial.Serial(board.uart_ports[0]) as first,
        serial.Serial(board.uart_ports[1], timeout=30) as second,
    ):
        repl.start(
            "a = machine.UART(1, baudrate=9600, tx=machine.Pin(4), rx=5, rxbuf=512)\n"
            "b, poll, buffer, left = machine.UART(2), select.poll(), bytearray(300), 40000\n"
            "poll.register(a, select.POLLIN)\n"
            "while left and poll.poll(): left -= b.write(buffer[:a.readinto(buffer)])\n"
            "print(a.any(), a.read(), machine.UART(1, timeout=20).read(1))"
        )
        echoed = b""
        for start in range(0, len(data), 10_000):
            first.write(data[start : start + 10_000])
            echoed += second.read(10_000)
    assert echoed == data
    assert repl.finish() == "0 None None\n"


def test_console_input_waits_for_a_slow_reader(repl):
    data = random.Random(2).randbytes(100_000)
    repl.start(
        "import hashlib, micropython\nmicropython.kbd_intr(-1)\nprint('go')\ntime.sleep_ms(100)\n"
        "digest = hashlib.sha256()\nfor _ in range(100): digest.update(sys.stdin.buffer.read(1000))\n"
        "print(digest.digest().hex())"
    )
    repl.serial.readline()
    repl.serial.write(data)
    assert repl.finish().strip() == hashlib.sha256(data).hexdigest()


def test_printing_with_no_reader_does_not_hang(board, repl):
    board.cut_power_after(0)
    repl.start("for _ in range(300): print('x' * 1000)\nwith open('done', 'w') as file: file.write('x')")
    assert board.wait_for_power_cut(60)


def test_a_bad_address_is_reported(board, repl):
    with pytest.raises(BoardError, match="CPU fault"):
        repl.exec(f"machine.mem32[{0x8000000 if board.arch == 'rv32imc' else 0x70000000}]")


@pytest.mark.parametrize("name", ["qemu-m0", XTENSA])
def test_unaligned_access_faults(name):
    load = "@micropython.viper\ndef load(b) -> int:\n return ptr32(int(ptr8(b)) + 1)[0]\nload(bytearray(8))"
    with Emulator(name) as board, Repl(board.port) as repl, pytest.raises(BoardError, match="CPU fault"):
        repl.exec(load)


def test_deep_calls_survive_collections_and_exceptions(repl):
    """On Xtensa these spill the register windows, and each call then moves the stack pointer."""
    repl.exec(
        "import gc\n"
        "def dive(depth):\n"
        " mine = [depth] * 3\n"
        " if not depth: gc.collect(); [bytearray(40) for _ in range(200)]; raise KeyError\n"
        " try: below = dive(depth - 1)\n"
        " except KeyError: below = 0\n"
        " return below + sum(mine) + len('{}{}'.format(*mine))"
    )
    expected = sum(3 * depth + 2 * len(str(depth)) for depth in range(1, 16))
    assert value(repl, "{dive(15) for _ in range(50)}") == {expected}


def test_pins_and_randomness(repl):
    repl.exec("led = machine.Pin('LED', machine.Pin.OUT); led.on(); import random")
    assert value(repl, "led(), machine.Pin(3).value(), machine.Pin(4, 0, machine.Pin.PULL_UP)()") == (1, 0, 1)
    draws = value(repl, "os.urandom(8), random.getrandbits(30)")
    run_until_reset(repl, "machine.reset()")
    repl.exec("import random")
    assert not set(draws) & set(value(repl, "os.urandom(8), random.getrandbits(30)"))


def test_ticks_can_start_before_their_wrap():
    with Emulator(first_tick_ms=-300) as board, Repl(board.port) as repl:
        repl.write(
            "boot.py", b"import time\nbefore = time.ticks_ms()\ntime.sleep_ms(300)\nafter = time.ticks_ms()"
        )
        run_until_reset(repl, "import machine; machine.reset()")
        before, after = value(repl, "before, after")
    assert after < 60_000 < 2**30 - 300 <= before
