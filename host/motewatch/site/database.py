"""The database's file: opening it, and bringing it up to this version's schema."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from motewatch.errors import UserError

DatabaseError = sqlite3.DatabaseError
# N.sql takes a database from version N - 1 to N. One that has been released never changes.
MIGRATIONS = sorted(Path(__file__).with_name("schema").glob("*.sql"), key=lambda path: int(path.stem))


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=30, isolation_level=None)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA synchronous = FULL")  # an acknowledgement means stored durably
    db.execute("PRAGMA foreign_keys = ON")
    return db


def migrate(path: Path) -> None:
    """All the steps are one transaction, so a kill leaves the old version, whole."""
    try:
        with closing(connect(path)) as db:
            if _version(db, path) == len(MIGRATIONS):
                return
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("BEGIN IMMEDIATE")
            # Asked again, since another process may have been first.
            for script in MIGRATIONS[_version(db, path) :]:
                for statement in script.read_text(encoding="utf-8").split(";\n"):
                    db.execute(statement)
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
            db.commit()
    except sqlite3.OperationalError:
        raise
    except DatabaseError as error:
        raise UserError(f"{path} is damaged ({error}). Restore a backup.") from error


def _version(db: sqlite3.Connection, path: Path) -> int:
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise UserError(f"{path.parent} is from a newer Motewatch (schema {version}). Upgrade Motewatch.")
    return version


def all_of(tests: Mapping[str, object]) -> tuple[str, list[object]]:
    """A condition and its parameters, from the tests whose one parameter is given."""
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())
