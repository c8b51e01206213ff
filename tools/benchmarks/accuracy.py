"""Our int8 networks beside a random forest and LightGBM, on the same rows. See docs/networks.md."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier

from measuring import SEEDS, WSN_DS, Seconds, mean_time, print_head, print_row, run_sections, timed
from motewatch.evaluation.metrics import Metrics
from motewatch.tables import Table, read_table
from motewatch.training import Options
from motewatch.training.baseline import random_forest, score_baseline, with_one_hot_texts
from motewatch.training.dataset import Selection, prepare
from motewatch.training.study import train_on_table

HEAD = ("Accuracy %", "Macro-F1", "False alarms %", "Among honest heads %", "CPU s (wall)")
Trial = tuple[Metrics, Seconds]


def wsn_ds(shared: Path) -> None:
    table = read_table(shared / WSN_DS)
    print_head("WSN-DS, mean of three seeds", "Split", "Model", *HEAD)
    for name, split in (("random", "random"), ("whole runs", "group")):
        for model in ("mlp", "sae", "forest"):
            _print_mean([name, model], [_trial(table, model, seed, Selection(split=split)) for seed in SEEDS])


def few_rows(shared: Path) -> None:
    table = read_table(shared / WSN_DS)
    print_head("WSN-DS, trained on few rows and tested on the rest", "Rows", "Model", *HEAD)
    for rows in (500, 3000, 20_000):
        selection = Selection(holdout=1 - rows / len(table))
        for model in ("mlp", "forest"):
            _print_mean([f"{rows:,}", model], [_trial(table, model, seed, selection) for seed in SEEDS])


def other_tables(shared: Path) -> None:
    folder = shared / "data"
    training, test = (read_table(folder / f"nsl-kdd/KDD{name}+.txt.xz") for name in ("Train", "Test"))
    rpl = read_table([folder / "rpl/HF-10N1R.csv", folder / "rpl/HF-9N1M1R.csv"])
    print_head("Other tables, mean of three seeds", "Table", "Model", *HEAD)
    for model in ("mlp", "sae", "forest", "LightGBM"):
        trials = [_trial(training, model, seed, Selection(), test) for seed in SEEDS]
        _print_mean(["NSL-KDD, official split", model], trials)
    for model in ("mlp", "forest"):
        _print_mean(["RPL hello flood", model], [_trial(rpl, model, seed, Selection()) for seed in SEEDS])


def _trial(table: Table, model: str, seed: int, selection: Selection, test: Table | None = None) -> Trial:
    if model in ("forest", "LightGBM"):
        return _peer_trial(table, model, seed, selection, test)
    study, seconds = timed(train_on_table, table, Options(model, seed=seed), selection, test=test)
    assert study.metrics is not None
    return study.metrics, seconds


def _peer_trial(table: Table, peer: str, seed: int, selection: Selection, test: Table | None) -> Trial:
    data = prepare(table, selection, Options(seed=seed), test)
    if peer == "forest":
        return timed(score_baseline, random_forest(data.columns, seed), data)
    # Without the penalty, LightGBM diverges on a class as rare as U2R.
    booster = LGBMClassifier(n_estimators=150, reg_lambda=1, random_state=seed, verbose=-1)
    return timed(score_baseline, with_one_hot_texts(booster, data.columns), data)


def _print_mean(titles: list[str], trials: Sequence[Trial]) -> None:
    results, times = zip(*trials, strict=True)

    def mean(figure: str, scale: int, digits: int) -> str:
        values = [getattr(metrics, figure) for metrics in results]
        return "" if None in values else f"{scale * np.mean(values):.{digits}f}"

    rates = mean("false_alarm_rate", 100, 2), mean("head_false_alarm_rate", 100, 1)
    print_row(*titles, mean("accuracy", 100, 2), mean("macro_f1", 1, 4), *rates, mean_time(times))


if __name__ == "__main__":
    run_sections(__doc__, wsn_ds, few_rows, other_tables)
