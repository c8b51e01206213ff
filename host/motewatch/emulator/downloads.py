"""Fetching what the emulators are built from. Nothing is used unless it has its fixed SHA-256."""

import hashlib
import platform
import shutil
import sys
import tarfile
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from motewatch.emulator.tools import cache_folder, cached, run_tool
from motewatch.errors import UserError

# Debian's mirrors drop a version when it is updated. This archive keeps them all, by SHA-1.
_SNAPSHOTS = "https://snapshot.debian.org/file/"


@dataclass(frozen=True)
class Download:
    file: str
    sha256: str

    def fetch(self, work: Path) -> Path:
        raise NotImplementedError

    def path(self) -> Path:
        """The file in the cache, fetched first if it is not there."""
        path = cached(self.file, self._fetch_checked)
        if not self.matches(path):
            raise UserError(f"{path} does not have the SHA-256 {self.sha256}. Delete it, and try again.")
        return path

    def matches(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def unpack(self, folder: Path, *patterns: str) -> Path:
        """Unpack a .deb, or an archive less its top folder. `patterns` choose among an archive's members."""
        folder.mkdir(parents=True, exist_ok=True)
        if self.file.endswith(".deb"):
            run_tool(["dpkg-deb", "--extract", self.path(), "."], folder, f"Could not unpack {self.file}.")
        else:
            unpack_archive(self.path(), folder, *patterns)
        return folder

    def _fetch_checked(self, work: Path) -> Path:
        print(f"Fetching {self.file}, once.", file=sys.stderr)
        try:
            path = self.fetch(work)
            if not self.matches(path):
                raise UserError(f"What came does not have the SHA-256 {self.sha256}.")
        except UserError as error:
            advice = f"Check the network, or put that file in {cache_folder()}"
            raise UserError(f"Could not fetch {self.file}. {advice}\n{error}") from error
        return path


@dataclass(frozen=True)
class DebianFile(Download):
    """A package of Debian 13, or a source package's upstream archive. It is unpacked, never installed."""

    sha1: str

    def fetch(self, work: Path) -> Path:
        trouble = ""
        try:
            if (mirror := _debian_mirror()) and (path := self._from_mirror(mirror, work)):
                return path
        except UserError as error:
            trouble = f"{error}\n"
        try:
            with (
                urllib.request.urlopen(_SNAPSHOTS + self.sha1, timeout=60) as response,
                (work / self.file).open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException) as error:
            raise UserError(f"{trouble}{_SNAPSHOTS}{self.sha1}: {error}") from error
        return work / self.file

    def _from_mirror(self, mirror: str, work: Path) -> Path | None:
        """apt-get keeps its lists in `work`, so it needs no root and changes nothing on the system."""
        is_binary = self.file.endswith(".deb")
        for folder in ("lists/partial", "archives/partial", "no-parts"):
            (work / folder).mkdir(parents=True)
        (work / "no-status").touch()
        # An older Debian may lack this release's key, so the checksum vouches for the package.
        kind = "deb" if is_binary else "deb-src"
        (work / "sources.list").write_text(f"{kind} [trusted=yes] {mirror} trixie main\n")
        places = {
            "Etc::SourceList": "sources.list",
            "Etc::SourceParts": "no-parts",
            "State::Lists": "lists",
            "State::status": "no-status",
            "Cache": "",
        }
        apt = ["apt-get", "-q", *(f"-oDir::{name}={work / place}" for name, place in places.items())]
        action = ["download"] if is_binary else ["source", "--download-only"]
        run_tool([*apt, "update"], work, "apt-get failed.")
        run_tool([*apt, *action, self.file.partition("_")[0]], work, "apt-get failed.")
        return work / self.file if (work / self.file).exists() else None


@dataclass(frozen=True)
class NpmPackage(Download):
    """Packed, not installed, so none of its scripts run."""

    requirement: str

    def fetch(self, work: Path) -> Path:
        run_tool(["npm", "pack", "--ignore-scripts", self.requirement], work, "npm failed.")
        return next(work.glob("*.tgz"))


@dataclass(frozen=True)
class Wheel(Download):
    """One platform's wheel on every platform, for the data in it. It is never installed."""

    def fetch(self, work: Path) -> Path:
        name, version, _, abi, platforms = self.file.removesuffix(".whl").split("-")
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
        tags = ["--python-version", "3.11", "--abi", abi, "--platform", platforms.split(".")[0]]
        run_tool([*command, *tags, f"{name}=={version}"], work, "pip failed.")
        return next(work.glob("*.whl"))


def unpack_archive(archive: Path, folder: Path, *patterns: str) -> None:
    """Plain files only, from an archive whose checksum is known."""
    with tarfile.open(archive, "r|*") as contents:
        for member in contents:
            name = member.name.partition("/")[2]
            if member.isfile() and any(Path("/", name).match(each) for each in patterns or ["*"]):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(contents.extractfile(member).read())  # type: ignore[union-attr]
                (folder / name).chmod(member.mode & 0o755 | 0o600)


def _debian_mirror() -> str | None:
    """The one that this machine's apt already uses."""
    system = platform.freedesktop_os_release() if shutil.which("apt-get") else {}
    if system.get("ID") != "debian":
        return None
    wanted = [f"Release: {system.get('VERSION_CODENAME')}", "Component: main"]
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", *wanted]
    archives = run_tool(listing, cache_folder(), "apt-get failed.").split()
    # Other people's archives may use the same release name.
    return min(archives, key=lambda address: not address.endswith("/debian/"), default=None)
