"""Every region's forecast, or an estimate of its present where it has no labels."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from motewatch.errors import UserError
from motewatch.regions.forecasting import FEWEST_LABELS, SAME, Forecaster, Lenders
from motewatch.regions.hinge import Scaler
from motewatch.regions.history import History, build_history, squash
from motewatch.regions.profile import build_profile
from motewatch.regions.records import MOST_WINDOWS, Records, quiet_facts
from motewatch.regions.similarity import Borrowing, Match, Similarity
from motewatch.regions.transduction import transduce

col = pl.col

FORMAT_VERSION = 1
MOST_REGIONS = 1_000
_BORROWED = {1: 1_000, 0: 3_000}  # the most attack and normal records that an estimate learns from
_FEWEST_BORROWED = 5  # of each


@dataclass(frozen=True)
class Question:
    by_damage: bool = False  # forecast the level of damage, not the risk of an attack
    borrowing: Borrowing = Borrowing()
    attack_share: float | None = None  # in regions with no labels; by default it is estimated, and may be 0
    sinks: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.attack_share is not None and not 0 <= self.attack_share <= 1:
            raise UserError(f"The attack share must be from 0 to 1, not {self.attack_share}.")


@dataclass
class RegionOutlook:
    """None means not known. `note` says why."""

    region: str
    nodes: int
    risk: float | None = None  # of an attack in the next window, or of damage at level 4 or 5
    level: int | None = None  # the likeliest level of damage, from 1 to 5
    method: str | None = None
    error: float | None = None  # the share of `validated_windows` that the method got wrong
    errors: dict[str, float] = field(default_factory=dict)  # the same for every method
    validated_windows: int = 0
    intrusion: float | None = None  # the share of the last window's records that are attacks
    estimated: bool = False  # whether `intrusion` is PNSIUD's estimate
    svm_intrusion: float | None = None  # what a plain SVM makes of it
    similar: list[dict[str, Any]] = field(default_factory=list)
    note: str = ""


@dataclass(frozen=True)
class Outlook:
    target: str  # "attack" or "damage"
    window: float
    last_time: float
    regions: list[RegionOutlook]  # the highest risk first

    def to_json(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION} | asdict(self)


def forecast(records: Records, question: Question | None = None, history: History | None = None) -> Outlook:
    """`history` is by default the records' own."""
    if len(records.regions) > MOST_REGIONS:
        raise UserError(f"At most {MOST_REGIONS:,} regions can be forecast. Use larger ones.")
    question, history = question or Question(), history or build_history(records)
    regions = replace(records.regions, topology=records.regions.topology.with_facts(quiet_facts(records)))
    similarity = Similarity(regions.names, build_profile(regions, question.sinks), question.borrowing)
    if question.by_damage and history.damage is None:
        raise UserError("Damage can be worked out only from WSN-DS's columns. Name its column with --damage.")
    forecaster, has_labels = (
        Forecaster(history, question.by_damage),
        np.isfinite(history.intrusion).sum(axis=1) > 0,
    )
    outlooks = [
        RegionOutlook(name, int(size)) for name, size in zip(regions.names, regions.sizes, strict=True)
    ]
    for index, outlook in enumerate(outlooks):
        similar = similarity.matches(index, among=forecaster.has_label.sum(axis=1) > 0)
        pool = tuple(np.flatnonzero(similarity.allowed(index)).tolist())
        _forecast(outlook, forecaster, Lenders(index, similar, pool))
        if np.isnan(intrusion := history.intrusion[index, -1]):
            labelled = similarity.matches(index, among=has_labels)
            _estimate(outlook, records, index, labelled, question.attack_share)
            similar = similar if outlook.method else labelled
        else:
            outlook.intrusion = float(intrusion)
        outlook.similar = [
            {"region": regions.names[match.region], "similarity": match.similarity, "reasons": match.reasons}
            for match in similar
        ]
    outlooks.sort(key=lambda outlook: 1 if outlook.risk is None else -outlook.risk)
    return Outlook("damage" if question.by_damage else "attack", records.window, records.last_time, outlooks)


def _forecast(outlook: RegionOutlook, forecaster: Forecaster, lenders: Lenders) -> None:
    now = MOST_WINDOWS - 1
    if refusal := _refusal(forecaster, lenders, now):
        outlook.note = f"No forecast: {refusal}."
        return
    validation = forecaster.validate(lenders, now)
    outlook.method, outlook.errors = validation.chosen, validation.errors
    outlook.error, outlook.validated_windows = validation.errors[validation.chosen], validation.windows
    chances = forecaster.chances(validation.chosen, lenders, now, np.array([now]))[0]
    if forecaster.classes > 2:
        outlook.level = int(chances.argmax()) + 1
    if validation.chosen == SAME:  # it is only as sure as it has been right
        chances = np.where(chances, 1 - outlook.error, outlook.error / (forecaster.classes - 1))
    risk = chances[1] if forecaster.classes == 2 else chances[-2:].sum()
    outlook.risk = round(float(risk.clip(0.01, 0.99)), 4)  # a few hundred windows cannot show more certainty
    outlook.note = "" if lenders.similar else "No other region is similar enough to learn with."


def _refusal(forecaster: Forecaster, lenders: Lenders, now: int) -> str | None:
    if np.isnan(forecaster.outcomes[lenders.target, now]):
        return "its last window is not labelled"
    if (labels := len(forecaster.labelled(lenders.target, now))) < FEWEST_LABELS:
        return f"too little history ({labels} labelled windows, and {FEWEST_LABELS} are needed)"
    if np.nanmin(forecaster.outcomes) == np.nanmax(forecaster.outcomes):
        return "every window so far has been alike, so there is nothing to learn from"
    return None


def _estimate(
    outlook: RegionOutlook, records: Records, region: int, similar: list[Match], share: float | None
) -> None:
    frame = records.frame
    own = frame.filter(col("region") == region, col("window") == MOST_WINDOWS - 1)
    lent = frame.filter(col("region").is_in([match.region for match in similar])).sort("window", "node")
    sides = [lent.filter(col("attack") == attack) for attack in _BORROWED]
    if own.is_empty():
        outlook.note = "It sent no records in the last window."
    elif min(map(len, sides)) < _FEWEST_BORROWED or not records.features:
        outlook.note += " No estimate: no similar region has enough labelled attack and normal records."
    else:
        lent = pl.concat(
            side.sample(min(len(side), most), seed=0)
            for side, most in zip(sides, _BORROWED.values(), strict=True)
        )
        both = pl.concat([lent, own]).select(col(records.features).fill_null(strategy="mean").fill_null(0))
        labelled, unlabelled = np.split(squash(both.to_numpy()), [len(lent)])
        scaler = Scaler.fit(labelled)
        found = transduce(scaler(labelled), lent["attack"].to_numpy() > 0, scaler(unlabelled), share)
        outlook.intrusion = float((scaler(unlabelled) @ found.weights > 0).mean())
        outlook.svm_intrusion, outlook.estimated = float((scaler(unlabelled) @ found.plain > 0).mean()), True
    outlook.note = outlook.note.strip()
