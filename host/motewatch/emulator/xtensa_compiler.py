"""A C compiler for QEMU's de212, an Xtensa LX6 with register windows like an ESP32's.

Debian's only Xtensa compiler is for the ESP8266, which has no windows. But GCC 13 and binutils can load
another core's description from a plugin, and QEMU's source has the de212's.
"""

import platform
import sys
from functools import partial
from pathlib import Path

from motewatch.emulator.downloads import DebianFile, unpack_archive
from motewatch.emulator.source import fingerprint
from motewatch.emulator.tools import cached, run_tool
from motewatch.errors import UserError

GCC = DebianFile(
    "gcc-xtensa-lx106_13.3.0-16+14+b4_amd64.deb",
    "1d61537d9ac09a6aaed48355fee5c63529c644c63ee3636a8c22f52b583d88bd",
    "f65c065846a23c31607a99f3189ed393da87f074",
)
BINUTILS = DebianFile(
    "binutils-xtensa-lx106_2.44-3+6+b2_amd64.deb",
    "434f0712a0ea19f96fe09a55a3e943a4960408802e8e6031e2c162f6bbb0b235",
    "8ba2da440c1be53effa24561b849fd0cac8632d8",
)
HEADERS = DebianFile(
    "picolibc-xtensa-lx106-elf_1.8.10-2_all.deb",
    "34e6b9e3593cd4c8c6875e7f1b12faa10e9b0d93daa87056113185a3b651f5f7",
    "ddd6026dfb6a0268b96de43905226ed3993e606c",
)
GCC_SOURCE = DebianFile(
    "gcc-13-source_13.3.0-16_all.deb",
    "3baf5521ced7ddff3fcf2ed2dce65bc035f8c8b84f6293718c79dcf2f393c91d",
    "d81ff54344b0ad8cb239aefe4d378112cfc76ba8",
)
QEMU_SOURCE = DebianFile(
    "qemu_10.0.13+ds.orig.tar.xz",
    "6a0888e806c2ffc0c5f0733e974f9aea55491950d3c47c98669c8b236dde59ae",
    "7617726069d7b00c2b7bd10aea8077b005913e5f",
)
HOST_LIBC = DebianFile(
    "libc6_2.41-12+deb13u5_amd64.deb",
    "b59b0625cd1a791375d40dab23a4d5d3d0641e3d0a773501becdc3725b7f99cf",
    "2814165ecd61dee3d64ca4dedfbe47fc9da5e3d1",
)
_OLDEST_LIBC = (2, 38)  # that the programs run on. An older system lends them HOST_LIBC.
_FAILURE = "Could not make the Xtensa compiler."

_GCC_FOLDER = "usr/lib/gcc/xtensa-lx106-elf/13.3.0"
_TARGET_FOLDER = "usr/lib/xtensa-lx106-elf"
_PROGRAMS = {
    "cc1": f"{_GCC_FOLDER}/cc1",
    "as": f"{_TARGET_FOLDER}/bin/as",
    "ld": f"{_TARGET_FOLDER}/bin/ld",
    "ar": f"{_TARGET_FOLDER}/bin/ar",
    "gcc": f'usr/bin/xtensa-lx106-elf-gcc -B"$root"/bin/ -isystem "$root"/{_TARGET_FOLDER}/include '
    "-fno-use-linker-plugin",
}
_SCRIPT = """#!/bin/sh
root=$(cd "$(dirname "$0")/.." && pwd)
XTENSA_GNU_CONFIG="$root"/core.so exec {loader}"$root"/{program} "$@"
"""
_HOST_LIBRARIES = '"$root"/usr/lib/x86_64-linux-gnu'
_LOADER = f"{_HOST_LIBRARIES}/ld-linux-x86-64.so.2 --library-path {_HOST_LIBRARIES} "
_LIBGCC_ROUTINES = """
    umulsidi3 ashldi3 ashrdi3 lshrdi3 bswapsi2 negsf2 addsubsf3 mulsf3 divsf3 cmpsf2 fixsfsi fixsfdi fixunssfsi
    fixunssfdi floatsisf floatunsisf floatdisf floatundisf negdf2 addsubdf3 muldf3 divdf3 cmpdf2 fixdfsi fixdfdi
    fixunsdfsi fixunsdfdi floatsidf floatunsidf floatdidf floatundidf truncdfsf2 extendsfdf2
"""


def compiler_folder(plugin_source: Path) -> Path:
    """Holds bin/gcc. Nothing is installed."""
    name = f"xtensa-compiler-{fingerprint([Path(__file__), plugin_source], None)}"
    return cached(name, partial(_make, plugin_source))


def _make(plugin_source: Path, work: Path) -> Path:
    library, version = platform.libc_ver()
    if (sys.platform, platform.machine(), library) != ("linux", "x86_64", "glibc"):
        raise UserError("qemu-xtensa can only be built on x86-64 Linux with glibc, which its compiler needs.")
    print("Making a compiler for qemu-xtensa, once. This takes about a minute.", file=sys.stderr)
    root, is_libc_old = work / "root", tuple(map(int, version.split(".")[:2])) < _OLDEST_LIBC
    for package in (GCC, BINUTILS, HEADERS, *[HOST_LIBC] * is_libc_old):
        package.unpack(root)
    # Without collect2, gcc calls our `ld` itself. The rest is for other languages.
    for unwanted in ("collect2", "cc1plus", "d21", "lto1", "libgcc.a"):
        (root / _GCC_FOLDER / unwanted).unlink()
    (root / "bin").mkdir(exist_ok=True)
    for name, program in _PROGRAMS.items():
        (root / "bin" / name).write_text(_SCRIPT.format(loader=_LOADER * is_libc_old, program=program))
        (root / "bin" / name).chmod(0o755)
    _make_plugin(plugin_source, root, work / "qemu")
    _make_libgcc(root, work / "gcc")
    return root


def _make_plugin(source: Path, root: Path, work: Path) -> None:
    QEMU_SOURCE.unpack(work, "target/xtensa/*.h", "target/xtensa/core-de212/*", "include/hw/xtensa/*")
    (work / "qemu").mkdir()
    (work / "qemu/osdep.h").write_text("#include <stdint.h>\n#define ATTRIBUTE_UNUSED\n")
    includes = ["-I.", "-Iinclude", "-Itarget/xtensa", f"-idirafter{root / _GCC_FOLDER}/plugin/include"]
    run_tool(
        ["gcc", "-w", "-O1", "-shared", "-fPIC", "-o", root / "core.so", source, *includes], work, _FAILURE
    )


def _make_libgcc(root: Path, work: Path) -> None:
    """Debian's is built without windows. Only its assembly is needed: cpu_xtensa.c has the rest."""
    archive = next(GCC_SOURCE.unpack(work).glob("usr/src/*/gcc-*.tar.xz"))
    unpack_archive(archive, work, "libgcc/config/xtensa/*")
    for name in _LIBGCC_ROUTINES.split():
        options = ["-c", f"-DL_{name}", "libgcc/config/xtensa/lib1funcs.S", "-o", f"{name}.o"]
        run_tool([root / "bin/gcc", *options], work, _FAILURE)
    run_tool([root / "bin/ar", "rcs", root / _GCC_FOLDER / "libgcc.a", *work.glob("*.o")], work, _FAILURE)
