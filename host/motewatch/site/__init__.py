"""A site: the folder that holds one network's key, database, models and settings."""

import secrets
import sqlite3
import threading
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from motewatch.errors import UserError
from motewatch.files import write_atomically
from motewatch.site.keys import Keys

SCHEMA_VERSION = 1
KEY_FILE, DATABASE_FILE, SETTINGS_FILE = "master.key", "site.db", "site.toml"


class Site:
    """Safe to share between threads: each gets its own connection."""

    def __init__(self, folder: Path | str, create: bool = False) -> None:
        self.folder = Path(folder)
        self._local = threading.local()
        if not (self.folder / KEY_FILE).exists():
            self._create_key(create)
        self.keys = Keys.parse((self.folder / KEY_FILE).read_bytes(), self.folder / KEY_FILE)
        try:
            self._prepare_database()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self.folder / DATABASE_FILE} is damaged ({error}). Restore a backup."
            ) from error

    @property
    def db(self) -> sqlite3.Connection:
        """This thread's connection. Rows act as mappings, and writes belong in `transaction`."""
        if not hasattr(self._local, "db"):
            db = sqlite3.connect(self.folder / DATABASE_FILE, timeout=30, isolation_level=None)
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA synchronous = FULL")  # an acknowledgement means stored durably
            db.execute("PRAGMA foreign_keys = ON")
            self._local.db = db
        return self._local.db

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

    def settings(self, section: str) -> dict[str, Any]:
        """One table of site.toml, which need not exist."""
        path = self.folder / SETTINGS_FILE
        try:
            found = tomllib.loads(path.read_text(encoding="utf-8-sig")).get(section, {})
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise UserError(f"{path} is not TOML in UTF-8: {error}") from error
        if not isinstance(found, dict):
            raise UserError(f"In {path}, `{section}` must be a table: start it with [{section}].")
        return found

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

    def _prepare_database(self) -> None:
        # It holds Wi-Fi passwords, and SQLite gives its side files the same mode.
        if not (self.folder / DATABASE_FILE).exists():
            (self.folder / DATABASE_FILE).touch(0o600)
        version = self.db.execute("PRAGMA user_version").fetchone()[0]
        if version > SCHEMA_VERSION:
            raise UserError(f"{self.folder} is from a newer Motewatch (schema {version}). Upgrade Motewatch.")
        if version == 0:
            self.db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self.db.execute("PRAGMA journal_mode = WAL")
            with self.transaction() as db:
                if db.execute("PRAGMA user_version").fetchone()[0] == 0:
                    schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
                    for statement in schema.split(";\n"):
                        db.execute(statement)
                    db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
