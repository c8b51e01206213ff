"""Slow work, in a child process, so that it holds up no frame and no page and gives its memory back."""

import json
import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from motewatch.site import Site

log = logging.getLogger(__name__)


class Job:
    """One of `tasks.TASKS`, with the outcome of its latest run."""

    def __init__(
        self, site: Site, task: str, on_done: Callable[[dict[str, Any]], None] = lambda outcome: None
    ) -> None:
        # -P keeps a file in the working folder from standing in for a library.
        self._command = [sys.executable, "-P", "-m", "motewatch.jobs.tasks", task, str(site.folder)]
        self._on_done = on_done
        self._outcome: dict[str, Any] = {"result": None, "error": None, "finished": None}
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self, *arguments: str, unless_within: float = 0) -> None:
        """Do nothing if it is running, or finished within so many seconds."""
        with self._starting:
            if not self.is_running and time.time() - (self._outcome["finished"] or 0) >= unless_within:
                # In a session of its own, Ctrl-C does not reach it.
                command, pipe = [*self._command, *arguments], subprocess.PIPE
                self._process = subprocess.Popen(command, stdout=pipe, stderr=pipe, start_new_session=True)
                threading.Thread(target=self._collect, args=(self._process,), daemon=True).start()

    def stop(self) -> None:
        if process := self._process:
            process.terminate()
            process.wait()

    def state(self) -> dict[str, Any]:
        return {"running": self.is_running, **self._outcome}

    def _collect(self, process: subprocess.Popen[bytes]) -> None:
        output, errors = process.communicate()
        if process.returncode > 0:
            log.error("%s", errors.decode(errors="replace"))
        failure = {"error": "It stopped unexpectedly. The sink's log may say why."}
        outcome = failure if process.returncode else json.loads(output)
        self._outcome = {"result": None, "error": None, "finished": time.time()} | outcome
        if process.returncode >= 0:  # else it was stopped
            self._on_done(self._outcome)
        self._process = None
