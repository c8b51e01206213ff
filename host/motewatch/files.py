"""Writing files so that a crash, Ctrl-C or a full disk leaves the old file or the new one."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from motewatch.errors import UserError


@contextmanager
def atomic_writer(path: Path | str, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block ends without an error."""
    path = Path(path)
    if path.exists() and not path.is_file() and not path.is_dir():
        # A pipe or a device such as /dev/stdout must be written to, not replaced.
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Nothing was changed.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path | str, data: bytes, mode: int = 0o666) -> None:
    with atomic_writer(path, mode) as stream:
        stream.write(data)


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
