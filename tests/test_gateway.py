"""What the sink needs of its computer: SQLite, durable writes, and a clock that has been set."""

import os
import re
import shlex
import sqlite3
import subprocess

import pytest

from motewatch.errors import UserError
from motewatch.site import Site
from support import ROOT


def test_an_old_sqlite_is_named_before_a_site_is_made_or_opened(tmp_path, monkeypatch):
    Site(tmp_path / "old", create=True)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
        for name in ("old", "new"):
            with pytest.raises(UserError, match="needs 3.35 or later"):
                Site(tmp_path / name, create=True)
    assert Site(tmp_path / "new", create=True).value("SELECT count(*) FROM boards") == 0


def test_a_commit_is_flushed_through_the_drives_cache(tmp_path):
    site = Site(tmp_path / "site", create=True)
    assert (site.value("PRAGMA synchronous"), site.value("PRAGMA fullfsync")) == (2, 1)


@pytest.mark.parametrize(("answers", "limit", "status"), [("no no yes", "60", 0), ("no " * 99, "1", 124)])
def test_the_example_service_waits_for_ntp_but_not_for_ever(tmp_path, answers, limit, status):
    # With the dash, systemd starts the sink whatever this command's status is.
    line = re.search("^ExecStartPre=-(.*)", (ROOT / "examples/motewatch-sink.service").read_text(), re.M)[1]
    (tmp_path / "answers").write_text("\n".join(answers.split()))
    (tmp_path / "timedatectl").write_text("#!/bin/sh\nhead -n 1 answers; sed -i 1d answers\n")
    (tmp_path / "timedatectl").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert subprocess.run(shlex.split(line.replace("60", limit)), cwd=tmp_path, env=path).returncode == status
    assert "yes" not in (tmp_path / "answers").read_text()
