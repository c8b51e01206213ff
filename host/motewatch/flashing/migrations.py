"""Bringing the files that outlive a reflash up to this version's format."""

import struct
from collections.abc import Callable

from mote import anomaly_kernel as kernel
from mote.protocol import FILES_FORMAT
from mote.roster import identity
from motewatch.flashing.bundle import channel_codes
from motewatch.flashing.probe import Installation
from motewatch.flashing.storage import Storage
from motewatch.image.checks import with_check
from motewatch.site import Site, fleet, uploads

Read = Callable[[str], bytes | None]


def _baselines_by_node(site: Site, read: Read, old: Installation) -> dict[str, bytes]:
    """Format 1 kept them beside the firmware: the members' numbers, then the detector's state, and no sizes."""
    data, channels = read(f"{old.side}baseline") or b"", uploads.numbered_channels(site, old.node)
    for size in range(1, 251):
        cell_size = kernel.PAIRS + 3 * min(12, size - 1) + 1
        state_size = 1 + 2 * size + kernel.HEADER + size * (kernel.PLACE + cell_size)
        if len(data) == 4 * (size + len(channels) * state_size):
            boards = [fleet.find(site, node) for node in struct.unpack_from(f"<{size}I", data)]
            # The site's migration gave each its first life. One that has been replaced since is in another.
            identities = [identity(board.node, 1) if board else 0 for board in boards]
            header = [size, len(channels), cell_size, *channel_codes(channels), *identities]
            return {
                f"{old.state}baseline": with_check(
                    struct.pack(f"<{len(header)}I", *header) + data[4 * size :]
                )
            }
    return {}


# Step N takes format N to N + 1. It returns new files, under names that format N does not use. So the
# old firmware runs on as it was until `flash` switches, and a step that was cut short is simply run again.
STEPS: dict[int, Callable[[Site, Read, Installation], dict[str, bytes]]] = {1: _baselines_by_node}


def migrate(site: Site, storage: Storage, old: Installation) -> None:
    for number in range(old.format, FILES_FORMAT):
        for name, data in STEPS[number](site, storage.read, old).items():
            storage.write(name, data)
