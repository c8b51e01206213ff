"""Small files that survive a power cut."""

import json
import os
from typing import Any


def load(path: str, default: Any) -> Any:
    try:
        with open(path) as file:
            return json.load(file)
    except (OSError, ValueError):
        return default


def save(path: str, value: Any) -> None:
    with open(path + "~", "w") as file:
        file.write(json.dumps(value))
    os.rename(path + "~", path)


def size(path: str) -> int:
    try:
        return os.stat(path)[6]
    except OSError:
        return 0


def remove(path: str) -> bool:
    try:
        os.remove(path)
    except OSError:
        return False
    return True


def free(folder: str) -> int:
    figures = os.statvfs(folder)
    return min(figures[1] * figures[3], 1 << 29)
