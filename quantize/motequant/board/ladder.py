"""Trading speed for heap: choosing one of several routines for each call."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

STEP_DOWN = 0.85  # a rung is worth offering if it is this much of the one above, or less


@dataclass(frozen=True)
class Routine:
    """One way to do a call. Calls with equal code share it, and so do those with equal tables."""

    code: str
    code_size: int  # bytes
    tables: tuple[bytes, ...] = ()
    cost: float = 0  # estimated instructions; it only ranks the ways to do one call

    @property
    def size(self) -> int:
        return self.code_size + sum(map(len, self.tables))


AnyRoutine = TypeVar("AnyRoutine", bound=Routine)


def total_size(routines: Sequence[Routine]) -> int:
    code = {routine.code: routine.code_size for routine in routines}
    return sum(code.values()) + sum(map(len, {table for routine in routines for table in routine.tables}))


def rungs(choices: Sequence[tuple[AnyRoutine, ...]], allowance: int) -> Iterator[list[AnyRoutine]]:
    """A routine for each call, from the fastest choice to the smallest.

    The first takes at most `allowance` bytes or, for a large network, a quarter over the least possible.
    """
    uses = Counter(choices)
    picked = {options: min(options, key=lambda routine: (routine.cost, routine.size)) for options in uses}
    least = total_size([min(options, key=lambda routine: routine.size) for options in uses])
    limit: float = max(allowance, 1.25 * least)
    while True:
        savings = [
            (
                count * (other.cost - picked[options].cost) / (picked[options].size - other.size),
                options,
                other,
            )
            for options, count in uses.items()
            for other in options
            if other.size < picked[options].size
        ]
        size = total_size(list(picked.values()))
        if size <= limit or not savings:
            yield [picked[options] for options in choices]
            limit = size * STEP_DOWN
        if not savings:
            return
        _, options, picked[options] = min(savings, key=lambda saving: saving[0])
