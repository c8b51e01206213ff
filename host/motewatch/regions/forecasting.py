"""Four ways to forecast a region's next window, and the choice among them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from motewatch.regions.hinge import Floats
from motewatch.regions.history import History
from motewatch.regions.multitask import LinearModel, Penalties, Samples, fit_multitask
from motewatch.regions.similarity import Match

Windows = NDArray[np.intp]

MULTITASK, POOLED, ALONE, SAME = METHODS = ("multitask", "pooled", "alone", "same as last window")
DAMAGE_LEVELS = 5
FEWEST_LABELS = 15
ENOUGH_TO_JUDGE = 60  # validated windows
_FOLDS = 5
_RECENT_WINDOWS = 3
_PLAIN_RIDGE = 20.0  # divided by the samples, so that a model with few of them stays cautious
_SIGNIFICANCE = 1.645  # standard errors: 5%, one-sided
_PENALTIES = Penalties()


@dataclass(frozen=True)
class Lenders:
    """Whose history a target may use."""

    target: int
    similar: list[Match]
    pool: tuple[int, ...]


@dataclass(frozen=True)
class Validation:
    chosen: str
    windows: int
    errors: dict[str, float]  # the share of those windows that each method got wrong


class Forecaster:
    """A sample is a region's window, labelled with what came in the next one.

    `until` is a window: only outcomes up to it are learnt from. Nothing later can reach a model.
    """

    def __init__(self, history: History, by_damage: bool = False) -> None:
        self.classes = DAMAGE_LEVELS if by_damage else 2
        self.outcomes = history.damage if by_damage and history.damage is not None else history.attacked
        self.features = _features(history, self.outcomes)
        is_known = ~np.isnan(self.outcomes)
        self.has_label = np.pad(is_known[:, :-1] & is_known[:, 1:], ((0, 0), (0, 1)))
        self.levels, self._pooled = lru_cache(32)(self._levels), lru_cache(4096)(self._fit_pooled)

    def labelled(self, region: int, until: int) -> Windows:
        return np.flatnonzero(self.has_label[region, :until])

    def chances(self, method: str, lenders: Lenders, until: int, windows: Windows) -> Floats:
        """For each of the target's `windows`, the chance of each class in the window after it."""
        if method == SAME:
            return np.eye(self.classes)[self.levels(until)[lenders.target, windows]]
        return self._fit(method, lenders, until).chances(self.features[lenders.target, windows])

    def validate(self, lenders: Lenders, until: int) -> Validation:
        """Forecast five blocks of the target's history, each from what came before, and choose a method."""
        methods = [method for method in METHODS if method != MULTITASK or lenders.similar]
        blocks = np.array_split(self.labelled(lenders.target, until), _FOLDS + 1)[1:]
        truth = np.concatenate([self.levels(block[0])[lenders.target, block + 1] for block in blocks])
        wrong = {
            method: truth
            != np.vstack([self.chances(method, lenders, b[0], b) for b in blocks]).argmax(axis=1)
            for method in methods
        }
        return Validation(
            _choose(wrong), len(truth), {name: float(each.mean()) for name, each in wrong.items()}
        )

    def _levels(self, until: int) -> NDArray[np.intp]:
        outcomes = np.nan_to_num(self.outcomes)
        if self.classes == 2:
            return outcomes.astype(np.intp)
        edges = np.nanquantile(self.outcomes[:, : until + 1], np.arange(1, self.classes) / self.classes)
        return np.searchsorted(edges, outcomes)

    def _samples(self, region: int, until: int, similarity: float = 1.0) -> Samples:
        windows = self.labelled(region, until)
        return Samples(self.features[region, windows], self.levels(until)[region, windows + 1], similarity)

    def _fit(self, method: str, lenders: Lenders, until: int) -> LinearModel:
        if method == POOLED:
            return self._pooled(lenders.pool, until)
        own = self._samples(lenders.target, until)
        if method == ALONE:
            return self._fit_plain(own)
        others = [self._samples(match.region, until, match.similarity) for match in lenders.similar]
        return fit_multitask([own, *others], self.classes, _PENALTIES)

    def _fit_pooled(self, pool: tuple[int, ...], until: int) -> LinearModel:
        places, windows = np.nonzero(self.has_label[pool, :until])
        regions = np.array(pool)[places]
        return self._fit_plain(
            Samples(self.features[regions, windows], self.levels(until)[regions, windows + 1])
        )

    def _fit_plain(self, samples: Samples) -> LinearModel:
        ridge = _PENALTIES.ridge + _PLAIN_RIDGE / len(samples.labels)
        return fit_multitask([samples], self.classes, replace(_PENALTIES, ridge=ridge))


def _choose(wrong: dict[str, NDArray[np.bool_]]) -> str:
    """The one with the fewest errors. On a few windows that is luck, unless it clearly beats the first."""
    first, best = next(iter(wrong)), min(wrong, key=lambda method: wrong[method].sum())
    lead = wrong[first].astype(float) - wrong[best]
    is_clear = lead.mean() > _SIGNIFICANCE * lead.std(ddof=1) / np.sqrt(len(lead))
    return best if is_clear or len(lead) >= ENOUGH_TO_JUDGE else first


def _features(history: History, outcomes: Floats) -> Floats:
    """The region's readings, its outcome now and lately, and its neighbours' now and a window ago."""
    known = np.nan_to_num(outcomes)
    lately = np.max([_earlier(known, lag) for lag in range(1, _RECENT_WINDOWS + 1)], axis=0)
    nearby = history.nearness @ known
    # The product lets neighbours weigh differently on an attack starting and on its going on.
    return np.dstack(
        [_carried_forward(history.readings), known, lately, nearby, _earlier(nearby, 1), nearby * known]
    )


def _earlier(values: Floats, lag: int) -> Floats:
    return np.pad(values, ((0, 0), (lag, 0)))[:, :-lag]


def _carried_forward(readings: Floats) -> Floats:
    """A missing reading is taken to be the last one seen, or zero."""
    windows = np.arange(readings.shape[1])[None, :, None]
    last_seen = np.maximum.accumulate(np.where(np.isnan(readings), 0, windows), axis=1)
    return np.nan_to_num(np.take_along_axis(readings, last_seen, axis=1))
