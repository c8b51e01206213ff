"""How a text cell becomes a number in a record, the same on host and member."""

import hashlib


def text_code(text: str) -> int:
    """A 24-bit hash, which a float32 holds exactly. ASCII letter case and outer spaces are ignored."""
    digest = hashlib.sha256(text.encode().strip().lower()).digest()
    return int.from_bytes(digest[:3], "big")
