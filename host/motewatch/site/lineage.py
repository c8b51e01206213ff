"""Ordering two histories of one board, such as a restored site's and a head's, without a clock.

Each act draws a random mark, and a lineage is the latest marks, oldest first.
"""

import random

_KEPT = 64
_LARGEST_LEAP = 1 << 16
_luck = random.SystemRandom()


def extended(lineage: str) -> str:
    return joined(f"{_luck.getrandbits(32):08x}", lineage)


def has_more(lineage: str, than: str) -> bool:
    """Whether it holds an act that the other has not seen. Where histories have parted, both do."""
    return bool(lineage) and lineage.split()[-1] not in than.split()


def joined(later: str, earlier: str) -> str:
    marks = [mark for mark in earlier.split() if mark not in later.split()] + later.split()
    return " ".join(marks[-_KEPT:])


def next_generation(role: str, generation: int) -> int:
    """A member's leaps, so that a restored site does not give out the keys of a board that it has forgotten.

    A head's only steps, so that the sink can find it by trying. Such a head tells its history itself.
    """
    return generation + (_luck.randrange(1, _LARGEST_LEAP) if role == "member" else 1)
