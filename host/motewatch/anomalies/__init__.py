"""Finding faulty and lying sensors in recorded readings, with the code that a head runs."""

from motewatch.anomalies.detection import Alert, Detection, board_settings, detect
from motewatch.anomalies.localisation import by_counts, by_dislocation

__all__ = ["Alert", "Detection", "board_settings", "by_counts", "by_dislocation", "detect"]
