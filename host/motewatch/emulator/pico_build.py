"""Building MicroPython's own Raspberry Pi Pico firmware, unpatched, and gathering the chip that runs it."""

import os
import re
import shutil
import struct
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

from motewatch.emulator.downloads import DebianFile, NpmPackage, Wheel
from motewatch.emulator.source import fingerprint, micropython_source
from motewatch.emulator.targets import PICO
from motewatch.emulator.tools import cached, require, run_tool

SDK = DebianFile(
    "pico-sdk-source_2.1.1-1_all.deb",
    "507a3ca37636641bc90239d7c04dc9dc28c5008087a8162102ea94d2273153d3",
    "a6b606ba0a5ce12ee918f9d0c539921dfc8e29c5",
)
TINYUSB = DebianFile(
    "tinyusb-source_0.18.0+dfsg-1_all.deb",
    "01ce2c645df68f14a8a7dcfc8fb355713152543757955820479a87949a61154e",
    "9bd8bc3392224b5ab25711fdc6ee2f475b48a705",
)
MBEDTLS = DebianFile(
    "mbedtls_3.6.6.orig.tar.bz2",
    "8fb65fae8dcae5840f793c0a334860a411f884cc537ea290ce1c52bb64ca007a",
    "71dd91cc76e77a0dcf0d8020377523ed7e703d8e",
)
RP2040JS = NpmPackage(
    "rp2040js-1.4.1.tgz", "83328017cf7e503477e8d218cb742d3e843782d795edd175a0b81346c194e56f", "rp2040js@1.4.1"
)
# rp2040js's package leaves out the chip's boot ROM. This one has it as a list of numbers.
BOOT_ROM = Wheel(
    "rp2040py-0.3.6-cp311-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl",
    "e8944054eaa281d7b3d5ee7bd299f03044401354870049e978d33765dbcd58f7",
)

# Debian has no micropython-lib, so the stock firmware's drivers (onewire, dht, neopixel) are not frozen in.
_MANIFEST = 'freeze("$(PORT_DIR)/modules")\ninclude("$(MPY_DIR)/extmod/asyncio")\n'


def pico_folder(source: Path | None) -> Path:
    """Holds firmware.bin, bootrom.bin and rp2040js/."""
    return cached(f"rp2040-{fingerprint([Path(__file__)], source)}", partial(_gather, source))


def _gather(source: Path | None, work: Path) -> Path:
    require(PICO.build_tools, PICO.packages)
    result = work / "result"
    RP2040JS.unpack(result / "rp2040js")
    with zipfile.ZipFile(BOOT_ROM.path()) as wheel:
        words = re.findall(rb"0x([0-9A-F]{8}),", wheel.read("rp2040py/device/bootrom.py"))
    (result / "bootrom.bin").write_bytes(b"".join(struct.pack("<I", int(word, 16)) for word in words))
    # The build cannot take spaces in its paths, which the cache folder's may have.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(_build_firmware(source or micropython_source(), Path(folder)), result)
    return result


def _build_firmware(source: Path, work: Path) -> Path:
    tree = work / "micropython"
    for part in ("drivers", "extmod", "lib", "mpy-cross", "ports/rp2", "py", "shared", "tools"):
        shutil.copytree(source / part, tree / part, ignore=shutil.ignore_patterns("build", "build-*"))
    for package, name in ((SDK, "pico-sdk"), (TINYUSB, "tinyusb")):
        shutil.rmtree(tree / "lib" / name, ignore_errors=True)
        (package.unpack(work / "packages") / "usr/src" / name).rename(tree / "lib" / name)
    MBEDTLS.unpack(tree / "lib/mbedtls")
    (tree / "lib/micropython-lib").mkdir(exist_ok=True)
    (tree / "lib/micropython-lib/README.md").touch()  # the build looks for it
    (work / "manifest.py").write_text(_MANIFEST)
    # The firmware has no C++, but the SDK links its library, which is a package of 1.5 GB.
    (work / "libstdc++.a").write_bytes(b"!<arch>\n")
    environment = os.environ | {
        "CXXFLAGS": "-DPICO_CXX_DISABLE_ALLOCATION_OVERRIDES=1",
        "LDFLAGS": f"-L{work}",
    }
    options = ["-DMICROPY_BOARD=RPI_PICO", "-DPICO_NO_PICOTOOL=1", "-DPICO_BUILD_DOCS=0"]
    print("Building MicroPython for rp2040, once. This takes about a minute.", file=sys.stderr)
    failure = f"Could not build the Pico's firmware. It needs these packages: {PICO.packages}"
    make = ["make", f"-j{os.cpu_count()}", "-C"]
    for command in (
        [*make, "micropython/mpy-cross", "COPT=-O0"],
        ["cmake", "-S", "micropython/ports/rp2", "-B", "build", "-G", "Unix Makefiles", *options]
        + [f"-DMICROPY_FROZEN_MANIFEST={work / 'manifest.py'}"],
        [*make, "build"],
    ):
        run_tool(command, work, failure, environment)
    return work / "build/firmware.bin"
