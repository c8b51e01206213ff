"""Bringing the files that outlive a reflash up to this version's format."""

from collections.abc import Callable

from motewatch.flashing.probe import FORMAT, Installation
from motewatch.flashing.storage import Storage

Read = Callable[[str], bytes | None]
# Step N takes format N to N + 1. It returns new files, under names that format N does not use. So the
# old firmware runs on as it was until `flash` switches, and a step that was cut short is simply run again.
STEPS: dict[int, Callable[[Read, Installation], dict[str, bytes]]] = {}


def migrate(storage: Storage, old: Installation) -> None:
    for number in range(old.format, FORMAT):
        for name, data in STEPS[number](storage.read, old).items():
            storage.write(name, data)
