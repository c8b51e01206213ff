"""Checking where a command will write before it starts its work."""

import os
from collections.abc import Iterable
from pathlib import Path

from motewatch.errors import UserError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse an output that cannot be written, or that would replace an input or another output."""
    taken = {path.resolve() for path in inputs if path.is_file()}
    for path in filter(None, outputs):
        if path.is_dir():
            raise UserError(f"{path} is a folder. Give the name of a file to write.")
        if str(path) == "-" or (path.exists() and not path.is_file()):
            continue
        if path.resolve() in taken:
            raise UserError(
                f"Writing {path} would replace a file that this command uses. Choose another name."
            )
        if not os.access(path.resolve().parent, os.W_OK):
            raise UserError(f"Cannot write {path}: its folder is missing or read-only.")
        taken.add(path.resolve())
