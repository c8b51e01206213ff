"""Building MicroPython with our board layer, once, into the user's cache folder."""

import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from motewatch import boards
from motewatch.emulator.source import DEBIAN_SHA256, cache_folder, micropython_source, named_source, run_tool
from motewatch.emulator.targets import Target
from motewatch.errors import UserError

BOARD_LAYER = boards.FOLDER / "qemu"


def firmware_image(target: Target, source: Path | None = None) -> Path:
    """The ELF file for `target`, built first if the cache has none for this board layer and source."""
    source, cache = named_source(source), cache_folder()
    image = cache / f"qemu-{target.cpu}-{_fingerprint(source)}.elf"
    _require(target, [target.qemu] if image.exists() else [target.qemu, target.compiler, "make"])
    if not image.exists():
        with FileLock(cache / "build.lock"):
            if not image.exists():
                _build(target, source or micropython_source(), image)
    return image


def _require(target: Target, programs: list[str]) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise UserError(
            f"The emulator needs {' and '.join(missing)}. On Debian or Ubuntu: "
            f"sudo apt-get install --no-install-recommends make {target.packages}"
        )


def _fingerprint(source: Path | None) -> str:
    digest = hashlib.sha256(DEBIAN_SHA256.encode())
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
        run_tool(command, work, f"Could not build the emulator. {advice}")
        (work / "build/firmware.elf").replace(image)
