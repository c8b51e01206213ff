"""Authenticated frames."""

import hashlib
import struct
from typing import Any

from mote.protocol import FRAME_LIMIT, HEADER, HEADER_SIZE, KEY_SIZE, TAG_SIZE


def start_hash(key: bytes, pad: int = 0x36) -> Any:
    """Either half of HMAC-SHA256, which MicroPython lacks."""
    size, pads = len(key), bytes((pad,)) * 64
    # As whole numbers, which is much faster than a loop over the bytes.
    mixed = int.from_bytes(key, "big") ^ int.from_bytes(pads[:size], "big")
    return hashlib.sha256(mixed.to_bytes(size, "big") + pads[size:])


def finish_mac(key: bytes, inner: Any) -> bytes:
    outer = start_hash(key, 0x5C)
    outer.update(inner.digest())
    return outer.digest()[:KEY_SIZE]


def mac(key: bytes, message: bytes, more: bytes = b"") -> bytes:
    inner = start_hash(key)
    inner.update(message)
    inner.update(more)
    return finish_mac(key, inner)


def derive(key: bytes, purpose: bytes, first: int, second: int = 0) -> bytes:
    return mac(key, purpose + struct.pack("<II", first, second))


def seal(
    key: bytes, kind: int, node: int, boot: int, sequence: int, payload: bytes = b"", request: bytes = b""
) -> bytes:
    """A frame. The tag of a reply also covers its `request`'s, so that it answers no other."""
    body = struct.pack(HEADER, kind, node, boot, sequence) + payload
    return body + mac(key, body, request[-TAG_SIZE:])[:TAG_SIZE]


def is_well_formed(frame: bytes) -> bool:
    return HEADER_SIZE + TAG_SIZE <= len(frame) <= FRAME_LIMIT


def header(frame: bytes) -> tuple[int, int, int, int]:
    """The kind, node, boot and sequence of a well-formed frame."""
    return struct.unpack_from(HEADER, frame)


def unseal(key: bytes, frame: bytes, request: bytes = b"") -> bytes | None:
    """The payload, if the frame is authentic."""
    body = frame[:-TAG_SIZE]
    if mac(key, body, request[-TAG_SIZE:])[:TAG_SIZE] != frame[-TAG_SIZE:]:
        return None
    return body[HEADER_SIZE:]
