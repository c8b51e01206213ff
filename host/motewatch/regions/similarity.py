"""Which regions are like which, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.regions.profile import Entry, Floats

_LEAST_SPAN = 0.25  # of the largest value


@dataclass(frozen=True)
class Borrowing:
    """Which regions may lend to one. A veto is "A" (A lends to none) or "T:A" (A does not lend to T)."""

    most: int = 5
    threshold: float = 0.7
    vetoes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.most < 0 or not 0 <= self.threshold <= 1:
            raise UserError(
                "The number of similar regions cannot be negative, and the threshold is from 0 to 1."
            )


@dataclass(frozen=True)
class Match:
    region: int
    similarity: float
    entries: dict[str, float]  # the similarity in each entry of the profile that both regions have

    @property
    def reasons(self) -> str:
        ranked = [
            f"{name} {score:.2f}" for name, score in sorted(self.entries.items(), key=lambda item: -item[1])
        ]
        if len(ranked) < 3:
            return ", ".join(ranked)
        return f"most alike in {ranked[0]} and {ranked[1]}; least in {ranked[-1]}"


class Similarity:
    def __init__(
        self, names: Sequence[str], profile: list[Entry], borrowing: Borrowing | None = None
    ) -> None:
        self.borrowing = borrowing or Borrowing()
        self._names, self._profile = list(names), profile
        self._values = [_prepared(entry) for entry in profile]
        self._vetoes = [self._read_veto(text) for text in self.borrowing.vetoes]

    def allowed(self, target: int) -> NDArray[np.bool_]:
        """The regions, `target` among them, that no veto keeps from it."""
        allowed = np.ones(len(self._names), dtype=bool)
        allowed[[lender for borrower, lender in self._vetoes if borrower in (None, target)]] = False
        allowed[target] = True
        return allowed

    def matches(self, target: int, among: NDArray[np.bool_] | None = None) -> list[Match]:
        """The regions that `target` borrows from, best first."""
        entries = np.array(
            [_COMPARE[e.kind](v, v[target]) for e, v in zip(self._profile, self._values, strict=True)]
        )
        groups = np.array([entry.group for entry in self._profile])
        overall = _mean_known(
            np.array([_mean_known(entries[groups == group]) for group in np.unique(groups)])
        )
        eligible = (
            self.allowed(target) & (overall >= self.borrowing.threshold) & (True if among is None else among)
        )
        eligible[target] = False
        candidates = np.flatnonzero(eligible)
        best = candidates[np.argsort(-overall[candidates], kind="stable")[: self.borrowing.most]]
        return [Match(int(other), float(overall[other]), self._named(entries[:, other])) for other in best]

    def _named(self, scores: Floats) -> dict[str, float]:
        pairs = zip(self._profile, scores.tolist(), strict=True)
        return {entry.name: score for entry, score in pairs if not np.isnan(score)}

    def _read_veto(self, text: str) -> tuple[int | None, int]:
        if text in self._names:
            return None, self._names.index(text)
        borrower, _, lender = text.partition(":")
        if borrower in self._names and lender in self._names:
            return self._names.index(borrower), self._names.index(lender)
        raise UserError(
            f"The veto {text!r} names no region. Write REGION, or TARGET:REGION for one target only."
        )


def _mean_known(values: Floats) -> Floats:
    """The mean down the rows, leaving out NaN. It is NaN where nothing is known."""
    known = (~np.isnan(values)).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(known, known, np.nan)


def _prepared(entry: Entry) -> Floats:
    values = entry.values
    if entry.kind == "vector":
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        # Among a few regions that are all alike, plain min-max scaling would make two of them opposites.
        span = np.maximum(high - low, _LEAST_SPAN * np.maximum(np.abs(low), np.abs(high)))
        return (values - low) / np.where(span > 0, span, 1)
    if entry.kind == "distribution":
        totals = values.sum(axis=1, keepdims=True)
        return values / np.where(totals > 0, totals, np.nan)
    return values[:, 0] / (np.median(values) if entry.kind == "size" else 1)


def _compare_rates(rates: Floats, own: Floats) -> Floats:
    low, high = np.minimum(rates, own).clip(0), np.maximum(rates, own)
    return np.sqrt(np.divide(low, high, out=np.ones_like(low), where=~(high <= 0)))


def _compare_distributions(shares: Floats, own: Floats) -> Floats:
    spreads = shares.std(axis=1) * own.std()
    covariances = (shares - shares.mean(axis=1, keepdims=True)) @ (own - own.mean()) / len(own)
    overlap = 1 - np.abs(shares - own).sum(axis=1) / 2
    return np.where(spreads > 1e-12, (1 + covariances / np.maximum(spreads, 1e-12)) / 2, overlap)


_COMPARE = {
    "size": lambda sizes, own: np.exp(-np.maximum(np.abs(sizes - own) - 0.05, 0) / 0.5),  # in median sizes
    "count": lambda counts, own: np.exp(-np.abs(counts - own) / 2),
    "rate": _compare_rates,
    "distribution": _compare_distributions,
    "vector": lambda vectors, own: 1 - np.sqrt(_mean_known(np.square(vectors - own).T)),
}
