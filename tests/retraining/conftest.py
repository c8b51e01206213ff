import functools
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchmarks.rigs.hosted_head import HostedHead
from motewatch.labelling.ground_truth import Stream
from motewatch.simulator import Settings, simulate
from motewatch.site import Site, catalog
from motewatch.tables import read_table
from motewatch.training import Options
from motewatch.training.study import train_on_table
from rig import COLUMNS

NETWORK = Settings(nodes=40, rounds=150)


@functools.cache
def first_model():
    """It has never seen TDMA."""
    data = read_table(simulate(replace(NETWORK, rounds=250, attacks=("Blackhole", "Grayhole", "Flooding"))))
    return data, train_on_table(data, Options(effort=0.3, seed=3))


@pytest.fixture
def stream_of():
    return lambda **changes: Stream.of(
        read_table(simulate(replace(NETWORK, **{"seed": 1, **changes}))), COLUMNS
    )


@pytest.fixture
def collecting(tmp_path):
    """A site whose head has no model."""
    site = Site(tmp_path / "site", create=True)
    yield SimpleNamespace(site=site, head=HostedHead(site, COLUMNS, suspects=64), folder=site.folder)
    site.db.close()


@pytest.fixture
def deployed(collecting):
    collecting.data, collecting.study = first_model()
    collecting.head.run(catalog.add_model(collecting.site, collecting.study.model))
    return collecting


@pytest.fixture(autouse=True)
def repeatable_draws(monkeypatch):
    """A head draws its random samples from the operating system."""
    monkeypatch.setattr("mote.sampler.os", SimpleNamespace(urandom=random.Random(0).randbytes))
