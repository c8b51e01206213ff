"""The import directions of docs/architecture.md."""

import ast
import re
import subprocess
import sys

import pytest

from support import ROOT

MICROPYTHON = {
    "array", "espnow", "gc", "hashlib", "io", "json", "machine", "math", "micropython", "network", "os",
    "select", "socket", "struct", "sys", "time",
}  # fmt: skip
FOR_TYPES_ONLY = {"collections", "typing"}  # the firmware build drops these


def imports_of(folder):
    nodes = [node for path in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {name.partition(".")[0] for name in names}


def test_the_firmware_imports_only_micropythons_own_modules():
    assert imports_of("firmware") - FOR_TYPES_ONLY <= MICROPYTHON | {"mote"}


def test_the_compiler_knows_nothing_of_sensor_networks():
    assert not imports_of("quantize") & {"motewatch", "mote", "moteboards", "torch"}


SQL = re.compile(r"\b(SELECT .*FROM|INSERT .*INTO|UPDATE \w+ SET|DELETE FROM|PRAGMA|WHERE|JOIN)\b", re.S)


def sql_in(path):
    """The lines that hold a query, or that reach for the site's connection."""

    def is_sql(node):
        if isinstance(node, ast.Attribute):
            is_sites = ast.unparse(node.value).endswith("site") and node.attr in (
                "value",
                "column",
                "row",
                "rows",
            )
            return is_sites or node.attr in ("db", "execute", "executemany", "executescript")
        return isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.search(node.value)

    return [f"{path.name}:{node.lineno}" for node in ast.walk(ast.parse(path.read_text())) if is_sql(node)]


def test_only_the_site_holds_sql():
    package = ROOT / "host/motewatch"
    assert sql_in(package / "site/fleet.py")
    outside = [path for path in package.rglob("*.py") if not path.is_relative_to(package / "site")]
    assert [place for path in outside for place in sql_in(path)] == []


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        (
            "from motewatch.cli import build_app; build_app()",
            {"numpy", "polars", "fastapi", "pydantic", "torch"},
        ),
        (
            "import motewatch.commands.common.status_text, motewatch.site.situation",
            {"numpy", "polars", "torch"},
        ),
        (
            "import motewatch.service, motewatch.sink.updates, motewatch.flashing.install",
            {"torch", "tensorflow"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, heavy):
    listing = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not heavy & set(listing.split())
