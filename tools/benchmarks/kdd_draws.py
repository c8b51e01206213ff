"""The samples of KDD Cup 99 that the auto-encoder's paper trains and tests on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.records import Column
from motewatch.records.values import Records
from motewatch.tables import known, read_table

CLASSES = ("normal", "dos", "u2r", "r2l", "probe")
# Rows of each class, for training and for testing.
SET_1 = (2800, 1400, 50, 850, 1000), (1000, 636, 74, 336, 478)
SET_2 = (11200, 9700, 52, 548, 3000), (4000, 2000, 60, 1200, 1000)


class Sample(NamedTuple):
    records: Records
    labels: NDArray[np.str_]


class Kdd:
    def __init__(self, shared: Path) -> None:
        folder = shared / "data" / "kdd99"
        table = read_table([folder / "kddcup.data_10_percent.gz", folder / "corrected.gz"], quiet=True)
        self.columns = [Column(name, table.is_text(name)) for name in known.KDD_FEATURES]
        self.all = Sample(table.records(self.columns), table.labels())
        self.is_official_test = table.parts() == 1
        rows = table.frame.select(*known.KDD_FEATURES, "attack").with_columns(file=self.is_official_test)
        self.first_in_pool = rows.drop("file").to_struct().is_first_distinct().to_numpy()
        self.first_in_file = rows.to_struct().is_first_distinct().to_numpy()

    def pooled(self, sizes: tuple[tuple[int, ...], ...], seed: int) -> tuple[Sample, Sample]:
        """Disjoint samples of both files joined, without repeats."""
        random = np.random.default_rng(seed)
        training = self._draw(self.first_in_pool, sizes[0], random)
        remaining = self.first_in_pool.copy()
        remaining[training] = False
        return self._sample(training), self._sample(self._draw(remaining, sizes[1], random))

    def official(self, sizes: tuple[tuple[int, ...], ...], seed: int) -> tuple[Sample, Sample]:
        """Samples of the training file and of the test file, which holds attacks that the first lacks."""
        random = np.random.default_rng(seed)
        training = self._draw(self.first_in_file & ~self.is_official_test, sizes[0], random)
        test = self._draw(self.first_in_file & self.is_official_test, sizes[1], random)
        return self._sample(training), self._sample(test)

    def _draw(
        self, allowed: NDArray[np.bool_], sizes: tuple[int, ...], random: np.random.Generator
    ) -> NDArray[np.intp]:
        members = [np.flatnonzero(allowed & (self.all.labels == name)) for name in CLASSES]
        return np.concatenate(
            [random.permutation(rows)[:size] for rows, size in zip(members, sizes, strict=True)]
        )

    def _sample(self, rows: NDArray[np.intp]) -> Sample:
        return Sample(self.all.records[rows], self.all.labels[rows])
