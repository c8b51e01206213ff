"""Naming the faulty nodes of a window of epochs."""

import numpy as np
from numpy.typing import NDArray

from motewatch.anomalies.detection import Detection, normal_threshold

WINDOW = 50

_WRONGLY_NAMED = 0.001  # the chance that a window of sound nodes names any
_LINKS = 4  # more links to a monitor would drown one fault in the noise of the others


def by_counts(found: Detection, start: int, stop: int | None = None) -> list[int]:
    """The nodes with significantly many alarms in the window."""
    scores = _window(found, start, stop)
    counts, judged = (np.abs(scores) > 1).sum(axis=0), (~np.isnan(scores)).sum(axis=0)
    return np.flatnonzero(_is_significant(counts, judged, found).any(axis=1)).tolist()


def by_dislocation(found: Detection, start: int, stop: int | None = None) -> list[int]:
    """Multi-point dislocation: each monitor omits one node of a group, and the quiet one omits the culprit.

    It assumes at most one culprit in each group of about four consecutive nodes.
    """
    scores = _window(found, start, stop)
    nodes = scores.shape[1]
    suspects: set[int] = set()
    if nodes < 2:
        return []
    for group in np.array_split(np.arange(nodes), -(-nodes // _LINKS)):
        for links in np.moveaxis(scores[:, group], 2, 0):
            suspects.update(group[_omitted_by_the_quiet(links, found)].tolist())
    return sorted(suspects)


def _omitted_by_the_quiet(links: NDArray[np.float32], found: Detection) -> NDArray[np.intp]:
    heard = ~np.isnan(links)
    deviations = np.nan_to_num(links) * normal_threshold(found.false_alarms)
    watched = heard.sum(axis=1, keepdims=True) - heard
    sums = np.abs(deviations.sum(axis=1, keepdims=True) - deviations) / np.sqrt(np.maximum(watched, 1))
    counts = (sums > normal_threshold(found.false_alarms)).sum(axis=0)
    order = np.argsort(counts)
    cut = np.diff(counts[order]).argmax() + 1
    is_loud = _is_significant(counts, (watched > 0).sum(axis=0), found)
    return order[:cut] if is_loud[order[cut:]].all() and not is_loud[order[:cut]].all() else order[:0]


def _window(found: Detection, start: int, stop: int | None) -> NDArray[np.float32]:
    return np.atleast_3d(found.signed_scores[start : start + WINDOW if stop is None else stop])


def _is_significant(
    counts: NDArray[np.int_], trials: NDArray[np.int_], found: Detection
) -> NDArray[np.bool_]:
    from scipy.special import bdtrc

    monitors = found.kinds[0].size
    return bdtrc(counts - 1, trials, found.false_alarms) < _WRONGLY_NAMED / monitors
