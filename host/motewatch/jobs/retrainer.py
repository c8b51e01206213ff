"""Retraining from a running sink: when asked, or by itself if site.toml says so."""

import logging
import threading
import time
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any, Self

from motewatch.errors import UserError
from motewatch.jobs import Job
from motewatch.sink.chores import Chore
from motewatch.site import SETTINGS_FILE, Site, catalog, labels, rollouts
from motewatch.site.settings import read_settings

log = logging.getLogger(__name__)


class Retrainer(ExitStack):
    """Training runs in a child process, so that the sink never loads torch and never waits for it."""

    def __init__(self, site: Site, check_seconds: float = 5) -> None:
        super().__init__()
        self.site, self.settings = site, read_settings(site).retrain
        self._job = Job(site, "retrain", _log_outcome)
        self._chore = Chore("Automatic retraining", self._start_if_due, check_seconds)
        self._tried_with: float | None = None

    def __enter__(self) -> Self:
        self.callback(self._job.stop)
        if self.settings.automatic:
            self._check_torch()
            self.enter_context(self._chore)
        return self

    def state(self) -> dict[str, Any]:
        job = self._job.state()
        outcome = {} if job["running"] else job
        version = (outcome.get("result") or {}).get("version")
        return {
            "automatic": self.settings.automatic,
            "running": job["running"],
            "version": version,
            "error": outcome.get("error"),
        }

    def start(self, roll_out: bool = False) -> None:
        """Return at once. `state` tells how it went."""
        self._check_torch()
        if self._job.is_running:
            raise UserError("A retraining is running already.")
        self._job.start("roll out" if roll_out else "")

    def _check_torch(self) -> None:
        deployed = catalog.deployed_model(self.site)
        is_rules = deployed and catalog.get_version(self.site, deployed).training.get("model") == "rules"
        if not find_spec("torch") and not is_rules:
            raise UserError(
                "Retraining a network needs torch, which this machine lacks. In Motewatch's folder, run "
                f"pip install '.[train]', or leave `automatic` off in {SETTINGS_FILE} and retrain elsewhere."
            )

    def _start_if_due(self, stopping: threading.Event) -> None:
        """A retraining that failed is tried again only after further labels."""
        newest = labels.last_labelled(self.site)
        if stopping.is_set() or self._job.is_running or newest is None or newest == self._tried_with:
            return
        is_settled = time.time() - newest >= self.settings.settle_seconds and not rollouts.is_sending(
            self.site
        )
        if is_settled and labels.untrained(self.site) >= self.settings.labels:
            self._tried_with = newest
            self.start(roll_out=True)


def _log_outcome(outcome: dict[str, Any]) -> None:
    if not (version := outcome["result"]):
        log.error("Retraining failed. %s", outcome["error"])
    elif version["promoted"]:
        log.info("Model %d is promoted.", version["version"])
    else:
        log.warning("Model %d is not promoted. %s", version["version"], " ".join(version["reasons"]))
