"""The built wheel, installed outside the checkout, and what other systems lack."""

import ast
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from support import ROOT

PACKAGES = {
    "motewatch": "host/motewatch",
    "motequant": "quantize/motequant",
    "mote": "firmware/mote",
    "moteboards": "boards",
}
UNIX_ONLY = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that nothing left from an earlier build can get in."""
    source = tmp_path_factory.mktemp("source")
    for folder in PACKAGES.values():
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", ".", cwd=source)
    return next(source.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    needed = {
        f"{package}/{path.relative_to(ROOT / folder).as_posix()}"
        for package, folder in PACKAGES.items()
        for path in (ROOT / folder).rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc"
    }
    assert {
        "moteboards/qemu/Makefile",
        "motewatch/site/schema/1.sql",
        "motewatch/exchange/encoding.h",
    } < needed
    assert not needed - set(zipfile.ZipFile(wheel).namelist())


def test_the_installed_wheel_does_the_main_job(wheel, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    python, command = (tmp_path / "env/bin" / name for name in ("python", "motewatch"))
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-compile", wheel)
    # A folder that a .pth file names lends its libraries, but not its own .pth files, so not the checkout.
    packages = next((tmp_path / "env/lib").glob("python*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    elsewhere = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": ""}}
    for name in PACKAGES:
        home = run(python, "-c", f"import {name}; print({name}.__file__)", **elsewhere)
        assert Path(home).is_relative_to(packages)

    def motewatch(line):
        return run(command, *line.split(), **elsewhere)

    motewatch("simulate -o rows.csv --nodes 40 --rounds 30")
    motewatch("train rows.csv -o model.tflite --effort 0.1")
    with subprocess.Popen([command, "emulate"], stdout=subprocess.PIPE, text=True, **elsewhere) as board:
        try:
            port = board.stdout.readline().strip()
            motewatch(f"flash model.tflite --port {port}")
            assert motewatch(f"replay rows.csv --port {port}") == motewatch("predict model.tflite rows.csv")
        finally:
            board.terminate()


class OnWindows(ast.NodeTransformer):
    def visit_If(self, node):
        return (
            node.orelse if ast.unparse(node.test) == "sys.platform != 'win32'" else self.generic_visit(node)
        )


def test_only_the_emulator_imports_what_windows_lacks():
    paths = [path for folder in PACKAGES.values() for path in (ROOT / folder).rglob("*.py")]
    for path in (path for path in paths if path.parent.name != "emulator"):
        nodes = list(ast.walk(OnWindows().visit(ast.parse(path.read_bytes()))))
        names = {node.name for node in nodes if isinstance(node, ast.alias)}
        names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        assert not names & UNIX_ONLY, path


def test_the_path_to_a_real_board_does_without_the_emulator():
    modules = [
        "doctor",
        "flashing.install",
        "sink.replay",
        "service",
        "sink.bridge",
        "sink.updates",
        "retraining.candidate",
    ]
    code = "".join(f"import motewatch.{name}; " for name in modules) + "import sys; print(*sys.modules)"
    assert "motewatch.emulator" not in run(sys.executable, "-c", code).split()


def test_the_wheel_holds_no_test_rigs(wheel):
    sources = b"".join(map(zipfile.ZipFile(wheel).read, zipfile.ZipFile(wheel).namelist()))
    assert b"class HostedHead" not in sources and b"class BoardRun" not in sources
