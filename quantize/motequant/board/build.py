"""One way to compile a program, and the variants of it that `profile` measures."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto


class Probe(Enum):
    NONE = auto()
    # Stops after as many layers as the first two bytes of `scores` say, little-endian.
    LAYERS = auto()
    # Thumb only. Every instruction is padded with NOPs to the cycles that it should take.
    CYCLES = auto()


@dataclass(frozen=True)
class Build:
    backend: str
    size: int  # roughly, in bytes of heap
    layers: tuple[str, ...]
    source: Callable[[Probe], str]

    @property
    def description(self) -> str:
        return f"{self.backend}, about {self.size / 1024:.1f} KB"
