"""What a trainer is given: the examples, and the user's choices."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.records import Column
from motewatch.records.values import Records

# Called with the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]

MAX_EFFORT = 100


@dataclass(frozen=True)
class Options:
    model: str = "mlp"  # a name in `families.FAMILIES`
    recipe: str = "best"  # or "paper"
    seed: int = 0
    effort: float = 1.0  # multiplies the length of training
    aos: bool | None = None  # active online sampling; None leaves it to the recipe
    epsilon: float = 0.3  # the higher, the fewer rows AOS selects
    hidden: tuple[int, ...] | None = None  # layer widths; None leaves them to the recipe
    normal: str | None = None  # the class that is no attack; None looks for a name such as "normal"
    unknown_rate: float | None = None  # rules: the share of training rows to call unknown

    def __post_init__(self) -> None:
        if self.recipe not in ("best", "paper"):
            raise UserError(f"There is no recipe {self.recipe!r}. Choose best or paper.")
        if self.seed < 0:
            raise UserError("The seed must be 0 or more.")
        if not 0 < self.effort <= MAX_EFFORT:
            raise UserError(f"The effort must be above 0 and at most {MAX_EFFORT}.")
        if not 0 <= self.epsilon <= 10:
            raise UserError("Epsilon must be from 0 to 10.")
        if self.unknown_rate is not None and not (self.model == "rules" and 0 <= self.unknown_rate <= 0.5):
            raise UserError("The unknown rate is for rules alone, and must be from 0 to 0.5.")
        if self.hidden is not None and not (
            0 < len(self.hidden) <= 8 and all(0 < n <= 256 for n in self.hidden)
        ):
            raise UserError("Give one to eight hidden layers, of 1 to 256 units each.")


@dataclass(frozen=True)
class Examples:
    records: Records
    targets: NDArray[np.intp]  # indices into `classes`
    weights: NDArray[np.float64]  # how many rows each row counts for
    columns: tuple[Column, ...]
    classes: tuple[str, ...]
    normal_class: int | None
