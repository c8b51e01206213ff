"""A condition on one column, and a rule: what they mean, and how they read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from mote.text import text_code
from motequant.encoding import order_keys
from motewatch.records import Column
from motewatch.records.values import Records
from motewatch.validation import Checked

MAX_CONDITIONS = 8
INTRUSION = "intrusion"  # the label of rules for any attack
INFINITE_KEY = 0x7F800000
EMPTY_KEY = INFINITE_KEY + 1  # above every number, so that an empty cell is a value like any other

_LARGEST = float(np.finfo(np.float32).max)
Number = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]
Share = Annotated[float, Field(ge=0, le=1)]


class Condition(Checked):
    """The cell `equals` a number or text, is `empty`, or lies `above` one bound and `up_to` another."""

    column: str
    equals: Number | str | None = None
    above: Number | None = None
    up_to: Number | None = None
    empty: bool = False

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        is_range = self.above is not None or self.up_to is not None
        low, high = self.keys
        if is_range + self.empty + (self.equals is not None) != 1 or low >= high:
            raise ValueError("a condition needs one of equals, empty, or a range from above to up_to")
        return self

    @cached_property
    def keys(self) -> tuple[int, int]:
        """It holds for the `cell_keys` above the first and up to the second."""
        if self.empty:
            return INFINITE_KEY, EMPTY_KEY
        if self.equals is not None:
            key = _key(text_code(self.equals) if isinstance(self.equals, str) else self.equals)
            return key - 1, key
        low = -EMPTY_KEY if self.above is None else _key(self.above)
        return low, INFINITE_KEY if self.up_to is None else _key(self.up_to)

    def holds(self, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        low, high = self.keys
        return (keys > low) & (keys <= high)

    def __str__(self) -> str:
        name = self.column
        if self.empty:
            return f"{name} is empty"
        if self.equals is not None:
            return f"{name} = {self.equals if isinstance(self.equals, str) else spell(self.equals)}"
        if self.up_to is None:
            return f"{name} > {spell(self.above)}"
        lower = "" if self.above is None else f"{spell(self.above)} < "
        return f"{lower}{name} <= {spell(self.up_to)}"


class Rule(Checked):
    """Rows that meet all `conditions` tend to have `label`. The figures are those of the training rows."""

    conditions: tuple[Condition, ...] = Field(min_length=1, max_length=MAX_CONDITIONS)
    label: str
    support: Share  # of all rows, those that meet the conditions and have the label
    class_support: Share  # the same, of the rows that have the label
    confidence: Share
    chi2: float = Field(ge=0)

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))

    @property
    def strength(self) -> float:
        return self.chi2 * self.confidence

    def summary(self) -> dict[str, Any]:
        return {"text": str(self), **self.model_dump(exclude={"conditions"})}


def cell_keys(values: NDArray[np.float32]) -> NDArray[np.int64]:
    """Integers that sort as the numbers do, which a board can compare without floating point."""
    return np.where(np.isnan(values), EMPTY_KEY, order_keys(values))


def matches(rules: Sequence[Rule], columns: Sequence[Column], records: Records) -> NDArray[np.float32]:
    """Rows by rules: the share of the rule's conditions that the record meets."""
    keys = {column.name: cell_keys(records[:, at]) for at, column in enumerate(columns)}
    shares = np.empty((len(rules), len(records)), np.float32)
    for share, rule in zip(shares, rules, strict=True):
        share[:] = np.mean([condition.holds(keys[condition.column]) for condition in rule.conditions], axis=0)
    return shares.T


def spell(number: float | None) -> str:
    """The shortest spelling that gives the same float32."""
    return str(np.float32(number)).removesuffix(".0")


def _key(number: float) -> int:
    return int(order_keys([number])[0])
