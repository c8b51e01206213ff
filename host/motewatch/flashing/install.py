"""Flashing: fill the spare folder, try it out, and only then point the board at it."""

import json
import sqlite3
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mote.protocol import HEAP_RESERVE, TRUSTED
from motequant.mpy import cross_compile
from motewatch.errors import UserError
from motewatch.firmware import build_module
from motewatch.flashing import bundle
from motewatch.flashing.enrol import Wishes, enrol
from motewatch.flashing.model_builds import model_builds, places
from motewatch.flashing.probe import Facts, Installation, probe
from motewatch.flashing.storage import Storage
from motewatch.models import Model
from motewatch.repl import BoardError, Repl
from motewatch.site import Site, catalog, fleet

MAIN = b"# Written by `motewatch flash`. Replace it to run a main loop of your own.\nfrom mote.boot import run\n\nrun()\n"

# Starts the new firmware as a boot would, but with a scratch folder for its state.
_TRIAL = """
import gc, sys
sys.path.insert(0, {folder!r})
from mote import settings
settings.STATE = {scratch!r}
{start}
gc.collect()
print(gc.mem_free())
"""
_STARTS = {
    "head": "import mote.boot\nfrom mote.head import Head\nhead = Head()",
    "member": "from mote.member import Member\nmember = Member()",
    "relay": "import mote.relay, mote.radio\nradio = mote.radio.open_radio(settings.RADIO)",
}


@dataclass(frozen=True)
class Request:
    model: Model | None = None  # without one, a head keeps the model that it has
    wishes: Wishes = field(default_factory=Wishes)
    no_model: bool = False
    backend: str | None = None
    main: bytes | None = None  # the user's main.py, to install
    keep_main: bool = False
    replace_main: bool = False
    allow_fat: bool = False


@dataclass(frozen=True)
class Flashed:
    facts: Facts
    node: int
    role: str
    model: int
    build: str
    free_heap: int
    notes: list[str]


def flash(site: Site, port: str, request: Request, say: Callable[[str], None] = lambda text: None) -> Flashed:
    with Repl(port, timeout=15, patience=6) as repl:
        facts = probe(repl)
        say(f"{facts.board.title}, {facts.board.arch}, MicroPython {'.'.join(map(str, facts.version))}")
        try:
            if repl.read(f"{facts.home}/paused"):
                # The firmware's watchdog may still run. After this reset, it waits a minute to start it.
                repl.restart()
                repl.reconnect()
                repl.soft_reset()
            return _Installer(site, repl, facts, request, say).install()
        finally:
            # Whatever happened, the board goes back to work: on the new firmware, or on the old.
            repl.restart()


class _Installer:
    def __init__(
        self, site: Site, repl: Repl, facts: Facts, request: Request, say: Callable[[str], None]
    ) -> None:
        self.site, self.repl, self.facts, self.request, self.say = site, repl, facts, request, say
        self.storage = Storage(repl, facts)
        self.old = facts.installation
        self.folder = f"{facts.home}/{'b' if self.old and self.old.code.endswith('a/mote') else 'a'}"
        self.code = f"{self.folder}/mote"
        self.displaced_main: bytes | None = None
        self.deaf_heads: list[int] = []  # flashed before they had a radio

    def install(self) -> Flashed:
        site, facts = self.site, self.facts
        if facts.is_fat and not self.request.allow_fat:
            raise UserError(
                "This board's filesystem is FAT, which a power cut can ruin. Format it as littlefs "
                "(see docs/boards.md), or add --allow-fat."
            )
        with site.transaction() as db:  # a refusal leaves no trace in the site
            deaf = db.execute(
                "SELECT node FROM boards WHERE flashed AND json_extract(options, '$.radio') IS NULL"
            )
            self.deaf_heads = [row[0] for row in deaf]
            board = enrol(site, facts, self.request.wishes)
            main = self._choose_main(board["role"])
            model, version = self._choose_model(board)
            head = fleet.get(site, board["head"]) if board["head"] else board
            layout = bundle.choose_layout(site, head, model)
            places(model, catalog.get_layout(site, layout))
            settings = bundle.settings_of(site, board, layout, self.storage.free(), facts.heap)
        new = Installation(site.keys.site_id, board["node"], board["generation"], self.code)
        state = f"{facts.home}/{new.site}-{new.node}-{new.generation}"
        settings |= {"HOME": facts.home, "CODE": self.code, "STATE": state}
        try:
            self._copy_firmware(settings)
            build, free_heap = self._fit_model(model, version, layout) if board["role"] == "head" else ("", 0)
            free_heap = free_heap or self._try_out(board["role"])
        except UserError:
            self.storage.discard(self.folder)
            raise
        self._record(board, layout, version)
        self._switch(new, state, main)
        return Flashed(
            facts, board["node"], board["role"], version, build, free_heap, self._notes(board, head)
        )

    def _notes(self, board: sqlite3.Row, head: sqlite3.Row) -> list[str]:
        notes = []
        if board["role"] == "member" and head["node"] in self.deaf_heads:
            notes.append(f"Flash head {head['node']} again, so that it opens its radio.")
        if board["role"] == "member" and not self.request.main:
            notes.append("A member runs your own main.py, which calls mote.member: see examples/member.py.")
        layout = fleet.get(self.site, board["node"])["layout"]
        cluster = [fleet.get(self.site, head["node"]), *fleet.members(self.site, head["node"])]
        if others := [
            str(other["node"]) for other in cluster if other["flashed"] and other["layout"] != layout
        ]:
            notes.append(f"The cluster's columns have changed. Flash these too: {', '.join(others)}.")
        return notes

    def _choose_main(self, role: str) -> bytes | None:
        """What main.py should become, or None to leave it."""
        request, present = self.request, self.repl.read(f"{self.facts.root}/main.py")
        # A Pyboard comes with a main.py of one comment.
        is_users = present not in (None, MAIN) and any(
            line.strip()[:1] not in (b"", b"#") for line in (present or b"").splitlines()
        )
        wanted = request.main or (MAIN if role != "member" else b"" if present == MAIN else None)
        uses_library = (
            is_users and b"mote." in (present or b"") and not (request.main or request.replace_main)
        )
        if request.keep_main or uses_library or wanted in (None, present):
            return None
        if is_users and not request.replace_main:
            raise UserError(
                "The board has a main.py of your own. Add --keep-main to call Motewatch from it, "
                "or --replace-main to have it kept as main.py.bak."
            )
        self.displaced_main = present if is_users else None
        return wanted

    def _choose_model(self, board: sqlite3.Row) -> tuple[Model | None, int]:
        if self.request.model and board["role"] != "head":
            raise UserError(f"A {board['role']} runs no model. Leave the model out.")
        if self.request.model:
            return self.request.model, catalog.add_model(self.site, self.request.model)
        version = board["model"] if board["role"] == "head" and not self.request.no_model else None
        return (catalog.get_model(self.site, version), version) if version else (None, 0)

    def _copy_firmware(self, settings: dict[str, Any]) -> None:
        arch = self.facts.board.arch
        files = {f"{module}.mpy": build_module(module, arch) for module in bundle.modules_of(settings)}
        files["settings.mpy"] = cross_compile(bundle.settings_source(settings), "settings", arch)
        if settings["ROLE"] == "head":
            files["roster"] = fleet.roster_file(self.site, settings["NODE"])
            # The count of updates carries on, so that none from before can be replayed.
            slots = self.repl.read(f"{self.old.code}/slots") if self.old else None
            files["slots"] = json.dumps([0, TRUSTED, json.loads(slots)[2] + 1 if slots else 1]).encode()
        self.storage.remove(self.folder)
        self.say(f"Copying {len(files)} files")
        self.storage.write_all({f"{self.code}/{name}": data for name, data in files.items()})

    def _fit_model(self, model: Model | None, version: int, layout: int) -> tuple[str, int]:
        """Install the fastest build that starts, gives the known answers and leaves heap to work in."""
        columns, arch = catalog.get_layout(self.site, layout), self.facts.board.arch
        idle = next(model_builds(None, 0, columns, arch))
        self.storage.write_all({f"{self.code}/model0.mpy": idle.mpy})
        room = self._try_out("head") - HEAP_RESERVE
        problem = f"the firmware leaves {max(room, 0):,} B of this board's {self.facts.heap:,} B heap for it"
        for build in model_builds(model, version, columns, arch, self.request.backend, room):
            self.say(f"Trying {build.description}, {len(build.mpy):,} B")
            self.storage.write_all({f"{self.code}/model0.mpy": build.mpy})
            try:
                free_heap = self._try_out("head")
            except BoardError as error:
                if "MemoryError" not in str(error):
                    problem = str(error)
                    self.say(problem)
                continue
            if free_heap >= HEAP_RESERVE:
                # If the model's file should ever go bad, the head still collects and can be updated.
                self.storage.write_all({f"{self.code}/model1.mpy": idle.mpy})
                return build.description, free_heap
        raise UserError(f"The model does not fit: {problem}. Train a smaller one. The board is as it was.")

    def _try_out(self, role: str) -> int:
        """Return the free heap."""
        scratch = f"{self.facts.home}/trial"
        slots = self.repl.read(f"{self.code}/slots")
        self.storage.make_folder(scratch)
        self.repl.soft_reset()
        try:
            return self.repl.evaluate_last(
                _TRIAL.format(folder=self.folder, scratch=scratch, start=_STARTS[role])
            )
        except BoardError as error:
            raise BoardError(f"The firmware did not start: {str(error).splitlines()[-1]}") from error
        finally:
            self.repl.interrupt()
            self.repl.soft_reset()
            if slots:  # a failed model makes the head turn to the other slot
                self.repl.write(f"{self.code}/slots", slots)

    def _record(self, board: sqlite3.Row, layout: int, version: int) -> None:
        facts = self.facts
        fleet.change(
            self.site,
            board["node"],
            kind=facts.board.name if facts.board.listed else facts.board.title,
            arch=facts.board.arch,
            backend=self.request.backend,
            layout=layout,
            model=version,
            flashed=time.time(),
        )

    def _switch(self, new: Installation, state: str, main: bytes | None) -> None:
        storage, root = self.storage, self.facts.root
        storage.make_folder(state)
        self.repl.write(self.facts.pointer_path, new.pointer())
        if main is not None:
            if self.displaced_main:
                self.repl.write(storage.unused_name(f"{root}/main.py.bak"), self.displaced_main)
            self.repl.write(f"{root}/main.py", main)
        storage.remove(f"{state}/baseline")  # the detector's state belongs to the code that wrote it
        storage.keep_only(self.facts.home, [self.folder, state])
