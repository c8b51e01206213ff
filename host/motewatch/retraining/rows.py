"""Labelled rows, each marked as held out or not, and their copies in the site's data folder."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.files import atomic_writer
from motewatch.records import Column
from motewatch.records.values import Records

HELD_OUT_SHARE = 0.2
_INPUT = "input "  # keeps the names of features apart from ours


@dataclass(frozen=True)
class Rows:
    records: Records
    label: NDArray[np.str_]
    held_out: NDArray[np.bool_]
    record: NDArray[np.int64]  # its number in the site, or 0 in the original data
    batch: NDArray[np.int64]  # likewise

    @classmethod
    def original(cls, records: Records, label: NDArray[np.str_], held_out: NDArray[np.bool_]) -> Self:
        zeros = np.zeros(len(records), np.int64)
        return cls(records, label, held_out, zeros, zeros)

    @classmethod
    def none(cls, width: int) -> Self:
        return cls.original(np.empty((0, width), np.float32), np.empty(0, str), np.empty(0, bool))

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, chosen: NDArray[Any]) -> "Rows":
        return Rows(*(values[chosen] for values in vars(self).values()))

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def training(self) -> "Rows":
        return self[~self.held_out]

    @property
    def test(self) -> "Rows":
        return self[self.held_out]

    def repeats(self, other: "Rows") -> NDArray[np.bool_]:
        """Which of these rows have the features of one of `other`."""
        return np.isin(self.digests(), other.digests())

    def digests(self) -> NDArray[np.uint64]:
        """A 64-bit number for each row's features."""
        digests = np.zeros(len(self), np.uint64)
        for words in np.ascontiguousarray(self.records).view(np.uint32).T:
            digests = (digests ^ digests >> np.uint64(29) ^ words) * np.uint64(0x9E3779B97F4A7C15)
        return digests

    def save(self, path: Path, columns: Sequence[Column]) -> None:
        frame = pl.DataFrame(
            {name: values for name, values in vars(self).items() if name != "records"}
            | {_INPUT + column.name: values for column, values in zip(columns, self.records.T, strict=True)}
        )
        path.parent.mkdir(exist_ok=True)
        with atomic_writer(path) as stream:
            frame.write_parquet(stream)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            frame = pl.read_parquet(path.read_bytes())
            records = frame.select(name for name in frame.columns if name.startswith(_INPUT))
            others: list[Any] = [frame[field.name].to_numpy() for field in fields(cls)[1:]]
        except (OSError, pl.exceptions.PolarsError) as error:
            raise UserError(f"{path} is missing or damaged. Restore it from a backup.") from error
        return cls(records.to_numpy(order="c"), others[0].astype(str), *others[1:])
