"""A full disk, Ctrl-C and a closed pipe, as the command line meets them."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from support import motewatch

SIMULATE = [sys.executable, "-m", "motewatch", "simulate", "--rounds", "20", "-o"]


def little_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_a_full_disk_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    done = motewatch("simulate", "--rounds", 20, "-o", name, fails=True, cwd=tmp_path, preexec_fn=little_room)
    assert f"Cannot write {name}" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def test_ctrl_c_ends_a_command_quietly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(
        [*SIMULATE, pipe],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with pipe.open("rb") as stream:
            stream.read(1)  # the command is now in the middle of writing
            process.send_signal(signal.SIGINT)
            stream.read()
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_a_closed_pipe_ends_a_command_quietly():
    with subprocess.Popen([*SIMULATE, "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
