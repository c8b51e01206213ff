"""Asking a board what it is and what is on it."""

import re
from dataclasses import dataclass

from mote.protocol import FILES_FORMAT
from motequant.mpy import ARCHITECTURES
from motewatch.boards import BoardType, identify
from motewatch.errors import UserError
from motewatch.repl import Repl

_EXPORTS = {"head": "Head, run", "member": "Member", "relay": "run"}
_WATCHDOG_CONTROLS = {"RP2040": 0x40058000, "RP2350": 0x400D8000}

_QUESTIONS = """
import gc, os, sys
def _has(module, name):
    try:
        return hasattr(__import__(module), name)
    except ImportError:
        return False
_needs = (('hashlib', 'sha256'), ('select', 'poll'), ('json', 'load'), ('os', 'urandom'), ('os', 'statvfs'),
          ('binascii', 'a2b_base64'), ('machine', 'unique_id'), ('array', 'array'), ('math', 'exp'))
print(repr((
    tuple(sys.implementation.version[:3]), getattr(sys.implementation, '_mpy', 0),
    getattr(sys.implementation, '_machine', sys.platform), ['.'.join(n) for n in _needs if not _has(*n)],
    gc.mem_free() + gc.mem_alloc(),
)))
"""
_STORAGE = """
import errno, machine, math, struct, time
_root = '/flash' if '/flash/lib' in sys.path else ''
try:
    import vfs
    _kind = [repr(type(fs)) for fs, at in vfs.mount() if at == (_root or '/')][0]
except Exception:
    _kind = ''
print(repr((_root, machine.unique_id(), os.statvfs(_root or '/'), _kind,
    sum(map(dir, (str, set, dict, list, math, errno, os, time, struct, gc)), []))))
"""


@dataclass(frozen=True)
class Installation:
    """What `mote/__init__.py` says. Replacing that one file is what switches firmware."""

    site: str
    node: int
    generation: int
    side: str  # "a" or "b", which starts the names of one firmware's files
    role: str
    format: int = FILES_FORMAT

    def pointer(self) -> bytes:
        facts = f"format {FILES_FORMAT}, site {self.site}, node {self.node}, generation {self.generation}"
        return f"# Motewatch: {facts}\nfrom mote.{self.side} import {_EXPORTS[self.role]}\n".encode()

    @property
    def state(self) -> str:
        """Starts the names of the files that outlive a reflash."""
        return f"s{self.site[:6]}-{self.node}-{self.generation}-"


@dataclass(frozen=True)
class Facts:
    board: BoardType
    machine: str
    version: tuple[int, ...]
    unique_id: str
    heap: int
    root: str
    block_size: int
    is_fat: bool
    rom_names: list[str]
    installation: Installation | None

    @property
    def without_pointer(self) -> str:
        """Code after which `mote`'s modules can be imported, whichever firmware its pointer names."""
        return (
            f"import sys\nclass _Package:\n    __path__ = {self.home!r}\nsys.modules['mote'] = _Package()\n"
        )

    @property
    def watchdog_control(self) -> int:
        return next((at for chip, at in _WATCHDOG_CONTROLS.items() if chip in self.machine), 0)

    @property
    def home(self) -> str:
        return f"{self.root}/mote"


def probe(repl: Repl) -> Facts:
    version, mpy, machine, missing, heap = repl.evaluate_last(_QUESTIONS)
    arch = ARCHITECTURES[mpy >> 10 & 15] if mpy >> 10 & 15 < len(ARCHITECTURES) else ARCHITECTURES[0]
    oldest = (1, 24) if arch == "rv32imc" else (1, 23)
    number = ".".join(map(str, version))
    if version < oldest:
        raise UserError(f"This board runs MicroPython {number}. Install {oldest[0]}.{oldest[1]} or later.")
    if (mpy & 255, mpy >> 8 & 3) != (6, 3):
        raise UserError(f"MicroPython {number} on this board does not load .mpy 6.3. Upgrade Motewatch.")
    if missing:
        raise UserError(f"This build of MicroPython lacks {', '.join(missing)}. Install a standard one.")
    root, unique_id, space, kind, names = repl.evaluate_last(_STORAGE)
    # Older builds do not name their filesystem, but FAT alone has blocks of one 512 B sector.
    is_fat = "Fat" in kind if kind else space[0] == 512
    installation = _parse_pointer(repl.read(f"{root}/mote/__init__.py"))
    board = identify(machine, arch)
    return Facts(board, machine, version, unique_id.hex(), heap, root, space[0], is_fat, names, installation)


def _parse_pointer(text: bytes | None) -> Installation | None:
    if text is None:
        return None
    if (form := re.match(rb"# Motewatch: format (\d+)", text)) and int(form[1]) > FILES_FORMAT:
        raise UserError("A newer Motewatch flashed this board. Upgrade Motewatch.")
    found = re.match(
        rb"# Motewatch: .*site (\w+), node (\d+), generation (\d+)\nfrom mote\.([ab]) import (.*)", text
    )
    if not found or not form:
        raise UserError("The board has a package of its own called mote. Rename it, and flash again.")
    role = next((role for role, names in _EXPORTS.items() if names.encode() == found[5]), "head")
    return Installation(
        found[1].decode(), int(found[2]), int(found[3]), found[4].decode(), role, int(form[1])
    )
