"""A network: one int8 .tflite file, with a JSON description in its metadata (docs/model-format.md)."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import motequant
from motequant import tflite
from motequant.encoding import COLD, HOT, Curve, Encoding, OneHot, order_keys
from motewatch.errors import UserError
from motewatch.models.base import Column, Records

METADATA_NAME = "motewatch"
FORMAT = 1
MAX_KNOTS = 256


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
            model = cls(data, **_read_description(json.loads(text)))
        except UserError:
            raise
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise UserError(
                f"The model's description is damaged ({error}). Copy or train it again."
            ) from error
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
        from motewatch.evaluation.labels import find_normal_class

        normal_class = find_normal_class(classes, normal)
        model = cls(network, tuple(columns), tuple(classes), normal_class, encoding, training or {})
        model.check()
        return model

    @cached_property
    def program(self) -> motequant.Program:
        return motequant.lower(tflite.read(self.network), self.encoding)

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


def _read_description(description: Any) -> dict[str, Any]:
    version = _typed(description["format"], int)
    if version > FORMAT:
        raise UserError(
            f"The model is in format {version}, from a newer Motewatch; this one reads format {FORMAT}. "
            "Upgrade Motewatch."
        )
    columns = tuple(
        Column(_typed(column["name"], str), _typed(column["is_text"], bool), _all(column["categories"], str))
        for column in description["columns"]
    )
    classes, normal_class = _all(description["classes"], str), description["normal_class"]
    _require(len(set(classes)) == len(classes) > 1, "classes must be distinct, and two or more")
    _require(normal_class is None or 0 <= _typed(normal_class, int) < len(classes), "no such normal class")
    encoding = [_read_part(part) for part in description["encoding"]]
    _require(bool(encoding) and all(0 <= part.column < len(columns) for part in encoding), "no such column")
    return {
        "columns": columns,
        "classes": classes,
        "normal_class": normal_class,
        "encoding": encoding,
        "training": _typed(description["training"], dict),
    }


def _read_part(part: Any) -> Curve | OneHot:
    column = _typed(part["column"], int)
    if "codes" in part:
        codes = _float32s(part["codes"])
        _require(len(set(order_keys(codes))) == len(codes) > 0, "codes must be distinct")
        return OneHot(column, codes)
    knots, levels, missing = _float32s(part["knots"]), _all(part["levels"], int), _typed(part["missing"], int)
    _require(0 < len(knots) == len(levels) <= MAX_KNOTS, "each knot needs one level")
    _require(all(COLD <= level <= HOT for level in (*levels, missing)), "levels must be int8")
    _require((np.diff(order_keys(knots)) > 0).all() and (np.diff(levels) >= 0).all(), "curves must rise")
    return Curve(column, knots, levels, missing)


def _float32s(values: Any) -> tuple[float, ...]:
    numbers = tuple(map(float, _typed(values, list)))
    _require(
        all(abs(number) <= float(np.finfo(np.float32).max) for number in numbers), "numbers must be finite"
    )
    return numbers


def _all(values: Any, kind: type) -> tuple[Any, ...]:
    return tuple(_typed(value, kind) for value in _typed(values, list))


def _typed(value: Any, kind: type) -> Any:
    _require(type(value) is kind, f"{type(value).__name__} in place of {kind.__name__}")
    if kind is str:
        value.encode()  # JSON can spell half a character, which nothing can print
    return value


def _require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
