"""The emulator from outside: storage, power, the command, the build and the list of boards."""

import hashlib
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from motequant.mpy import ARCHITECTURES
from motewatch.boards import all_boards, boards_with_usb_id, find_board, identify
from motewatch.emulator import Emulator, downloads, source
from motewatch.emulator.targets import TARGETS
from motewatch.emulator.tools import cache_folder
from motewatch.errors import UserError
from motewatch.repl import Repl
from support import motewatch

UNIQUE_ID = "import machine; print(machine.unique_id().hex(), end='')"


def test_storage_keeps_files_identity_and_size(tmp_path):
    storage = tmp_path / "a board, stored"
    with Emulator(storage=storage, flash_kb=64) as board, Repl(board.port) as repl:
        repl.write("note", b"kept")
        identity = repl.exec(UNIQUE_ID)
        with pytest.raises(UserError, match="Another emulator"):
            Emulator(storage=storage)
    with Emulator("qemu-rv32", storage=storage) as board, Repl(board.port) as repl:
        assert repl.exec(UNIQUE_ID) == identity == board.unique_id.hex()
        assert repl.exec("import os; print(open('note').read(), os.statvfs('/')[2])") == "kept 16\n"
    with Emulator() as other, Emulator(unique_id=b"\x01\x02") as named, Repl(named.port) as repl:
        assert other.unique_id.hex() != identity
        assert repl.exec(UNIQUE_ID) == "0102"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(b"the user's notes", "not an emulator's"), (b"motewatch board\0\2\0\0\0", "format 2, from a newer")],
)
def test_other_files_are_left_alone(tmp_path, content, complaint):
    storage = tmp_path / "file"
    storage.write_bytes(content)
    assert complaint in motewatch("emulate", "--storage", storage, fails=True).stderr
    assert storage.read_bytes() == content


@pytest.mark.parametrize("flash_bytes", [0, 1000, 4096 + 77, 2 * 4096 + 300])
def test_a_torn_write_leaves_the_old_file(flash_bytes):
    with Emulator() as board, Repl(board.port) as repl:
        repl.write("file", b"old" * 2000)
        erased, programmed = board.flash_erases, board.flash_programmed
        counters = "import emulator; print(emulator.flash_erases(), emulator.flash_programmed())"
        assert repl.exec(counters) == f"{erased} {programmed}\n"
        board.cut_power_after(flash_bytes)
        repl.start("with open('file', 'w') as file: file.write('new' * 2000)")
        assert board.wait_for_power_cut(30)
        assert board.flash_programmed - programmed == {4096 + 77: 77, 2 * 4096 + 300: 4096}.get(
            flash_bytes, 0
        )
        board.power_on()
        repl.interrupt()
        assert repl.exec("print(open('file').read() == 'old' * 2000)") == "True\n"


def test_main_runs_at_power_on():
    with Emulator() as board, Repl(board.port) as repl:
        repl.write("main.py", b"print('from main')")
        board.power_cut()
        assert not board.powered
        board.power_on()
        assert repl.serial.read_until(b"from main").endswith(b"from main")


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_the_command_prints_its_port_and_takes_qemu_with_it(tmp_path, stop, status):
    storage = tmp_path / "board"
    command = [sys.executable, "-m", "motewatch", "emulate", "--heap", "32", "--storage", storage]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            with Repl(process.stdout.readline().strip()) as repl:
                assert 28_000 < int(repl.exec("import gc; gc.collect(); print(gc.mem_free())")) < 32_768
                repl.write("note", b"kept")
        finally:
            process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    # QEMU holds the storage file's lock for as long as it lives.
    with Emulator(storage=storage) as board, Repl(board.port) as repl:
        assert repl.exec("print(open('note').read())") == "kept\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--board", "pico"], "Choose from qemu-m0"),
        (["--heap", "0"], "from 8 to 4096"),
        (["--board", "rp2040", "--heap", "64"], "a real Pico's heap"),
        (["--board", "rp2040", "--uarts", "3"], "from 0 to 2"),
        (["--micropython", "."], "not MicroPython's source"),
    ],
)
def test_mistakes_are_named(arguments, complaint):
    assert complaint in motewatch("emulate", *arguments, fails=True).stderr


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """MicroPython's source on a machine that is not Debian, where it comes from an archive of snapshots."""
    archive = tmp_path / "snapshots/0123"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:xz") as contents:
        contents.add(__file__, "micropython/py/obj.h")
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    monkeypatch.delenv(source.SOURCE_VARIABLE, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(downloads, "_debian_mirror", lambda: None)
    monkeypatch.setattr(downloads, "_SNAPSHOTS", f"{archive.parent.as_uri()}/")
    monkeypatch.setattr(source, "ARCHIVE", downloads.DebianFile("source.tar.xz", checksum, archive.name))
    return archive


def test_the_source_is_fetched_and_unpacked_once(archive):
    assert (source.micropython_source() / "py/obj.h").read_bytes() == Path(__file__).read_bytes()
    archive.unlink()
    assert (source.micropython_source() / "py/obj.h").is_file()


def test_a_download_that_fails_is_named_and_can_be_supplied(archive):
    saved = archive.rename(archive.with_name("saved"))
    with pytest.raises(UserError, match=f"(?s)Could not fetch source.tar.xz.*{source.SOURCE_VARIABLE}"):
        source.micropython_source()
    saved.rename(cache_folder() / "source.tar.xz")
    assert (source.micropython_source() / "py/obj.h").is_file()


def test_a_file_with_another_checksum_is_neither_kept_nor_used(archive):
    archive.write_bytes(archive.read_bytes() + b"\0")
    with pytest.raises(UserError, match="SHA-256"):
        source.micropython_source()
    assert not (cache_folder() / "source.tar.xz").exists()
    archive.rename(cache_folder() / "source.tar.xz")
    with pytest.raises(UserError, match="Delete it"):
        source.micropython_source()


@pytest.mark.parametrize(
    ("board", "present", "missing", "package"),
    [
        ("qemu-rv32", [], "qemu-system-riscv32", "qemu-system-misc"),
        ("qemu-xtensa", ["qemu-system-xtensa", "make", "dpkg-deb"], "gcc", "gcc"),
        ("rp2040", [], "node", "nodejs"),
        ("rp2040", ["node", "arm-none-eabi-gcc", "make", "g++", "dpkg-deb"], "cmake and npm", "cmake"),
    ],
)
def test_missing_tools_are_named(tmp_path, board, present, missing, package):
    for program in present:
        (tmp_path / program).touch(0o755)
    environment = os.environ | {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    complaint = " ".join(motewatch("emulate", "--board", board, fails=True, env=environment).stderr.split())
    assert f"needs {missing}." in complaint
    assert package in complaint.partition("apt-get install")[2].split()


@pytest.mark.parametrize(
    ("machine", "arch", "name"),
    [
        ("Raspberry Pi Pico with RP2040", "armv6m", "pico"),
        ("Raspberry Pi Pico W with RP2040", "armv6m", "pico-w"),
        ("Raspberry Pi Pico2 with RP2350", "armv7emsp", "pico2"),
        ("Raspberry Pi Pico2 with RP2350-RISCV", "rv32imc", "pico2-riscv"),
        ("PYBv1.1 with STM32F405RG", "armv7emsp", "pyboard"),
        ("PCA10056 with NRF52840", "armv7emsp", "nrf52840"),
        ("Generic ESP32 module with SPIRAM with ESP32", "xtensawin", "esp32"),
        ("Generic ESP32S3 module with ESP32S3", "xtensawin", "esp32-s3"),
        ("ESP32C3 module with ESP32C3", "rv32imc", "esp32-c3"),
    ],
)
def test_boards_are_recognised_by_what_they_report(machine, arch, name):
    assert identify(machine, arch) == find_board(name.upper().replace("-", " "))


def test_an_unlisted_board_works_from_what_it_reports():
    board = identify("ESP32C6 module with ESP32C6", "rv32imc")
    assert (board.listed, board.emulated_by, board.frees_code_only_at_reset) == (False, "qemu-rv32", True)


def test_board_files_are_consistent():
    for board in all_boards().values():
        assert board.arch in ARCHITECTURES
        assert board.emulated_by is None or TARGETS[board.emulated_by].arch == board.arch
    assert "pico" in [board.name for board in boards_with_usb_id(0x2E8A, 5)]
    assert boards_with_usb_id(None, None) == []
