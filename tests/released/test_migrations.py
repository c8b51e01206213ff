"""A migration happens whole or not at all."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from filelock import FileLock

from mote.protocol import FILES_FORMAT
from motewatch.errors import UserError
from motewatch.flashing.probe import _parse_pointer
from motewatch.site import Site, database
from releases import unpack

# Opens a site, and dies without tidying up as SQLite begins a given statement.
KILLED = """
import os, signal, sys
from motewatch.site import Site, database
connect, left = database.connect, int(sys.argv[2])
def count(statement):
    global left
    left -= 1
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
def doomed(*arguments):
    db = connect(*arguments)
    db.execute("PRAGMA cache_size = 1")  # so that changed pages reach the disk before the commit
    db.set_trace_callback(count)
    return db
database.connect = doomed
Site(sys.argv[1])
"""


def contents(folder):
    with closing(sqlite3.connect(folder / "site.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], [
            line for line in db.iterdump() if '"running" VALUES' not in line
        ]


def test_a_site_that_is_killed_at_any_statement_of_its_migration_loses_nothing(tmp_path):
    folder = unpack("site", tmp_path)
    before, kills = contents(folder), 0
    while subprocess.run([sys.executable, "-c", KILLED, folder, str(kills + 1)]).returncode == -9:
        kills += 1
        if (after := contents(folder)) != before:
            break
    else:
        after = contents(folder)
    assert kills > 5 and after[0] == len(database.MIGRATIONS) > before[0]
    untroubled = Site(unpack("site", tmp_path / "other"))
    assert after == contents(untroubled.folder)


def test_a_newer_board_is_refused():
    with pytest.raises(UserError, match="newer Motewatch"):
        _parse_pointer(
            b"# Motewatch: format %d, site ab, node 1, generation 1\nfrom mote.a import run"
            % (FILES_FORMAT + 1)
        )


def test_a_site_is_not_migrated_under_a_running_sink(tmp_path):
    folder = unpack("site", tmp_path)
    with FileLock(folder / "sink.lock"), pytest.raises(UserError, match="older Motewatch's sink"):
        Site(folder)
    assert Site(folder).value("PRAGMA user_version") > 1
