"""The database's file: opening it, and bringing it up to this version's schema."""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from motewatch.errors import UserError

DatabaseError = sqlite3.DatabaseError
SINK_LOCK = "sink.lock"
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_DISK_FAULTS = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN)
# N.sql takes a database from version N - 1 to N. One that has been released never changes.
MIGRATIONS = sorted(Path(__file__).with_name("schema").glob("*.sql"), key=lambda path: int(path.stem))


def connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=30, isolation_level=None)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA synchronous = FULL")  # an acknowledgement means stored durably
    db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves it in the drive's cache
    db.execute("PRAGMA foreign_keys = ON")
    return db


def open_existing(path: Path, to_read: bool) -> Callable[[], sqlite3.Connection]:
    """Bring it up to date, and return what connects to it."""
    try:
        if not path.exists() or not path.stat().st_size:
            raise UserError(
                f"{path} is missing or empty, and with it what the site knew of its boards. Restore a backup, "
                "or to start afresh, move the whole folder away and flash every board again."
            )
        migrate(path)
    except sqlite3.OperationalError as error:
        if not to_read or error.sqlite_errorcode & 0xFF not in _DISK_FAULTS:
            raise
        return partial(_connect_to_read, path)
    except DatabaseError as error:
        raise UserError(f"{path} is damaged ({error}). Restore a backup.") from error
    return partial(connect, path)


def migrate(path: Path) -> None:
    _check_sqlite()
    with closing(connect(path)) as db:
        if (version := _version(db, path)) == len(MIGRATIONS):
            return
        if version:
            _refuse_beside_a_sink(path)
        _migrate(db, path)


def _check_sqlite() -> None:
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute("SELECT json('1')")  # a build option before 3.38
            is_usable = sqlite3.sqlite_version_info >= _OLDEST_SQLITE
        except sqlite3.OperationalError:
            is_usable = False
    if not is_usable:
        raise UserError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a site needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or later, with its JSON functions. "
            "Upgrade SQLite, or use a Python from python.org or conda-forge."
        )


def _refuse_beside_a_sink(path: Path) -> None:
    """It can only be an older one, which would acknowledge what new firmware sends and it cannot read."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(path.with_name(SINK_LOCK), timeout=1):
            pass
    except Timeout:
        raise UserError(
            f"An older Motewatch's sink is running on {path.parent}. Stop it, and start this one."
        ) from None
    except OSError:
        pass  # a disk that takes no lock takes no migration either, and SQLite will say why


def explain(error: DatabaseError) -> str:
    """SQLite says "disk I/O error" when it has no room for its side files."""
    is_disk = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DISK_FAULTS
    return f"{error}. Its disk may be full, read-only or failing" if is_disk else str(error)


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    """All the steps are one transaction, so a kill leaves the old version, whole."""
    db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("BEGIN IMMEDIATE")
    # Asked again, since another process may have been first.
    for script in MIGRATIONS[_version(db, path) :]:
        for statement in script.read_text(encoding="utf-8").split(";\n"):
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    db.commit()


def _connect_to_read(path: Path) -> sqlite3.Connection:
    """Without the side files that SQLite cannot make here. An older version is migrated in a temporary copy."""
    has_log = Path(f"{path}-wal").exists()
    db = sqlite3.connect(
        f"{path.resolve().as_uri()}?{'mode=ro&vfs=unix-none' if has_log else 'immutable=1'}", uri=True
    )
    db.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the log's index in memory
    db.row_factory = sqlite3.Row
    if _version(db, path) == len(MIGRATIONS):
        return db
    with closing(db):
        db.backup(copy := connect(""))
    _migrate(copy, path)
    return copy


def _version(db: sqlite3.Connection, path: Path) -> int:
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise UserError(f"{path.parent} is from a newer Motewatch (schema {version}). Upgrade Motewatch.")
    return version


def all_of(tests: Mapping[str, object]) -> tuple[str, list[object]]:
    """A condition and its parameters, from the tests whose one parameter is given."""
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())
