"""One file's share of a table, which remembers where each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl


@dataclass
class Part:
    source: str
    frame: pl.DataFrame
    lines: Sequence[int]  # for each row, the number that an editor or spreadsheet shows beside it
    has_header: bool = True
    separator: str | None = None
    notes: list[str] = field(default_factory=list)  # what was passed over, for the user to see

    def note(self, text: str) -> None:
        self.notes.append(f"{self.source}: {text}")


def numbered_names(width: int) -> list[str]:
    return [f"column_{place + 1}" for place in range(width)]
