"""The line maps of the firmware that was flashed, by which a head's crash is traced to its source."""

import json
from pathlib import Path

from motewatch.files import write_atomically
from motewatch.image.lines import LineMap, build_name, translate
from motewatch.site import Site


def keep_map(site: Site, lines: LineMap) -> None:
    if not (path := _path(site, build_name(lines))).exists():
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, json.dumps(lines).encode())


def explain(site: Site, fault: str) -> str:
    """With the real file, line and function for a frame. Without its map, a frame stays as it is."""

    def find_map(build: str) -> LineMap:
        try:
            return dict(json.loads(_path(site, build).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    return translate(fault, find_map)


def _path(site: Site, build: str) -> Path:
    return site.folder / "firmware" / f"{build}.json"
