"""Packed records: float32 values without their trailing zero bytes, and with nothing lost.

Before each four values stands a byte that gives each a two-bit size: 0, 2, 3 or 4 bytes, high byte
first. Zero takes none, and whole numbers up to 256 take two.
"""

import struct
from collections.abc import Sequence


def pack(values: Sequence[float]) -> bytes:
    packed = bytearray()
    sizes_at = 0
    for index, value in enumerate(values):
        if index & 3 == 0:
            sizes_at = len(packed)
            packed.append(0)
        word = struct.pack(">f", value).rstrip(b"\0")
        if word:
            word += b"\0" * (2 - len(word))
            packed[sizes_at] |= len(word) - 1 << 2 * (index & 3)
            packed.extend(word)
    return bytes(packed)
