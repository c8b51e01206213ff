"""What a model's file says besides its arithmetic (docs/model-format.md)."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field, WrapValidator, model_validator, with_config
from typing_extensions import TypedDict

from motequant.encoding import COLD, HOT, Curve, OneHot, order_keys
from motewatch.records import Column
from motewatch.validation import Checked, require

MAX_KNOTS = 256
_LARGEST = float(np.finfo(np.float32).max)
_OPEN = ConfigDict(extra="allow")  # each kind of model adds keys of its own


class Envelope(TypedDict):
    columns: Annotated[dict[str, Annotated[dict[str, int], Field(min_length=1)]], Field(min_length=1)]
    outside: float


@with_config(_OPEN)
class Margins(TypedDict):
    mean: float
    deviation: float


@with_config(_OPEN)
class HeldOut(TypedDict, total=False):
    margins: Margins


@with_config(_OPEN)
class _Training(TypedDict, total=False):
    """The keys that later commands read."""

    model: str
    recipe: str
    seed: int
    effort: float
    hidden: list[int] | None
    unknown_rate: float | None
    label: str
    class_rows: dict[str, int]
    selection: dict[str, Any]
    data_sha256: str
    envelope: Envelope | None
    held_out: HeldOut


def _checked_but_unchanged(value: Any, check: Any) -> Any:
    """A model is known by its file's hash, so the keys keep their order."""
    check(value)
    return value


Training = Annotated[_Training, WrapValidator(_checked_but_unchanged)]


class Description(Checked):
    """What networks and rule files both hold."""

    columns: tuple[Column, ...] = Field(min_length=1, max_length=10_000)
    classes: tuple[str, ...] = Field(min_length=2)
    normal_class: int | None

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        require(
            len({column.name for column in self.columns}) == len(self.columns),
            "two columns have the same name",
        )
        require(len(set(self.classes)) == len(self.classes), "two classes have the same name")
        require(
            self.normal_class in (None, *range(len(self.classes))), "the normal class is none of the classes"
        )
        return self


class NetworkDescription(Description):
    format: int
    encoding: tuple[Curve | OneHot, ...] = Field(min_length=1)
    training: Training

    @model_validator(mode="after")
    def _encoding_is_sound(self) -> Self:
        for part in self.encoding:
            numbers = part.codes if isinstance(part, OneHot) else part.knots
            require(0 <= part.column < len(self.columns), "no such column")
            require(numbers and max(map(abs, numbers)) <= _LARGEST, "numbers must be finite")
            if isinstance(part, OneHot):
                require(len(set(order_keys(numbers))) == len(numbers), "codes must be distinct")
                continue
            require(len(numbers) == len(part.levels) <= MAX_KNOTS, "each knot needs one level")
            require(
                all(COLD <= level <= HOT for level in (*part.levels, part.missing)), "levels must be int8"
            )
            require(
                (np.diff(order_keys(numbers)) > 0).all() and (np.diff(part.levels) >= 0).all(),
                "curves must rise",
            )
        return self


class Format(Checked):
    """Read first, since a newer format may differ in all else."""

    model_config = ConfigDict(extra="ignore")
    format: int
