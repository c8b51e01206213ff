"""The `rp2040` board itself: MicroPython's own firmware, and the chip that we put around it."""

import os
import random
import subprocess
import sys

import pytest
import serial

from motewatch.boards import identify
from motewatch.emulator import Emulator
from motewatch.errors import UserError
from motewatch.repl import Repl
from rig import eventually
from support import motewatch

pytestmark = pytest.mark.slow


@pytest.fixture
def board():
    with Emulator("rp2040", uarts=2) as board:
        yield board


def after_reset(board, count=1):
    eventually(lambda: len(board.clock.resets) == count and os.path.exists(board.port))
    return Repl(board.port)


def test_the_command_runs_a_stock_pico_and_keeps_its_storage(tmp_path):
    storage = tmp_path / "a pico"
    command = [sys.executable, "-m", "motewatch", "emulate", "--board", "rp2040", "--storage", storage]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with Repl(port := process.stdout.readline().strip()) as repl:
                repl.write("note", b"kept")
                repl.exec("import machine, os, sys")
                facts = "print((sys.implementation._machine, os.statvfs('/')[2], machine.unique_id()))"
                machine, blocks, unique_id = repl.evaluate_last(facts)
        finally:
            process.terminate()
    pico = identify(machine, "armv6m")
    assert (pico.name, pico.filesystem_kb) == ("pico", blocks * 4)
    assert not os.path.lexists(port)
    with Emulator("rp2040", storage=storage) as board, Repl(board.port) as repl:
        assert (repl.read("note"), board.unique_id) == (b"kept", unique_id)
    assert "for rp2040" in motewatch("emulate", "--storage", storage, fails=True).stderr


def test_the_port_vanishes_at_a_reset_and_without_power(board):
    with Repl(board.port) as repl:
        repl.start("import machine, time; time.sleep(1); machine.reset()")
        with pytest.raises(UserError, match="Lost the board"):
            repl.finish()
    with after_reset(board) as repl:
        repl.start("import machine; machine.WDT(timeout=500)")
    after_reset(board, 2).close()
    assert [reset.timed_out for reset in board.clock.resets] == [False, True]
    board.power_cut()
    assert not os.path.lexists(board.port)
    board.power_on()
    with Repl(board.port) as repl:
        assert repl.evaluate_last("import machine; print(machine.reset_cause() == machine.PWRON_RESET)")


def test_an_hour_of_sleep_can_be_skipped(board):
    with Repl(board.port) as repl:
        repl.start("import machine, time\ntime.sleep(1)\nprint()\nmachine.deepsleep(3_600_000)")
        start = board.clock.seconds
        board.clock.skip(3500)
        assert not board.clock.resets
        board.clock.skip(110)
    assert [round(reset.seconds - start, -1) for reset in board.clock.resets] == [3600]


def test_an_idle_board_executes_next_to_nothing(board):
    with Repl(board.port) as repl:
        before = board.instructions
        repl.exec("import time; time.sleep(1)")
    assert 0 < board.instructions - before < 5_000_000  # a busy second is about 80 million


def test_uarts_carry_every_byte_at_their_baud_rate(board):
    data = random.Random(1).randbytes(960)
    with (
        Repl(board.port) as repl,
        serial.Serial(board.uart_ports[0]) as first,
        serial.Serial(board.uart_ports[1], timeout=60) as second,
    ):
        repl.exec(
            "import machine, time\na = machine.UART(1, 9600, rxbuf=1024, timeout=60000, timeout_char=500)"
        )
        repl.start(
            "data = a.read(1)\nstart = time.ticks_ms()\ndata += a.read(959)\n"
            "print(time.ticks_diff(time.ticks_ms(), start))\nmachine.UART(0, txbuf=1024).write(data)"
        )
        first.write(data)
        assert second.read(len(data)) == data
        assert 900 < int(repl.finish()) < 1600


@pytest.mark.parametrize("flash_bytes", [1000, 4096 + 77])
def test_a_torn_write_leaves_the_old_file(board, flash_bytes):
    with Repl(board.port) as repl:
        repl.write("file", b"old" * 2000)
        erased, programmed = board.flash_erases, board.flash_programmed
        board.cut_power_after(flash_bytes)
        repl.start("import time; time.sleep(1)\nwith open('file', 'w') as file: file.write('new' * 2000)")
        assert board.wait_for_power_cut(60)
    assert (board.flash_erases - erased, board.flash_programmed - programmed) == (
        1,
        max(flash_bytes - 4096, 0),
    )
    board.power_on()
    with Repl(board.port) as repl:
        assert repl.read("file") == b"old" * 2000


def test_a_fault_hangs_the_board_until_the_watchdog_bites(board):
    with Repl(board.port) as repl:
        repl.exec("@micropython.viper\ndef load(b) -> int:\n return ptr32(int(ptr8(b)) + 1)[0]")
        repl.start(
            "import machine, time\ntime.sleep(1)\ndog = machine.WDT(timeout=500)\n"
            "load(bytearray(8))\nwhile True: dog.feed()"
        )
    eventually(lambda: board.clock.resets)
    assert board.clock.resets[0].timed_out
