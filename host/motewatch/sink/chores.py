"""Work that the sink repeats in the background."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from motewatch.errors import UserError
from motewatch.site.database import DatabaseError

log = logging.getLogger(__name__)


def log_failure(text: str, error: Exception) -> None:
    """With a traceback only where the fault is ours."""
    log.error("%s", text, exc_info=not isinstance(error, UserError | OSError | DatabaseError))


class Chore:
    """Calls `work` at once, and then every so many seconds, while its `with` block lasts."""

    def __init__(self, name: str, work: Callable[[threading.Event], object], seconds: float) -> None:
        """Long work should end early once the event that it is given is set."""
        self.name, self._work, self._seconds = name, work, seconds
        self.trouble: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        self._attempt()
        while not self._stopping.is_set():
            self._stopping.wait(self._seconds)
            self._attempt()  # also once when stopping, so that a feed ends up to date

    def _attempt(self) -> None:
        try:
            self._work(self._stopping)
        except Exception as error:
            trouble = f"{self.name} is held up: {error}"
            if trouble != self.trouble:
                log_failure(trouble, error)
            self.trouble = trouble
        else:
            self.trouble = None
