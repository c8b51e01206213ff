"""The import directions of docs/architecture.md."""

import ast
import subprocess
import sys

import pytest

from support import ROOT

MICROPYTHON = {
    "array", "espnow", "gc", "hashlib", "json", "machine", "math", "micropython", "network", "os", "select",
    "socket", "struct", "sys", "time",
}  # fmt: skip
FOR_TYPES_ONLY = {"__future__", "collections", "typing"}  # the firmware build drops these


def imports_of(folder):
    nodes = [node for path in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {name.partition(".")[0] for name in names}


def test_the_firmware_imports_only_micropythons_own_modules():
    assert imports_of("firmware") - FOR_TYPES_ONLY <= MICROPYTHON | {"mote"}


def test_the_compiler_knows_nothing_of_sensor_networks():
    assert not imports_of("quantize") & {"motewatch", "mote", "moteboards", "torch"}


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        (
            "from motewatch.cli import build_app; build_app()",
            {"numpy", "polars", "fastapi", "pydantic", "torch"},
        ),
        ("import motewatch.situation_text, motewatch.situation", {"numpy", "polars", "torch"}),
        (
            "import motewatch.sink.service, motewatch.sink.updates, motewatch.flashing.install",
            {"torch", "tensorflow"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, heavy):
    listing = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not heavy & set(listing.split())
