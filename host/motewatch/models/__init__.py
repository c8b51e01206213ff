"""Trained models: what they offer, and one module for each kind of file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.records import Column
from motewatch.records.values import Records

MAX_MODEL_BYTES = 4 << 20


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

    @property
    def logit_step(self) -> float | None:
        """What one step of a score is worth, if the scores are logits."""

    def scores(self, records: Records) -> NDArray[np.int8]:
        """One score a class, byte for byte as on a board. The verdict is the first of the highest.

        Unless they are logits, a probability is (score + 128) / 256.
        """

    def board_sources(self, arch: str, backend: str | None = None) -> Iterator[tuple[str, str]]:
        """Yield (description, MicroPython source) for `arch`, fastest first and smallest last.

        Each source defines `run(record, scores)`, which allocates nothing. `record` is a bytes, a
        bytearray or an array of one little-endian float32 a column, and `scores` a bytearray that receives one int8
        a class. `backend` forces one of `motequant.board.backends`.
        """

    def to_bytes(self) -> bytes:
        """The model's file."""


def read_model_file(path: Path | str) -> bytes:
    with open(path, "rb") as stream:
        data = stream.read(MAX_MODEL_BYTES + 1)
    if len(data) > MAX_MODEL_BYTES:
        raise UserError(f"{path} is over {MAX_MODEL_BYTES >> 20} MB, which is too large for a board's model.")
    return data


def load_model(path: Path | str) -> Model:
    return model_from_bytes(read_model_file(path))


def model_from_bytes(data: bytes) -> Model:
    if data[4:8] != b"TFL3" and b"{" in data[:16]:
        from motewatch.models.rules import RuleModel

        return RuleModel.from_bytes(data)
    from motewatch.models.network import NetworkModel

    return NetworkModel.from_bytes(data)
