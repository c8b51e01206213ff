"""A network: one int8 .tflite file, with a JSON description in its metadata (docs/model-format.md)."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

import motequant
from motequant import tflite
from motequant.encoding import Encoding
from motewatch.errors import UserError
from motewatch.models.description import Format, NetworkDescription
from motewatch.records import Column
from motewatch.records.classes import find_normal_class
from motewatch.records.values import Records
from motewatch.validation import explain

METADATA_NAME = "motewatch"
FORMAT = 1


@dataclass(frozen=True)
class NetworkModel:
    network: bytes = field(repr=False)  # the .tflite file, with or without the description
    columns: tuple[Column, ...]
    classes: tuple[str, ...]
    normal_class: int | None
    encoding: Encoding = field(repr=False)
    training: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_bytes(cls, data: bytes) -> "NetworkModel":
        text = tflite.read(data).metadata.get(METADATA_NAME)
        if text is None:
            raise UserError(
                "This .tflite file names no columns or classes. Give it those with `motewatch convert`."
            )
        try:
            if (version := Format.model_validate_json(text).format) > FORMAT:
                raise UserError(
                    f"The model is in format {version}, from a newer Motewatch; this one reads format {FORMAT}. "
                    "Upgrade Motewatch."
                )
            said = NetworkDescription.model_validate_json(text)
        except ValidationError as error:
            raise UserError(
                f"The model's description is damaged ({explain(error)}). Copy or train it again."
            ) from error
        model = cls(
            data, said.columns, said.classes, said.normal_class, list(said.encoding), dict(said.training)
        )
        model.check()
        return model

    @classmethod
    def describe(
        cls,
        network: bytes,
        columns: Sequence[Column],
        classes: Sequence[str],
        encoding: Encoding,
        training: dict[str, Any] | None = None,
        normal: str | None = None,
    ) -> "NetworkModel":
        """Make a model of a .tflite file from elsewhere."""
        normal_class = find_normal_class(classes, normal)
        model = cls(network, tuple(columns), tuple(classes), normal_class, encoding, training or {})
        model.check()
        return model

    @cached_property
    def program(self) -> motequant.Program:
        return motequant.lower(tflite.read(self.network), self.encoding)

    @cached_property
    def logit_step(self) -> float | None:
        output = tflite.read(self.network).outputs[0]
        is_probability = output.zero_point == -128 and round(1 / output.scale) in (255, 256)
        return None if is_probability else float(output.scale)

    def check(self) -> None:
        outputs = self.scores(np.zeros((1, len(self.columns)), np.float32)).shape[1]
        if outputs != len(self.classes):
            raise UserError(f"The network has {outputs} outputs, but {len(self.classes)} classes are named.")

    def scores(self, records: Records) -> NDArray[np.int8]:
        return motequant.run_numpy(self.program, records)

    def board_sources(self, arch: str, backend: str | None = None) -> Iterator[tuple[str, str]]:
        return motequant.board_sources(self.program, arch, backend)

    def to_bytes(self) -> bytes:
        description = {
            "format": FORMAT,
            "columns": [asdict(column) for column in self.columns],
            "classes": self.classes,
            "normal_class": self.normal_class,
            "encoding": [asdict(part) for part in self.encoding],
            "training": self.training,
        }
        text = json.dumps(description, separators=(",", ":")).encode()
        if tflite.read(self.network).metadata.get(METADATA_NAME) == text:
            return self.network
        return tflite.with_metadata(self.network, METADATA_NAME, text)
