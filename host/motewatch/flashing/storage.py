"""A board's filesystem, as flashing needs it."""

from contextlib import suppress

from motewatch.errors import UserError
from motewatch.flashing.probe import Facts
from motewatch.repl import BoardError, Repl

_REMOVE = """
import os
def _remove(path):
    if os.stat(path)[0] & 0x4000:
        for name in os.listdir(path):
            _remove(path + '/' + name)
        os.rmdir(path)
    else:
        os.remove(path)
try:
    _remove({path!r})
except OSError:
    pass
"""
_SPARE_BLOCKS = 8  # for folders, the clock and the start of a queue


class Storage:
    def __init__(self, repl: Repl, facts: Facts) -> None:
        self.repl, self.facts = repl, facts

    def free(self) -> int:
        space = self.repl.evaluate_last(f"import os\nprint(os.statvfs({self.facts.root or '/'!r}))")
        return space[1] * space[3]

    def write_all(self, files: dict[str, bytes]) -> None:
        block = self.facts.block_size
        needed, free = (
            block * (_SPARE_BLOCKS + sum(-(-len(data) // block) for data in files.values())),
            self.free(),
        )
        if needed > free:
            raise UserError(
                f"The board's filesystem is too full: Motewatch needs {needed >> 10} KB more, and "
                f"{free >> 10} KB are free. Remove some of your files. The board is as it was."
            )
        for path, data in files.items():
            self.repl.write(path, data)

    def make_folder(self, path: str) -> None:
        self.repl.exec(f"import os\ntry: os.mkdir({path!r})\nexcept OSError: pass")

    def remove(self, path: str) -> None:
        self.repl.exec(_REMOVE.format(path=path))

    def discard(self, path: str) -> None:
        """Tidy up after a failure, if the board is still there."""
        with suppress(BoardError):
            self.repl.interrupt(1)
            self.remove(path)

    def keep_only(self, folder: str, paths: list[str]) -> None:
        for name in self.repl.evaluate_last(f"import os\nprint(os.listdir({folder!r}))"):
            if f"{folder}/{name}" not in paths:
                self.remove(f"{folder}/{name}")

    def unused_name(self, path: str) -> str:
        return path if self.repl.read(path) is None else self.unused_name(f"{path}.bak")
