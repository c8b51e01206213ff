"""Whether a model fits the cluster that a head runs it on. `status` reads this, so it imports little."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

from motewatch.site import Site

KEPT_SAMPLES = 64
NEWEST_SAMPLES = 24
FEWEST_SAMPLES = 12
MARGIN_RECORDS = 2000  # the mean margin remembers about this many
MARGIN_FALL = 16  # in 256ths
_MEMORY_ROUNDS = 32  # accusations are halved after this many records a node
_SIGMAS = 4
_DOUBT = 1.2  # over the root of a sample's size, about 2.5 standard errors of its share


@dataclass
class Fit:
    """What the sink has seen of one model on one head. Nodes are keys of JSON objects, and so text."""

    state: str = "unknown"  # then fits, drifting or misfit
    has_fitted: bool = False
    outside: float = 0  # the share of the cluster that lies outside the training data
    samples: list[tuple[str, list[str]]] = field(default_factory=list)  # a node, and its strange columns
    judged: int = 0
    margin: float = 0
    margin_fell_from: float | None = None
    # Counted only while the model is not known to fit.
    records: float = 0
    attacks: float = 0
    accused: dict[str, float] = field(default_factory=dict)  # each node's attack verdicts
    held: dict[str, str] = field(default_factory=dict)  # each node's attack

    @classmethod
    def load(cls, site: Site, head: int, model: int) -> Self:
        stored = site.value("SELECT fit FROM fits WHERE head = ? AND model = ?", (head, model))
        return cls(**json.loads(stored or "{}"))

    def save(self, site: Site, head: int, model: int) -> None:
        site.db.execute("INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", (head, model, json.dumps(vars(self))))

    @property
    def is_doubted(self) -> bool:
        """A head that sends no random samples is not doubted for long."""
        return self.state == "misfit" or (self.state == "unknown" and self.judged < MARGIN_RECORDS)

    def add_sample(self, node: str, strange_columns: list[str], usual: float) -> None:
        """`usual` is the share of training rows that lie outside too."""
        self.samples = [*self.samples[1 - KEPT_SAMPLES :], (node, strange_columns[:3])]
        if len(self.samples) < FEWEST_SAMPLES:
            return
        # The newest few show a sharp change sooner, and all of them a slight one.
        shares = [
            (_share_outside(part), len(part)) for part in (self.samples, self.samples[-NEWEST_SAMPLES:])
        ]
        surely, self.outside = max(
            ((share - usual - _DOUBT / math.sqrt(size)) / max(1 - usual, 0.01), share)
            for share, size in shares
        )
        if (self.outside > 0.5 and surely > 0.33) or (self.state == "misfit" and surely > 0.2):
            self.state = "misfit"
        else:
            self.state = "drifting" if surely > 0.25 else "fits"
            self.has_fitted |= surely < 0.05 and len(self.samples) >= NEWEST_SAMPLES

    def add_window(self, records: int, margins: int, trained: dict[str, float] | None) -> None:
        """`trained` has the mean and deviation of the margins on held-out rows."""
        self.judged += records
        self.margin += (margins / records - self.margin) * min(records / min(self.judged, MARGIN_RECORDS), 1)
        self.margin_fell_from = None
        if trained and self.judged >= MARGIN_RECORDS // 4:
            has_fallen = trained["mean"] - self.margin > max(MARGIN_FALL, trained["deviation"])
            self.margin_fell_from = trained["mean"] if has_fallen else None
        if not self.is_doubted:
            self.records, self.attacks, self.accused = 0, 0, {}
        elif self.records > _MEMORY_ROUNDS * self._cluster_size():
            self.records, self.attacks = self.records / 2, self.attacks / 2
            self.accused = {node: count / 2 for node, count in self.accused.items() if count >= 0.5}

    def standing_out(self) -> float:
        """In a misfit, a node is believed to attack only with more attack verdicts than this."""
        size = self._cluster_size()
        counts = sorted(self.accused.values(), reverse=True)
        typical = counts[size // 2] if size // 2 < len(counts) else 0
        if self.attacks > self.records / 2:
            typical = max(typical, self.attacks / size)  # a head with so many suspects loses count of some
        return typical + _SIGMAS * math.sqrt(typical) + 1

    def _cluster_size(self) -> int:
        """Under `replay` nodes are no boards, so estimate it from how many of those sampled are accused."""
        sampled = {node for node, _ in self.samples}
        # Less a standard error: to take the cluster for too small would hide attackers.
        accused = max(len(sampled & self.accused.keys()) - math.sqrt(len(sampled)) / 2, 1)
        return max(round(len(self.accused) * len(sampled) / accused), len(sampled), 1)


def _share_outside(samples: list[tuple[str, list[str]]]) -> float:
    """Each node has one vote, so that a few loud ones cannot speak for the cluster."""
    votes = defaultdict(list)
    for node, strange_columns in samples:
        votes[node].append(bool(strange_columns))
    return sum(sum(vote) / len(vote) for vote in votes.values()) / len(votes)


def describe_fit(site: Site, head: int, model: int | None) -> dict[str, Any] | None:
    if not model:
        return None
    fit = Fit.load(site, head, model)
    return {
        "model": model,
        "state": "drifting" if fit.margin_fell_from and fit.state != "misfit" else fit.state,
        "outside": round(fit.outside, 3) if fit.state != "unknown" else None,
        "margin": round(fit.margin, 1) if fit.judged else None,
        "held": len(fit.held),
        "text": _sentences(fit, head) or None,
    }


def _sentences(fit: Fit, head: int) -> str:
    sentences = []
    if fit.state in ("drifting", "misfit"):
        strangest = Counter(name for _, columns in fit.samples for name in columns).most_common(3)
        sentences.append(
            f"Head {head}'s inputs have moved away from the training data: {fit.outside:.0%} of its cluster "
            f"lies outside, above all in {', '.join(name for name, _ in strangest)}."
        )
    if fit.margin_fell_from:
        sentences.append(
            f"Head {head}'s mean margin has moved from {fit.margin_fell_from / 256:.2f} in training "
            f"to {fit.margin / 256:.2f}."
        )
    if fit.state == "misfit" and fit.has_fitted:
        sentences.append("The model did fit before, so the network has changed or is under a wide attack.")
    if fit.held:
        sentences.append(f"Accusations of {len(fit.held):,} of its nodes are held back.")
    return " ".join(sentences)


def misfit_sentence(heads: list[dict[str, Any]]) -> str | None:
    """One sentence for the whole site, from the heads of `situation`."""
    misfits = [head["node"] for head in heads if head["fit"] and head["fit"]["state"] == "misfit"]
    if not misfits:
        return None
    where = f"head {misfits[0]}" if len(misfits) == 1 else f"{len(misfits):,} heads"
    return (
        f"This model does not fit this network ({where}). "
        "Label some records with `motewatch label`, then run `motewatch retrain`."
    )
