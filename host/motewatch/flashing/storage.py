"""The folder that Motewatch keeps on a board. It is flat, since each folder costs two blocks of flash."""

from contextlib import suppress

from motewatch.errors import UserError
from motewatch.flashing.probe import Facts
from motewatch.repl import BoardError, Repl

_SPARE_BLOCKS = 1
_INLINE_BYTES = 128  # littlefs keeps a file this small inside its folder's block


class Storage:
    def __init__(self, repl: Repl, facts: Facts) -> None:
        self.repl, self.facts = repl, facts

    def free(self) -> int:
        space = self.repl.evaluate_last(f"import os\nprint(os.statvfs({self.facts.root or '/'!r}))")
        return space[1] * space[3]

    def read(self, name: str) -> bytes | None:
        return self.repl.read(f"{self.facts.home}/{name}")

    def write(self, name: str, data: bytes) -> None:
        block = self.facts.block_size
        if (
            len(data) > _INLINE_BYTES
            and (needed := (len(data) // block + 1 + _SPARE_BLOCKS) * block) > self.free()
        ):
            raise UserError(
                f"The board's filesystem is too full: the next file needs {needed >> 10} KB, and "
                f"{self.free() >> 10} KB are free. Remove some of your files, or add --in-place."
            )
        self.repl.write(f"{self.facts.home}/{name}", data)

    def names(self) -> list[str]:
        code = f"import os\ntry: print(os.listdir({self.facts.home!r}))\nexcept OSError: print([])"
        return self.repl.evaluate_last(code)

    def remove(self, *prefixes: str) -> None:
        for name in self.names():
            if name.startswith(prefixes):
                self.repl.exec(f"import os\nos.remove({f'{self.facts.home}/{name}'!r})")

    def discard(self, *prefixes: str) -> None:
        """Tidy up after a failure, if the board is still there."""
        with suppress(BoardError):
            self.repl.interrupt(1)
            self.remove(*prefixes)

    def unused_path(self, path: str) -> str:
        return path if self.repl.read(path) is None else self.unused_path(f"{path}.bak")
