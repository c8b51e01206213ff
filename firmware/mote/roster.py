"""A head's list of members, from the file that the host wrote."""

import struct
from array import array

from mote import wire
from mote.protocol import KEY_SIZE, ROSTER_ENTRY, ROSTER_ENTRY_SIZE


def mask(head_key: bytes, node: int, term: int, key: bytes) -> bytes:
    """Hide or reveal a member's key. A roster crosses a link that is not encrypted."""
    pad = wire.derive(head_key, b"roster", node, term)
    return bytes(pad[index] ^ key[index] for index in range(KEY_SIZE))


class Roster:
    """Members come first, so that their places can number them. Those who have moved away follow."""

    def __init__(self, path: str, head_key: bytes) -> None:
        self.path = path
        self.nodes: list[int] = []
        self.terms = array("I")
        self.keys = bytearray()
        with open(path, "rb") as file:
            self.serial = int.from_bytes(file.read(4), "little")
            while entry := file.read(ROSTER_ENTRY_SIZE):
                node, term, key, is_member = struct.unpack(ROSTER_ENTRY, entry)[:4]
                self.nodes.append(node)
                self.terms.append(term)
                if is_member:
                    self.keys.extend(mask(head_key, node, term, key))
        self.size = len(self.keys) // KEY_SIZE

    def place(self, node: int) -> int:
        """Past `size` for a node that is no member."""
        return self.nodes.index(node) if node in self.nodes else len(self.nodes)

    def key(self, member: int) -> bytes:
        return bytes(self.keys[KEY_SIZE * member : KEY_SIZE * (member + 1)])

    def assignment(self, place: int) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(4 + ROSTER_ENTRY_SIZE * place)
            size, frame = struct.unpack(ROSTER_ENTRY, file.read(ROSTER_ENTRY_SIZE))[4:]
        return frame[:size]
