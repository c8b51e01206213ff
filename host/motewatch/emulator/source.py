"""MicroPython's source: a folder that the user names, or else a copy that is fetched once."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from motewatch.emulator.downloads import DebianFile
from motewatch.emulator.tools import cached
from motewatch.errors import UserError

SOURCE_VARIABLE = "MOTEWATCH_MICROPYTHON"
VERSION = "1.25.0"
ARCHIVE = DebianFile(
    "micropython_1.25.0+ds.orig.tar.xz",
    "7b25be99a502f070b2de81dafc08da7051d992325d6e67daa9045a918fffdbea",
    "bd37cbe7cf223e8ffce06183a119dcce2c537a95",
)
_NAME_A_FOLDER = f"Unpack MicroPython {VERSION}'s source, and set {SOURCE_VARIABLE} to its folder."


def named_source(folder: Path | None = None) -> Path | None:
    """`folder`, or the one in the environment, if the user has named either."""
    if folder is None and os.environ.get(SOURCE_VARIABLE):
        folder = Path(os.environ[SOURCE_VARIABLE])
    if folder is not None and not (folder / "ports/qemu/mpconfigport.h").is_file():
        raise UserError(f"{folder} is not MicroPython's source: it has no ports/qemu. {_NAME_A_FOLDER}")
    return folder


def micropython_source() -> Path:
    if named := named_source():
        return named
    try:
        return cached(f"micropython-{VERSION}", lambda work: ARCHIVE.unpack(work / "source"))
    except UserError as error:
        raise UserError(f"{error}\nOr: {_NAME_A_FOLDER}") from error


def fingerprint(recipe: Iterable[Path], source: Path | None) -> str:
    """Names a build. It changes with the files of `recipe`, and with a source that the user has named."""
    digest = hashlib.sha256(ARCHIVE.sha256.encode())
    files = sorted(path for path in recipe if path.is_file())
    if source is not None:
        parts = ("py", "extmod", "shared", "ports/rp2")
        files += sorted(path for part in parts for path in (source / part).rglob("*.[ch]"))
    for path in files:
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:16]
