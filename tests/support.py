"""What tests of every part need: the public data, and the command line as a user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("MOTEWATCH_SHARED", ROOT.parent / "shared"))


def shared(relative):
    """A public data set or reference model, which the project does not ship."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{relative} is not in {SHARED}: see docs/benchmarks.md")
    return path


def motewatch(*arguments, fails=False, **options):
    command = [sys.executable, "-m", "motewatch", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode != 0) == fails, done.stderr
    return done
