"""Building MicroPython with our board layer, once, into the user's cache folder."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from motewatch import boards
from motewatch.emulator.targets import Target
from motewatch.errors import UserError

BOARD_LAYER = boards.FOLDER / "qemu"
SOURCE_VARIABLE = "MOTEWATCH_MICROPYTHON"

# Debian's package of MicroPython. Ubuntu has no key for Debian's archive, so the checksum vouches for it.
_SOURCE_NAME = "micropython-1.25.0+ds"
_SOURCE_SHA256 = "7b25be99a502f070b2de81dafc08da7051d992325d6e67daa9045a918fffdbea"
_SOURCE_LINE = "deb-src [trusted=yes] http://deb.debian.org/debian trixie main\n"
_NAME_A_FOLDER = f"Unpack MicroPython 1.25's source, and set {SOURCE_VARIABLE} to its folder."


def firmware_image(target: Target, source: Path | None = None) -> Path:
    """The ELF file for `target`, built first if the cache has none for this board layer and source."""
    if source is None and os.environ.get(SOURCE_VARIABLE):
        source = Path(os.environ[SOURCE_VARIABLE])
    if source is not None and not (source / "ports/qemu/mpconfigport.h").is_file():
        raise UserError(f"{source} is not MicroPython's source: it has no ports/qemu. {_NAME_A_FOLDER}")
    cache = platformdirs.user_cache_path("motewatch", ensure_exists=True)
    image = cache / f"qemu-{target.cpu}-{_fingerprint(source)}.elf"
    _require(target, [target.qemu] if image.exists() else [target.qemu, target.compiler, "make"])
    if not image.exists():
        with FileLock(cache / "build.lock"):
            if not image.exists():
                _build(target, source or _debian_source(cache), image)
    return image


def _require(target: Target, programs: list[str]) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise UserError(
            f"The emulator needs {' and '.join(missing)}. On Debian or Ubuntu: "
            f"sudo apt-get install --no-install-recommends make {target.packages}"
        )


def _fingerprint(source: Path | None) -> str:
    digest = hashlib.sha256(_SOURCE_SHA256.encode())
    files = sorted(path for path in BOARD_LAYER.iterdir() if path.is_file())
    if source is not None:
        files += sorted(
            path for part in ("py", "extmod", "shared") for path in (source / part).rglob("*.[ch]")
        )
    for path in files:
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def _build(target: Target, source: Path, image: Path) -> None:
    print(f"Building MicroPython for qemu-{target.cpu}, once. This takes about 20 s.", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=image.parent) as folder:
        # make cannot take spaces in paths, so everything is reached by a relative one.
        work = shutil.copytree(BOARD_LAYER, Path(folder, "board"))
        Path(folder, "micropython").symlink_to(source.resolve())
        command = ["make", f"-j{os.cpu_count()}", "MPY=../micropython", f"CPU={target.cpu}", "BUILD=build"]
        advice = f"It needs MicroPython 1.25 and these packages: {target.packages}"
        _run(command, work, f"Could not build the emulator. {advice}")
        (work / "build/firmware.elf").replace(image)


def _debian_source(cache: Path) -> Path:
    source = cache / _SOURCE_NAME
    if source.exists():
        return source
    if not shutil.which("apt-get"):
        raise UserError(
            f"The emulator is built from source, and there is no apt-get to fetch it. {_NAME_A_FOLDER}"
        )
    print("Fetching Debian's source package of MicroPython.", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        work = Path(folder)
        with tarfile.open(_download(work)) as archive:
            archive.extractall(work / "unpacked", filter="tar")
        next((work / "unpacked").iterdir()).replace(source)
    return source


def _download(work: Path) -> Path:
    """apt-get keeps its lists in `work`, so it needs no root and changes nothing on the system."""
    for folder in ("lists/partial", "archives/partial", "no-parts"):
        (work / folder).mkdir(parents=True)
    (work / "sources.list").write_text(_SOURCE_LINE)
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "no-parts",
        "State::Lists": "lists",
        "Cache": "",
    }
    apt = ["apt-get", "-q", *(f"-oDir::{name}={work / place}" for name, place in places.items())]
    failure = f"Could not fetch MicroPython. Check the network, or: {_NAME_A_FOLDER}"
    _run([*apt, "update"], work, failure)
    _run([*apt, "source", "--download-only", "micropython"], work, failure)
    archive = next(work.glob("*.orig.tar.*"))
    if hashlib.sha256(archive.read_bytes()).hexdigest() != _SOURCE_SHA256:
        raise UserError(f"{archive.name} does not have the expected checksum. {_NAME_A_FOLDER}")
    return archive


def _run(command: list[str], folder: Path, failure: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UserError("\n".join([failure, *done.stderr.splitlines()[-12:]]))
