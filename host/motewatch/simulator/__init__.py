"""A LEACH network under attack, written down in WSN-DS's columns. See docs/simulator.md."""

from motewatch.simulator.run import TRUTH_COLUMNS, layout, simulate
from motewatch.simulator.settings import ATTACKS, Attack, Settings

__all__ = ["ATTACKS", "TRUTH_COLUMNS", "Attack", "Settings", "layout", "simulate"]
