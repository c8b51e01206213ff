"""The check by which a head knows that a file is whole, and the sink knows which file the head has."""

import hashlib

from mote.protocol import CHECK_SIZE


def with_check(data: bytes) -> bytes:
    return data + hashlib.sha256(data).digest()[:CHECK_SIZE]


def check_of(data: bytes) -> int:
    """What `mote.disk.check` says of a file."""
    is_whole = data == with_check(data[:-CHECK_SIZE])
    return int.from_bytes(data[-CHECK_SIZE:], "big") >> 2 | 1 if is_whole else 0
