"""Regions of a network, their likeness, and forecasts that borrow from similar ones. See docs/regions.md.

The scikit-learn classifiers are in `motewatch.regions.estimators`.
"""

from motewatch.regions.outlook import Outlook, Question, forecast
from motewatch.regions.partition import cut, imbalance
from motewatch.regions.profile import build_profile
from motewatch.regions.reading import read_topology
from motewatch.regions.records import Columns, read_records
from motewatch.regions.similarity import Borrowing, Similarity
from motewatch.regions.topology import Regions, Topology

__all__ = [
    "Borrowing", "Columns", "Outlook", "Question", "Regions", "Similarity", "Topology",
    "build_profile", "cut", "forecast", "imbalance", "read_records", "read_topology",
]  # fmt: skip
