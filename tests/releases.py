"""Unpacking what a released version stored. See released/README.md."""

import tarfile

from motewatch.repl import Repl
from support import ROOT

RELEASED = ROOT / "tests/released/0.1.0"


def unpack(name, folder):
    with tarfile.open(RELEASED / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="tar")
    return folder / name


def put_on_board(folder, board):
    with Repl(board.port) as repl:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            repl.write(path.relative_to(folder).as_posix(), path.read_bytes())
        repl.restart()
