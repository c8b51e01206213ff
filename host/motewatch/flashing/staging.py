"""Writing the spare set of files on a board, and proving that it starts."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from mote.protocol import BEING_FLASHED, TRUSTED
from motequant.mpy import cross_compile
from motewatch.errors import UserError
from motewatch.flashing.storage import Storage
from motewatch.image.firmware import firmware_source
from motewatch.image.model_builds import Build
from motewatch.repl import BoardError

# Starts the new firmware as a boot would, but without the package's pointer or the board's queue.
# It lets go of all that it loaded, since a full heap could not take the next command.
_TRIAL = """
import gc, sys
try:
    import mote.{side} as _mote
    _mote.STATE = {home!r} + '/trial-'
    _board = _mote.{start}()
    [bytearray(250) for _ in range({frames})]
    gc.collect()
    print(gc.mem_free())
finally:
    _board = _mote = mote = None
    sys.modules.clear()
"""
_MARGIN = (
    4  # frames beyond a head's own test of its heap, since a real start also holds main.py and the pointer
)
# What a head with a very small heap does without.
_LEAN = {"SAMPLES_PER_THOUSAND": 0, "UPDATE_LIMIT": 0, "SUSPECTS": 32, "PARCEL_SIZE": 100, "SPARE_FRAMES": 5}
_LEAN_NOTE = (
    "The heap is too small for this model and all of the firmware. The head detects and reports, "
    "but sends no samples for labelling, and takes a new model only through `flash`."
)

Builds = Callable[[int], Iterator[Build]]  # given the free heap


@dataclass(frozen=True)
class Staged:
    free_heap: int
    build: str = ""
    notes: list[str] = field(default_factory=list)


class Staging:
    def __init__(self, storage: Storage, side: str, say: Callable[[str], None]) -> None:
        self.storage, self.repl, self.facts = storage, storage.repl, storage.facts
        self.side, self.say = side, say
        self.problem, self.frames = "", 0

    def stage(self, settings: dict[str, Any]) -> Staged:
        arch = self.facts.board.arch
        self.frames = settings["SPARE_FRAMES"] + _MARGIN if settings["ROLE"] == "head" else 0
        firmware = cross_compile(firmware_source(settings, arch, self.facts.rom_names), "mote", arch)
        self.say(f"Copying the firmware, {len(firmware):,} B")
        self.storage.write(f"{self.side}.mpy", firmware)
        return Staged(self._try_out("Member" if settings["ROLE"] == "member" else "start"))

    def stage_head(self, settings: dict[str, Any], builds: Builds | None, slots: bytes | None) -> Staged:
        """Stage the best build that starts, gives the known answers and leaves heap to work in."""
        # The count of updates carries on, so that none from before can be replayed.
        serial = json.loads(slots)[2] + 1 if slots else 1
        self.storage.write(f"{self.side}slots", json.dumps([0, BEING_FLASHED, serial]).encode())
        staged = self._fit(settings, builds)
        # A head with members must be able to take a new roster, so it is never made lean.
        if not staged and not settings["RADIO"] and (staged := self._fit(settings | _LEAN, builds)):
            staged.notes.append(_LEAN_NOTE)
        if not staged:
            raise UserError(f"The model does not fit this board: {self.problem}. Train a smaller one.")
        self.storage.write(f"{self.side}slots", json.dumps([0, TRUSTED, serial]).encode())
        return staged

    def _fit(self, settings: dict[str, Any], builds: Builds | None) -> Staged | None:
        self.storage.remove(f"{self.side}0.mpy")
        try:
            left = self.stage(settings).free_heap
        except BoardError as error:
            self.problem = str(error)
            if "MemoryError" in self.problem:
                return None
            raise
        if not builds:
            return Staged(left, "no model: it collects records")
        self.problem = f"the firmware leaves {left:,} B of its {self.facts.heap:,} B of heap"
        for build in builds(left):
            self.say(f"Trying {build.description}")
            self.storage.write(f"{self.side}0.mpy", build.file)
            try:
                return Staged(self._try_out("start"), build.description)
            except BoardError as error:
                if "MemoryError" not in str(error):
                    self.problem = str(error)
                    self.say(self.problem)
        return None

    def _try_out(self, start: str) -> int:
        """Return the free heap."""
        self.repl.soft_reset()
        try:
            trial = _TRIAL.format(home=self.facts.home, side=self.side, start=start, frames=self.frames)
            return self.repl.evaluate_last(self.facts.without_pointer + trial)
        except BoardError as error:
            reason = str(error).splitlines()[-1]
            if "MemoryError" in reason:
                reason = f"its {self.facts.heap:,} B of heap are too few (MemoryError)"
            raise BoardError(f"The firmware did not start on this board: {reason}") from error
        finally:
            self.repl.interrupt()
            self.repl.soft_reset()
