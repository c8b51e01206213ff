import numpy as np
import pytest

from mote.text import text_code
from motewatch.records import Column
from motewatch.training import Options, train_model

COLUMNS = (
    Column("Packets sent"),
    Column("Signal, dBm"),
    Column("role", True, ("head", "member", "relay")),
    Column("battery"),
    Column("noise"),
)


def make_traffic(rows, seed):
    """Floods send a lot; a sinkhole is a head with a strong signal; a dead node reports no battery."""
    random = np.random.default_rng(seed)
    labels = random.choice(["Normal", "Flood", "Sinkhole", "Dead"], rows, p=[0.8, 0.1, 0.06, 0.04])
    is_sinkhole = labels == "Sinkhole"
    roles = np.where(is_sinkhole, 0, random.integers(0, 3, rows))
    signal = np.where(roles == 0, random.uniform(-90, -60, rows), random.uniform(-90, -30, rows))
    columns = [
        np.where(labels == "Flood", random.integers(200, 900, rows), random.integers(0, 40, rows)),
        np.where(is_sinkhole, random.uniform(-50, -30, rows), signal),
        np.array([text_code(role) for role in COLUMNS[2].categories])[roles],
        np.where(labels == "Dead", np.nan, random.uniform(2.4, 3.1, rows)),
        random.normal(0, 1, rows),
    ]
    return np.column_stack(columns).astype(np.float32), labels


@pytest.fixture(scope="session")
def traffic():
    return make_traffic(3000, seed=0)


@pytest.fixture(scope="session")
def fresh_traffic():
    return make_traffic(2000, seed=1)


@pytest.fixture(scope="session")
def model(traffic):
    return train_model(*traffic, COLUMNS, Options("rules", effort=0.2))


@pytest.fixture(scope="session")
def awkward_records(model, fresh_traffic):
    """Ordinary records, with cells at and beside each bound, and with any bit pattern at all."""
    random = np.random.default_rng(2)
    conditions = [each for rule in model.rules for each in rule.conditions]
    bounds = np.float32(
        [bound for each in conditions for bound in (each.above, each.up_to) if bound is not None]
    )
    specials = np.float32([0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-45, -1e-45, -2, 3.4e38])
    patterns = random.integers(0, 1 << 32, 100, np.uint32).view(np.float32)
    odd = np.concatenate(
        [bounds, np.nextafter(bounds, 1e9), np.nextafter(bounds, -1e9), specials.repeat(20), patterns]
    )
    records = fresh_traffic[0]
    return np.where(random.random(records.shape) < 0.2, random.choice(odd, records.shape), records)
