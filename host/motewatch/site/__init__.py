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
_DRAFT = "new.db"
_PRIVATE = "*.key *.token *.lock site.db* site.toml eve.json* models/ data/"
Row = TypeVar("Row")
Values = Sequence[Any] | Mapping[str, Any]


class Site:
    """Safe to share between threads: each gets its own connection."""

    def __init__(self, folder: Path | str, create: bool = False, to_read: bool = False) -> None:
        """With `to_read`, it opens on a disk that is full or read-only too."""
        self.folder, self._local = Path(folder), threading.local()
        key, path = self.folder / KEY_FILE, self.folder / DATABASE_FILE
        if (create and not key.exists() and not path.exists()) or (
            key.exists() and (self.folder / _DRAFT).exists()
        ):
            _create(self.folder)
        if not key.exists():
            if path.exists():
                raise UserError(f"{self.folder} has lost its {KEY_FILE}. Restore it from a backup.")
            raise UserError(
                f"There is no site at {self.folder}. `motewatch flash` makes one, or give --site."
            )
        self.keys = Keys.parse(key.read_bytes(), key)
        self._connect = database.open_existing(path, to_read)

    @property
    def db(self) -> sqlite3.Connection:
        """This thread's connection, for this package alone."""
        if not hasattr(self._local, "db"):
            self._local.db = self._connect()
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


def _create(folder: Path) -> None:
    """The database gets its name last. So a key with neither it nor its draft has surely lost it."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    # Two boards may be flashed at once, and must not end up under different keys.
    with FileLock(folder / ".lock"):
        if (folder / DATABASE_FILE).exists():
            return
        # It holds Wi-Fi passwords, and SQLite gives its side files the same mode.
        (folder / _DRAFT).touch(0o600)
        database.migrate(folder / _DRAFT)
        _keep_out_of_git(folder / ".gitignore")
        if not (folder / KEY_FILE).exists():
            write_atomically(folder / KEY_FILE, Keys(secrets.token_bytes(32)).to_bytes(), 0o600)
        (folder / _DRAFT).rename(folder / DATABASE_FILE)


def _keep_out_of_git(path: Path) -> None:
    ours = "".join(f"/{pattern}\n" for pattern in _PRIVATE.split()).encode()
    if not path.exists():
        write_atomically(path, b"*\n")
    elif (theirs := path.read_bytes()) != b"*\n" and ours not in theirs:
        write_atomically(path, theirs + b"\n# Motewatch's site\n" + ours)
