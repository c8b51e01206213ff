"""Copying a site while its sink runs."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from motewatch.errors import UserError
from motewatch.site import DATABASE_FILE, Site


def back_up(site: Site, target: Path) -> None:
    """Make `target` a whole site, or leave it absent."""
    if target.exists():
        raise UserError(f"{target} exists already. Name a new folder for the backup.")
    if target.resolve().is_relative_to(site.folder.resolve()):
        raise UserError("Put the backup outside the site.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        draft = Path(scratch, "site")
        draft.mkdir(0o700)
        (draft / DATABASE_FILE).touch(0o600)
        # The database goes first. Files are written before the rows that name them, so none is missed.
        with closing(sqlite3.connect(draft / DATABASE_FILE)) as copy:
            site.db.backup(copy)
        passing = shutil.ignore_patterns(f"{DATABASE_FILE}*", "*.lock", ".*.part")
        shutil.copytree(site.folder, draft, ignore=passing, dirs_exist_ok=True)
        draft.rename(target)
