"""Retraining from a running sink: when asked, or by itself if site.toml says so."""

import json
import logging
import sqlite3
import subprocess
import sys
import threading
from importlib.util import find_spec
from typing import Any, Self

from pydantic import Field, ValidationError

from motewatch.errors import UserError
from motewatch.loop import labels, versions
from motewatch.site import SETTINGS_FILE, Site, rollouts
from motewatch.site.options import Strict, explain

log = logging.getLogger(__name__)


class Settings(Strict):
    automatic: bool = False
    labels: int = Field(200, ge=1)  # how many new ones start a retraining
    settle_seconds: float = Field(60, ge=0)  # after the last label, so that a slip can be undone first


class Retrainer:
    """Training runs in a child process, so that the sink never loads torch and never waits for it."""

    def __init__(self, site: Site, check_seconds: float = 5) -> None:
        self.site, self.check_seconds = site, check_seconds
        try:
            self.settings = Settings.model_validate(site.settings("retrain"))
        except ValidationError as error:
            raise UserError(f"In {site.folder / SETTINGS_FILE}, [retrain] {explain(error)}.") from None
        self._outcome: dict[str, Any] = {"version": None, "error": None}
        self._child: subprocess.Popen[str] | None = None
        self._tried_with: float | None = None
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        if self.settings.automatic:
            self._check_torch()
            self._watcher.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._stopping.set()
            if self._child:
                self._child.terminate()

    def state(self) -> dict[str, Any]:
        return {"automatic": self.settings.automatic, "running": self._child is not None, **self._outcome}

    def start(self, roll_out: bool = False) -> None:
        """Return at once. `state` tells how it went."""
        self._check_torch()
        with self._lock:
            if self._child or self._stopping.is_set():
                raise UserError("A retraining is running already.")
            # -P keeps a file in the working folder from standing in for a library.
            command = [
                sys.executable,
                "-P",
                "-m",
                "motewatch",
                "retrain",
                "--json",
                f"--site={self.site.folder}",
            ]
            self._outcome = {"version": None, "error": None}
            self._child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            threading.Thread(target=self._follow, args=(self._child, roll_out), daemon=True).start()

    def _check_torch(self) -> None:
        query = "SELECT json_extract(training, '$.model') FROM models WHERE version = ?"
        family = self.site.db.execute(query, (versions.baseline(self.site),)).fetchone()
        if not find_spec("torch") and not (family and family[0] == "rules"):
            raise UserError(
                "Retraining a network needs torch, which this machine lacks. In Motewatch's folder, run "
                f"pip install '.[train]', or leave `automatic` off in {SETTINGS_FILE} and retrain elsewhere."
            )

    def _follow(self, child: "subprocess.Popen[str]", roll_out: bool) -> None:
        output, messages = child.communicate()
        try:
            if not output.rstrip().endswith("}"):
                last = messages.strip().rpartition("\n")[2]
                is_ours = last.startswith("motewatch: ")
                raise UserError(last.removeprefix("motewatch: ") if is_ours else f"Training died: {last}")
            version = json.loads(output)
            self._outcome["version"] = version["version"]
            if not version["promoted"]:
                log.warning("Model %d is not promoted. %s", version["version"], " ".join(version["reasons"]))
            elif roll_out:
                rollouts.order(self.site, version["version"])
                log.info("Model %d is promoted, and on its way to the heads.", version["version"])
        except (UserError, sqlite3.Error) as error:
            if not self._stopping.is_set():
                self._outcome["error"] = str(error)
                log.error("Retraining failed. %s", error)
        finally:
            self._child = None

    def _watch(self) -> None:
        while not self._stopping.wait(self.check_seconds):
            try:
                if not self._child and self._is_due():
                    self.start(roll_out=True)
            except (UserError, sqlite3.Error) as error:
                log.error("Cannot retrain: %s", error)

    def _is_due(self) -> bool:
        """A retraining that failed is tried again only after further labels."""
        newest, age, is_rolling_out = self.site.db.execute(
            "SELECT max(time), (julianday() - 2440587.5) * 86400 - max(time),"
            " (SELECT count(*) FROM rollouts JOIN deliveries ON id = rollout"
            "  WHERE rollouts.state = 'running' AND deliveries.state = 'sending') FROM labels"
        ).fetchone()
        if newest in (None, self._tried_with) or age < self.settings.settle_seconds or is_rolling_out:
            return False
        if labels.untrained(self.site) < self.settings.labels:
            return False
        self._tried_with = newest
        return True
