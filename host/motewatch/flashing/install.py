"""Flashing: write the spare set of files, try it out, and only then point the board at it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from motewatch.errors import UserError
from motewatch.flashing import bundle
from motewatch.flashing.enrol import EnrolOptions, enrol
from motewatch.flashing.migrations import migrate
from motewatch.flashing.probe import Facts, Installation, probe
from motewatch.flashing.staging import Staging
from motewatch.flashing.storage import Storage
from motewatch.image.model_builds import model_builds, places
from motewatch.models import Model
from motewatch.repl import Repl
from motewatch.site import Site, catalog, fleet, rosters
from motewatch.site.fleet import Board

MAIN = b"# Written by `motewatch flash`. Replace it to run a main loop of your own.\nfrom mote import run\n\nrun()\n"


@dataclass(frozen=True)
class Request:
    model: Model | None = None  # without one, a head keeps the model that it has
    enrol_options: EnrolOptions = field(default_factory=EnrolOptions)
    no_model: bool = False
    backend: str | None = None
    main: bytes | None = None  # the user's main.py, to install
    keep_main: bool = False
    replace_main: bool = False
    allow_fat: bool = False
    in_place: bool = False


@dataclass(frozen=True)
class Flashed:
    facts: Facts
    node: int
    role: str
    model: int
    build: str
    free_heap: int
    notes: list[str]


def flash(
    site: Site,
    port: str,
    request: Request,
    say: Callable[[str], None] = lambda text: None,
    timeout: float = 15,
) -> Flashed:
    with Repl(port, timeout, patience=min(timeout, 6)) as repl:
        try:
            facts = probe(repl)
            say(f"{facts.board.title}, {facts.board.arch}, MicroPython {'.'.join(map(str, facts.version))}")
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
        self.side = "b" if self.old and self.old.side == "a" else "a"
        self.displaced_main: bytes | None = None
        self.deaf_heads: list[int] = []  # flashed before they had a radio

    def install(self) -> Flashed:
        site, facts = self.site, self.facts
        if facts.is_fat and not self.request.allow_fat:
            raise UserError(
                "This board's filesystem is FAT, which a power cut can ruin. Format it as littlefs "
                "(see docs/boards.md), or add --allow-fat."
            )
        with site.transaction():  # a refusal leaves no trace in the site
            self.deaf_heads = [head.node for head in fleet.heads_in_service(site) if not head.options.radio]
            board = enrol(site, facts, self.request.enrol_options)
            main = self._choose_main(board.role)
            model, version = self._choose_model(board)
            head = fleet.get(site, board.head) if board.head else board
            layout = bundle.choose_layout(site, head, model)
            places(model, catalog.get_layout(site, layout))
            settings = bundle.settings_of(site, board, layout, self.storage.free(), facts.heap)
        new = Installation(site.keys.site_id, board.node, board.generation, self.side)
        settings |= {
            "WATCHDOG_CONTROL": facts.watchdog_control,
            "HOME": facts.home,
            "CODE": f"{facts.home}/{new.side}",
            "MODULE": f"mote.{new.side}",
            "STATE": f"{facts.home}/{new.state}",
        }
        staging = Staging(self.storage, self.side, self.say)
        try:
            slots = self.storage.read(f"{self.old.side}slots") if self.old else None
            if self.old:
                migrate(self.storage, self.old)
            self.storage.remove(self.side, *(("a", "b") if self.request.in_place else ()))
            if board.role == "head":
                if settings["RADIO"]:
                    self.storage.write(f"{self.side}roster", rosters.roster_file(site, board.node))
                columns, backend = catalog.get_layout(site, layout), self.request.backend
                builds = partial(model_builds, model, version, columns, facts.board.arch, backend)
                idle = next(model_builds(None, 0, columns, facts.board.arch))
                staged = staging.stage_head(settings, builds, idle, slots)
            else:
                staged = staging.stage(settings)
        except UserError:
            self.storage.discard(self.side, "trial-")
            raise
        self._record(board, layout, version)
        self._switch(new, board.role, main)
        notes = self._notes(board, head) + staged.notes
        return Flashed(facts, board.node, board.role, version, staged.build, staged.free_heap, notes)

    def _notes(self, board: Board, head: Board) -> list[str]:
        notes = []
        if board.role == "member" and head.node in self.deaf_heads:
            notes.append(f"Flash head {head.node} again, so that it opens its radio.")
        if board.role == "member" and not self.request.main:
            notes.append("A member runs your own main.py, which calls mote.member: see examples/member.py.")
        layout = fleet.get(self.site, board.node).layout
        cluster = [fleet.get(self.site, head.node), *fleet.members(self.site, head.node)]
        if others := [str(other.node) for other in cluster if other.flashed and other.layout != layout]:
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
            is_users and b"from mote " in (present or b"") and not (request.main or request.replace_main)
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

    def _choose_model(self, board: Board) -> tuple[Model | None, int]:
        if self.request.model and board.role != "head":
            raise UserError(f"A {board.role} runs no model. Leave the model out.")
        if self.request.model:
            return self.request.model, catalog.add_model(self.site, self.request.model)
        version = board.model if board.role == "head" and not self.request.no_model else None
        return (catalog.get_model(self.site, version), version) if version else (None, 0)

    def _record(self, board: Board, layout: int, version: int) -> None:
        found, backend = self.facts.board, self.request.backend
        hardware = {
            "kind": found.name if found.listed else found.title,
            "arch": found.arch,
            "backend": backend,
        }
        fleet.change(self.site, board.node, layout=layout, model=version, flashed=time.time(), **hardware)

    def _switch(self, new: Installation, role: str, main: bytes | None) -> None:
        storage, root = self.storage, self.facts.root
        storage.write("__init__.py", new.pointer(role))
        if main is not None:
            if self.displaced_main:
                self.repl.write(storage.unused_path(f"{root}/main.py.bak"), self.displaced_main)
            self.repl.write(f"{root}/main.py", main)
        storage.remove(
            *(name for name in storage.names() if not name.startswith(("__init__", new.side, new.state)))
        )
