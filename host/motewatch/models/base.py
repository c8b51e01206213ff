"""What every kind of model offers to the rest of Motewatch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

# Rows by columns. An empty cell is NaN, and a text cell is its `mote.text.text_code`.
Records = NDArray[np.float32]


@dataclass(frozen=True)
class Column:
    name: str
    is_text: bool = False
    categories: tuple[str, ...] = ()  # the texts seen in training, so that codes can be shown as words


class Model(Protocol):
    @property
    def columns(self) -> tuple[Column, ...]: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def normal_class(self) -> int | None:
        """The index of the class that is no attack, if there is one."""

    @property
    def training(self) -> dict[str, Any]:
        """How the model was trained, as JSON values."""

    def scores(self, records: Records) -> NDArray[np.int8]:
        """One score a class, byte for byte as on a board: a probability is (score + 128) / 256.

        The verdict is the first of the highest.
        """

    def board_sources(self, arch: str, backend: str | None = None) -> Iterator[tuple[str, str]]:
        """Yield (description, MicroPython source) for `arch`, fastest first and smallest last.

        Each source defines `run(record, scores)`, which allocates nothing. `record` is a word-aligned
        buffer of one little-endian float32 a column, and `scores` a bytearray that receives one int8
        a class. `backend` forces "thumb", "viper" or "bytecode".
        """

    def to_bytes(self) -> bytes:
        """The model's file."""
