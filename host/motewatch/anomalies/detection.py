"""Running the head's detector over an array of readings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mote.anomaly import FAULTS, Detector
from mote.anomaly_sampling import Sampler
from motewatch.anomalies.neighbours import MOST_NEIGHBOURS, checked, most_alike, nearest
from motewatch.errors import UserError

LOWEST_RATE, HIGHEST_RATE = 0.0001, 0.1


class Alert(NamedTuple):
    """A persistent fault, open from epoch `start` up to but not including `stop`. `kind` is its commonest."""

    node: int
    channel: int
    kind: str
    start: int
    stop: int


@dataclass(frozen=True)
class Detection:
    """Verdicts, each array shaped like the readings. Kinds index `mote.anomaly.FAULTS`; 0 is none."""

    signed_scores: NDArray[np.float32]  # negative below the expected reading; NaN without a verdict
    kinds: NDArray[np.uint8]  # of each reading's alarm
    open_alerts: NDArray[np.uint8]
    sampled: NDArray[np.bool_]  # one an epoch: false where adaptive sampling skipped it
    false_alarms: float  # for each channel

    @property
    def scores(self) -> NDArray[np.float32]:
        """Above 1 is an alarm."""
        return np.abs(self.signed_scores)

    @property
    def alarms(self) -> NDArray[np.bool_]:
        return self.kinds > 0

    @property
    def alerts(self) -> list[Alert]:
        """In the order that they opened."""
        kinds = np.atleast_3d(self.open_alerts).transpose(1, 2, 0)
        edges = np.diff((kinds > 0).astype(np.int8), prepend=np.int8(0), append=np.int8(0))
        opened, closed = np.argwhere(edges > 0).tolist(), np.argwhere(edges < 0)[:, 2].tolist()
        found = [
            Alert(node, channel, FAULTS[np.bincount(kinds[node, channel, start:stop]).argmax()], start, stop)
            for (node, channel, start), stop in zip(opened, closed, strict=True)
        ]
        return sorted(found, key=lambda alert: alert.start)


def normal_threshold(false_alarms: float) -> float:
    return NormalDist().inv_cdf(1 - false_alarms / 2)


def board_settings(false_alarms: float = 0.01, channels: int = 1) -> tuple[int, int]:
    """`threshold` and `rate` for `mote.anomaly.Detector`. The channels share the false alarms equally."""
    if not LOWEST_RATE <= false_alarms <= HIGHEST_RATE:
        raise UserError(
            f"The false-alarm rate must be from {LOWEST_RATE} to {HIGHEST_RATE}, not {false_alarms}. "
            "It is a fraction: 0.01 means 1%."
        )
    share = false_alarms / channels
    deviations_per_mean_size = math.sqrt(math.pi / 2)
    return round(normal_threshold(share) * deviations_per_mean_size * 2**20), max(1, round(share * 2**16))


class HostDetector(Detector):
    """The head's detector on lists, which CPython indexes faster than arrays."""

    @staticmethod
    def words(count: int) -> Any:
        return [0] * count


def detect(
    readings: ArrayLike,
    false_alarms: float = 0.01,
    *,
    positions: ArrayLike | None = None,
    neighbours: Sequence[Sequence[int]] | NDArray[np.integer] | None = None,
    adaptive_sampling: bool = False,
) -> Detection:
    """Judge `readings`, which are epochs x nodes or epochs x nodes x channels, with NaN for a lost one.

    Each node is compared with its `neighbours` (node indices) if they are given, else with the nearest
    by `positions` (nodes x coordinates), else with those whose readings are most alike.
    With `adaptive_sampling` each epoch is one tick, and only those that a head would ask for are judged.
    """
    given = np.asarray(readings, dtype=np.float64)
    if given.ndim not in (2, 3) or not given.size:
        raise UserError(f"Readings must be epochs x nodes, or epochs x nodes x channels, not {given.shape}.")
    values = _as_float32(np.atleast_3d(given))
    _, nodes, channels = values.shape
    settings = board_settings(false_alarms, channels)
    if neighbours is None:
        neighbours = most_alike(values) if positions is None else nearest(positions, nodes)
    others = checked(neighbours, nodes)
    detector = HostDetector(nodes, channels, *settings, min(max(map(len, others)), MOST_NEIGHBOURS))
    for node in range(nodes):
        detector.set_neighbours(node, others[node])
    verdicts, sampled = _run(detector, values, Sampler(detector) if adaptive_sampling else None)
    verdicts = verdicts.reshape(given.shape)
    scores = ((verdicts >> 8) / 256).astype(np.float32)
    scores[verdicts & 128 > 0] *= -1
    scores[verdicts < 0] = np.nan
    kinds, open_alerts = (verdicts & 7).astype(np.uint8), (verdicts >> 4 & 7).astype(np.uint8)
    return Detection(scores, kinds, open_alerts, sampled, false_alarms / channels)


def _as_float32(values: NDArray[np.float64]) -> NDArray[np.float32]:
    """What members would send. A channel that is all but constant is centred first, to keep its detail."""
    values = np.where(np.isfinite(values), values, np.nan)
    for channel in np.moveaxis(values, 2, 0):
        heard = channel[~np.isnan(channel)]
        if heard.size:
            low, middle, high = np.quantile(heard, [0.05, 0.5, 0.95])
            if 0 < high - low < abs(middle) / 1000:
                channel -= middle - 8 * (high - low)
    largest = np.finfo(np.float32).max
    return np.ascontiguousarray(values.clip(-largest, largest), dtype=np.float32)


def _run(
    detector: Detector, values: NDArray[np.float32], sampler: Sampler | None
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    verdicts = np.empty(values.shape, np.int32)
    sampled = np.zeros(len(values), np.bool_)
    channels = values.shape[2]
    epoch = 0
    while epoch < len(values):
        row = values[epoch].ravel()
        words = row.view(np.uint32).tolist()
        for index in np.flatnonzero(row == row).tolist():
            detector.put(index // channels, index % channels, words, index)
        detector.step()
        for index, channel in enumerate(detector.channels):
            verdicts[epoch, :, index] = channel.values
        sampled[epoch] = True
        interval = sampler.step() if sampler else 1
        if interval > 1:
            verdicts[epoch + 1 : epoch + interval] = verdicts[epoch] & 0x70 | -256  # alerts stay open
        epoch += interval
    return verdicts, sampled
