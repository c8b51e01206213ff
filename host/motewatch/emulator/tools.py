"""Running other programs, and keeping what they make in the user's cache folder."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import platformdirs
from filelock import FileLock

from motewatch.errors import UserError


def cache_folder() -> Path:
    return platformdirs.user_cache_path("motewatch", ensure_exists=True)


def cached(name: str, make: Callable[[Path], Path]) -> Path:
    """A file or folder of the cache. If it is missing, `make` returns it from inside an empty folder."""
    result = cache_folder() / name
    if not result.exists():
        with FileLock(f"{result}.lock"):
            if not result.exists():
                with tempfile.TemporaryDirectory(dir=result.parent) as work:
                    make(Path(work)).replace(result)
    return result


def run_tool(
    command: Iterable[str | Path], folder: Path, failure: str, environment: Mapping[str, str] | None = None
) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise UserError(f"{failure}\n{words[0]}: {error.strerror}") from error
    if done.returncode:
        raise UserError("\n".join([failure, *done.stderr.splitlines()[-12:]]))
    return done.stdout


def require(programs: Iterable[str], packages: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise UserError(
            f"The emulator needs {' and '.join(missing)}. On Debian or Ubuntu: "
            f"sudo apt-get install --no-install-recommends {packages}"
        )
