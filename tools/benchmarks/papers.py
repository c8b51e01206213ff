"""The published figures of the five networks beside ours. See docs/networks.md."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kdd_draws import CLASSES, SET_1, SET_2, Kdd, Sample
from measuring import SEEDS, WSN_DS, Seconds, mean_time, print_head, print_row, run_sections, timed
from motewatch.evaluation.labels import number_labels
from motewatch.evaluation.metrics import Metrics, measure
from motewatch.tables import read_table
from motewatch.training.networks.recipes import BEST, PAPER, Recipe
from motewatch.training.networks.trainer import train_by_recipe
from motewatch.training.options import Examples, Options
from motewatch.training.study import train_on_table

PUBLISHED_ON_WSN_DS = {"dnn": "97.04", "cnn": "98.79 / 0.937", "rnn": "96.48", "cnn-rnn": "96.86"}
KDD_HEAD = ("Normal", "DoS", "U2R", "R2L", "Probe", "Accuracy", "Rows used", "CPU s (wall)")

kdd = cache(Kdd)
Trial = tuple[Metrics, float, Seconds]  # with the share of rows that training used


def wsn_ds(shared: Path) -> None:
    table = read_table(shared / WSN_DS)
    print_head(
        "WSN-DS, accuracy % / macro-F1", "Model", "Published", "Seed 0", "Seed 1", "Seed 2", "CPU s (wall)"
    )
    for model, published in PUBLISHED_ON_WSN_DS.items():
        studies, times = zip(
            *(timed(train_on_table, table, Options(model, seed=seed)) for seed in SEEDS), strict=True
        )
        print_row(model, published, *(_figures(study.metrics) for study in studies), mean_time(times))


def wsn_ds_as_published(shared: Path) -> None:
    """The recurrent two are left out, being far slower still at 16 rows a step."""
    table = read_table(shared / WSN_DS)
    print_head("WSN-DS with --recipe paper, seed 0", "Model", "Published", "Ours", "CPU s (wall)")
    for model in ("dnn", "cnn"):
        study, seconds = timed(train_on_table, table, Options(model, "paper"))
        print_row(model, PUBLISHED_ON_WSN_DS[model], _figures(study.metrics), mean_time([seconds]))


def kdd_set_2(shared: Path) -> None:
    data = kdd(shared)
    print_head("KDD Cup 99, set 2, recall %, mean of ten draws", "", *KDD_HEAD)
    print_row("Published", 99.4, 94.1, 77.0, 89.5, 91.5, 95.6, "", 60)
    for name, draw in (("sae, pooled draw", data.pooled), ("sae, official test file", data.official)):
        _print_trials(name, [_trial(data, *draw(SET_2, seed), BEST["sae"], seed) for seed in range(10)])


def losses(shared: Path) -> None:
    data = kdd(shared)
    variants: list[tuple[str, dict[str, Any], tuple[object, ...]]] = [
        ("squared error", {"loss": "squared", "aos": False}, (100, 94.5, 53.3, 86.3, 92.4, 95.4, "", 231)),
        ("cross-entropy", {"aos": False}, ("",) * 7 + (102,)),
        ("cross-entropy and AOS", {}, (99.4, 94.1, 77.0, 89.5, 91.5, 95.6, "", 60)),
    ]
    print_head(
        "KDD Cup 99, set 2, pooled, recall %: one draw by the paper's recipe, three by ours", "", *KDD_HEAD
    )
    for name, changes, published in variants:
        print_row(f"Published, {name}", *published)
        for title, recipe, seeds in (
            ("Paper's recipe", PAPER["sae"], [0]),
            ("Our recipe", BEST["sae"], SEEDS),
        ):
            trials = [
                _trial(data, *data.pooled(SET_2, seed), replace(recipe, **changes), seed) for seed in seeds
            ]
            _print_trials(f"{title}, {name}", trials)


def sweep(shared: Path) -> None:
    data, widths = kdd(shared), (5, 10, 20, 30, 40)
    accuracy = _set_1_accuracy(data)
    print_head(
        "KDD Cup 99, set 1, pooled, accuracy %, three draws", "Hidden layers", *(f"{n} units" for n in widths)
    )
    for depth in range(1, 5):
        print_row(depth, *(accuracy(layers=(("sigmoid", width),) * depth) for width in widths))
    counts = (5, 15, 31, BEST["sae"].max_inputs)
    print_head("The same, by the inputs that the Fisher score keeps", "", *map(str, counts))
    print_row("Published", 90, "", 96, "")
    print_row("Ours", *(accuracy(max_inputs=count) for count in counts))


def _set_1_accuracy(data: Kdd) -> Callable[..., str]:
    draws = [data.pooled(SET_1, seed) for seed in SEEDS]

    def accuracy(**changes: Any) -> str:
        trials = [_trial(data, *draws[seed], replace(BEST["sae"], **changes), seed) for seed in SEEDS]
        return f"{100 * np.mean([metrics.accuracy for metrics, _, _ in trials]):.1f}"

    return accuracy


def _trial(data: Kdd, training: Sample, test: Sample, recipe: Recipe, seed: int) -> Trial:
    targets = number_labels(training.labels, CLASSES)[1]
    examples = Examples(training.records, targets, np.ones(len(targets)), tuple(data.columns), CLASSES, 0)
    model, seconds = timed(train_by_recipe, examples, recipe, Options(seed=seed), lambda done: None)
    return measure(model, model.scores(test.records), test.labels), model.training["aos_share"] or 1, seconds


def _print_trials(name: str, trials: Sequence[Trial]) -> None:
    results, shares, times = zip(*trials, strict=True)
    figures = 100 * np.mean([[*metrics.recall, metrics.accuracy] for metrics in results], axis=0)
    print_row(name, *(f"{figure:.1f}" for figure in figures), f"{np.mean(shares):.0%}", mean_time(times))


def _figures(metrics: Metrics | None) -> str:
    return f"{100 * metrics.accuracy:.2f} / {metrics.macro_f1:.3f}" if metrics else ""


if __name__ == "__main__":
    run_sections(__doc__, wsn_ds, wsn_ds_as_published, kdd_set_2, losses, sweep)
