"""A scratch site with one hosted head, and WSN-DS cut up for the studies of the loop."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measuring import WSN_DS
from motewatch.evaluation.metrics import Metrics, measure
from motewatch.labelling.ground_truth import Stream
from motewatch.models import Model
from motewatch.records import Column
from motewatch.retraining.candidate import retrain
from motewatch.retraining.training_set import Sources
from motewatch.site import Site, catalog
from motewatch.tables import Table, read_table
from motewatch.tables.known import WSN_DS_FEATURES
from motewatch.training import Options
from motewatch.training.splits import random_split
from motewatch.training.study import train_on_table
from rigs.hosted_head import HostedHead

COLUMNS = tuple(map(Column, WSN_DS_FEATURES))


@cache
def wsn_ds(shared: Path) -> tuple[Table, Stream]:
    table = read_table(shared / WSN_DS)
    return table, Stream.of(table, COLUMNS)


def share_of(stream: Stream, rows: NDArray[np.intp], share: float, seed: int) -> NDArray[np.bool_]:
    return random_split(np.unique(stream.truth[rows], return_inverse=True)[1], share, seed)


def split(shared: Path, seed: int) -> tuple[NDArray[np.intp], Stream]:
    """The training rows, with the simulation runs in random order and each in its own, and the test rows."""
    table, stream = wsn_ds(shared)
    runs = table.runs()
    rows = np.argsort(np.random.default_rng(seed).permutation(runs.max() + 1)[runs], kind="stable")
    is_test = share_of(stream, rows, 0.2, seed)
    return rows[~is_test], stream[rows[is_test]]


def part_of(table: Table, rows: NDArray[np.intp]) -> Table:
    return read_table(table.frame[rows])


def trained(table: Table, seed: int = 0) -> Model:
    return train_on_table(table, Options(seed=seed)).model


def score(model: Model | None, test: Stream) -> Metrics:
    assert model is not None
    return measure(model, model.scores(test.records), test.truth)


@dataclass
class Rig:
    site: Site
    head: HostedHead
    data: Table | None

    def stream(self, stream: Stream) -> int:
        """Label all that the head sends up, and return how many that is."""
        self.head.feed(stream.records, stream.nodes)
        return stream.label(self.site)["labelled"]

    def retrain(self) -> dict[str, Any]:
        version = retrain(self.site, Sources(self.data))
        self.data = None
        if version["promoted"]:
            self.head.run(version["version"])
        return version


@contextmanager
def rig(model: Model | None = None, data: Table | None = None) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder, create=True)
        head = HostedHead(site, COLUMNS)
        if model:
            head.run(catalog.add_model(site, model))
        yield Rig(site, head, data)
        site.db.close()
