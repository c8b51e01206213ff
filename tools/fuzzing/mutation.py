"""Spoiling valid input: as bytes, or one value at a time so that the container still parses."""

import copy
from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np

EDGES = (0, 1, 2, 3, 4, 8, -1, -2, 127, 128, -128, 200, 240, 244, 255, 256, 4096, 32767, 65535, 1 << 20,
         (1 << 24) - 1, (1 << 31) - 1, -(1 << 31), 0x7F800000, 0x7FC00000)  # fmt: skip
FLOATS = (0.0, -0.0, -1.0, 0.5, 1e-45, 1e-20, 1e20, 3.4e38, 1e39, float("inf"), float("nan"))
STRANGERS: tuple[Any, ...] = (None, True, "", "'\"\n\\", "\ud800", "é" * 999, [], [[]], {}, 10**30, 1.5)


def mutate(random: Random, data: bytes) -> bytes:
    spoilt = bytearray(data)
    for _ in range(random.choice((1, 1, 1, 2, 3, 8))):
        at, size = random.randrange(len(spoilt) + 1), random.choice((1, 1, 2, 4, 4, 16))
        match random.randrange(10):
            case 0:
                del spoilt[at:]
            case 1:
                del spoilt[at : at + size]
            case 2:
                spoilt[at:at] = random.choice((random.randbytes(size), spoilt[at : at + 8 * size]))
            case 3 | 4:
                spoilt[at : at + size] = random.randbytes(size)
            case 5 | 6 if at < len(spoilt):
                spoilt[at] ^= 1 << random.randrange(8)
            case _:
                edge = random.choice(EDGES).to_bytes(16, "little", signed=True)
                spoilt[at : at + size] = edge[:size]
    return bytes(spoilt)


def mutate_tree(random: Random, root: Any) -> Any:
    """A copy of nested lists, dicts, arrays and plain objects, with one to three values changed."""
    root = copy.deepcopy(root)
    for _ in range(random.choice((1, 1, 2, 3))):
        holder, key = random.choice(list(_places(random, root)))
        holder[key] = _changed(random, holder[key])
    return root


def _places(random: Random, node: Any) -> Iterator[tuple[Any, Any]]:
    """Long lists are sampled, so that their items do not crowd out the rest."""
    holder = getattr(node, "__dict__", node)
    if isinstance(holder, dict):
        keys = [key for key, value in holder.items() if value is not None]
    else:
        keys = random.sample(range(len(holder)), min(len(holder), 4)) if isinstance(holder, list) else []
    for key in keys:
        yield holder, key
        yield from _places(random, holder[key])


def _changed(random: Random, value: Any) -> Any:
    if isinstance(value, np.ndarray | list) and len(value):
        at = random.randrange(len(value))
        if isinstance(value, np.ndarray) and random.random() < 0.7:
            value = value.copy()
            with np.errstate(all="ignore"):
                value[at] = np.array(_number(random, value[at].item())).astype(value.dtype)
            return value
        order = random.choice((range(at), [*range(len(value)), at], range(len(value))[::-1], [at] * 300))
        return value[list(order)] if isinstance(value, np.ndarray) else [value[each] for each in order]
    if isinstance(value, int | float) and random.random() < 0.9:
        return _number(random, value)
    return copy.deepcopy(random.choice(STRANGERS))


def _number(random: Random, value: float) -> float:
    edges = FLOATS if isinstance(value, float) else EDGES
    return random.choice(
        (value + 1, value - 1, value * 2, -value, random.choice(edges), random.choice(edges))
    )
