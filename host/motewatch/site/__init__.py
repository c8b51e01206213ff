"""A site: the folder that holds one network's key, database, models and settings.

All SQL is in this package. Each module holds one subject, as functions that take the `Site`.
"""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from motewatch.errors import UserError
from motewatch.files import write_atomically
from motewatch.site import database
from motewatch.site.keys import Keys

KEY_FILE, DATABASE_FILE, SETTINGS_FILE = "master.key", "site.db", "site.toml"
Row = TypeVar("Row")
Values = Sequence[Any] | Mapping[str, Any]


class Site:
    """Safe to share between threads: each gets its own connection."""

    def __init__(self, folder: Path | str, create: bool = False) -> None:
        self.folder = Path(folder)
        self._local = threading.local()
        if not (self.folder / KEY_FILE).exists():
            self._create_key(create)
        self.keys = Keys.parse((self.folder / KEY_FILE).read_bytes(), self.folder / KEY_FILE)
        # It holds Wi-Fi passwords, and SQLite gives its side files the same mode.
        if not (self.folder / DATABASE_FILE).exists():
            (self.folder / DATABASE_FILE).touch(0o600)
        database.migrate(self.folder / DATABASE_FILE)

    @property
    def db(self) -> sqlite3.Connection:
        """This thread's connection, for this package alone."""
        if not hasattr(self._local, "db"):
            self._local.db = database.connect(self.folder / DATABASE_FILE)
        return self._local.db

    def value(self, query: str, values: Values = ()) -> Any:
        """The first column of the first row, if there is one."""
        row = self.db.execute(query, values).fetchone()
        return row and row[0]

    def column(self, query: str, values: Values = ()) -> list[Any]:
        return [row[0] for row in self.db.execute(query, values)]

    def rows(self, kind: Callable[..., Row], query: str, values: Values = ()) -> list[Row]:
        """Each row as a `kind`, whose fields are named as the query's columns."""
        return [kind(**row) for row in self.db.execute(query, values)]

    def row(self, kind: Callable[..., Row], query: str, values: Values = ()) -> Row | None:
        return next(iter(self.rows(kind, query, values)), None)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. One inside another joins it."""
        db = self.db
        if db.in_transaction:
            yield db
            return
        db.execute("BEGIN IMMEDIATE")
        with db:
            yield db

    def close(self) -> None:
        self.db.close()

    def _create_key(self, create: bool) -> None:
        if (self.folder / DATABASE_FILE).exists():
            raise UserError(f"{self.folder} has lost its {KEY_FILE}. Restore it from a backup.")
        if not create:
            raise UserError(
                f"There is no site at {self.folder}. `motewatch flash` makes one, or give --site."
            )
        from filelock import FileLock

        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Two boards may be flashed at once, and must not end up under different keys.
        with FileLock(self.folder / ".lock"):
            if not (self.folder / KEY_FILE).exists():
                write_atomically(self.folder / ".gitignore", b"*\n")
                write_atomically(self.folder / KEY_FILE, Keys(secrets.token_bytes(32)).to_bytes(), 0o600)
