"""What happens in a field test, and what each node says of it."""

from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import polars as pl

from motewatch.simulator import ATTACKS, Attack, Settings, simulate
from motewatch.tables.known import WSN_DS_FEATURES, WSN_DS_LABEL

# How a blackhole hides: by sending an honest member's counters, an honest LEACH head's, or none.
DISGUISES = ("as a member", "as a good head", "silent")


@dataclass(frozen=True)
class Scenario:
    settings: Settings
    attackers: dict[int, str]  # what each does
    reports: pl.DataFrame  # the simulator's rows, as told, with `attacking` and `silent`


def make_scenario(nodes: int, heads: int, rounds: int, seed: int) -> Scenario:
    """A fifth of the nodes attack, each for ten rounds, and three of those are blackholes that hide."""
    random = np.random.default_rng(seed)
    chosen = (random.permutation(nodes)[: max(nodes // 5, len(DISGUISES) + 1)] + 1).tolist()
    hidden = dict(zip(chosen, DISGUISES, strict=False))
    kinds = dict(zip(chosen, cycle(ATTACKS), strict=False)) | dict.fromkeys(hidden, "Blackhole")
    starts = random.integers(3, max(rounds - 10, 4), len(chosen)).tolist()
    schedule = [
        Attack(node, kinds[node], start, start + 9) for node, start in zip(chosen, starts, strict=True)
    ]
    settings = Settings(nodes=nodes, areas=heads, rounds=rounds, seed=seed, schedule=schedule)
    truth = simulate(settings).with_columns(attacking=pl.col(WSN_DS_LABEL) != "Normal")
    attackers = {node: kind + (f", {hidden[node]}" if node in hidden else "") for node, kind in kinds.items()}
    return Scenario(settings, attackers, _disguise(truth, hidden))


def training_rows(scenario: Scenario) -> pl.DataFrame:
    """Other runs of networks of the same shape, with other attackers."""
    plain = replace(scenario.settings, schedule=None, rounds=max(20_000 // scenario.settings.nodes, 20))
    return pl.concat(simulate(replace(plain, seed=plain.seed + 1000 + run)) for run in range(3))


def _disguise(truth: pl.DataFrame, hidden: dict[int, str]) -> pl.DataFrame:
    honest = truth.filter(~pl.col("attacking"), pl.col("attacker").not_())
    covers = {
        "as a member": honest.filter(pl.col("Is_CH") == 0, pl.col("SCH_R") == 1),
        "as a good head": honest.filter(pl.col("Is_CH") == 1).sort("DATA_R"),
    }

    def is_hiding(disguise: str) -> pl.Expr:
        return pl.col("attacking") & pl.col("node").is_in(
            [node for node in hidden if hidden[node] == disguise]
        )

    for disguise, rows in covers.items():
        cover = rows.row(len(rows) // 2, named=True)
        truth = truth.with_columns(
            pl.when(is_hiding(disguise)).then(cover[name]).otherwise(name).alias(name)
            for name in WSN_DS_FEATURES
        )
    return truth.with_columns(silent=is_hiding("silent"))
