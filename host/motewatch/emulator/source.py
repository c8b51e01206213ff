"""MicroPython's source: a folder that the user names, or else a copy that is fetched once."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

import platformdirs
from filelock import FileLock

from motewatch.errors import UserError

SOURCE_VARIABLE = "MOTEWATCH_MICROPYTHON"
DEBIAN_SHA256 = "7b25be99a502f070b2de81dafc08da7051d992325d6e67daa9045a918fffdbea"
_VERSION = "1.25.0"
_RELEASE = (
    f"https://github.com/micropython/micropython/releases/download/v{_VERSION}/micropython-{_VERSION}.tar.xz"
)
_NAME_A_FOLDER = f"Unpack MicroPython {_VERSION}'s source, and set {SOURCE_VARIABLE} to its folder."
_NO_FETCH = f"Could not fetch MicroPython. Check the network, or: {_NAME_A_FOLDER}"


def cache_folder() -> Path:
    return platformdirs.user_cache_path("motewatch", ensure_exists=True)


def named_source(folder: Path | None = None) -> Path | None:
    """`folder`, or the one in the environment, if the user has named either."""
    if folder is None and os.environ.get(SOURCE_VARIABLE):
        folder = Path(os.environ[SOURCE_VARIABLE])
    if folder is not None and not (folder / "ports/qemu/mpconfigport.h").is_file():
        raise UserError(f"{folder} is not MicroPython's source: it has no ports/qemu. {_NAME_A_FOLDER}")
    return folder


def micropython_source() -> Path:
    """On Debian it is Debian's source package, and elsewhere MicroPython's own release."""
    if named := named_source():
        return named
    source = cache_folder() / f"micropython-{_VERSION}"
    with FileLock(cache_folder() / "source.lock"):
        if not source.exists():
            print("Fetching MicroPython's source, once.", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=source.parent) as folder:
                work, mirror = Path(folder), _debian_mirror()
                _unpack(_fetch_package(mirror, work) if mirror else _fetch_release(work), work).replace(
                    source
                )
    return source


def run_tool(command: list[str], folder: Path, failure: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UserError("\n".join([failure, *done.stderr.splitlines()[-12:]]))
    return done.stdout


def _debian_mirror() -> str | None:
    """The one that this machine's apt already uses."""
    system = platform.freedesktop_os_release() if shutil.which("apt-get") else {}
    if system.get("ID") != "debian":
        return None
    wanted = [f"Release: {system.get('VERSION_CODENAME')}", "Component: main"]
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", *wanted]
    archives = run_tool(listing, cache_folder(), _NO_FETCH).split()
    # Other people's archives may use the same release name.
    return min(archives, key=lambda address: not address.endswith("/debian/"), default=None)


def _fetch_package(mirror: str, work: Path) -> Path:
    """apt-get keeps its lists in `work`, so it needs no root and changes nothing on the system."""
    for folder in ("lists/partial", "archives/partial", "no-parts"):
        (work / folder).mkdir(parents=True)
    # An older Debian may lack this release's key, so the checksum vouches for the package.
    (work / "sources.list").write_text(f"deb-src [trusted=yes] {mirror} trixie main\n")
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "no-parts",
        "State::Lists": "lists",
        "Cache": "",
    }
    apt = ["apt-get", "-q", *(f"-oDir::{name}={work / place}" for name, place in places.items())]
    run_tool([*apt, "update"], work, _NO_FETCH)
    run_tool([*apt, "source", "--download-only", "micropython"], work, _NO_FETCH)
    archive = next(work.glob("*.orig.tar.*"))
    if hashlib.sha256(archive.read_bytes()).hexdigest() != DEBIAN_SHA256:
        raise UserError(f"{archive.name} does not have the expected checksum. {_NAME_A_FOLDER}")
    return archive


def _fetch_release(work: Path) -> Path:
    archive = work / "release.tar.xz"
    try:
        with urllib.request.urlopen(_RELEASE, timeout=60) as response, archive.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, HTTPException) as error:
        raise UserError(f"{_NO_FETCH}\n{error}") from error
    return archive


def _unpack(archive: Path, work: Path) -> Path:
    try:
        with tarfile.open(archive) as contents:
            contents.extractall(work / "unpacked", filter="tar")
    except (tarfile.TarError, EOFError) as error:
        raise UserError(f"{_NO_FETCH}\nThe archive is damaged.") from error
    return next((work / "unpacked").iterdir())
