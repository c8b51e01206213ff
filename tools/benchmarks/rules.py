"""Evolved rules beside plain GNP and a decision tree, on NSL-KDD and WSN-DS. See docs/rules.md."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

from motequant.mpy import cross_compile
from motewatch.emulator import Emulator, count_instructions
from motewatch.models.rules import RuleModel, classifier
from motewatch.models.rules.conditions import INTRUSION, Rule, matches
from motewatch.models.rules.schema import UNKNOWN
from motewatch.records import Column
from motewatch.records.values import Records
from motewatch.repl import Repl
from motewatch.rules.fitting import fit_classifier
from motewatch.rules.items import paper_items
from motewatch.rules.mining import Miner
from motewatch.rules.pools import NO_ITEM
from motewatch.rules.settings import BEST, PAPER, Settings
from motewatch.rules.trainer import train_rules
from motewatch.tables import known, read_table
from motewatch.training.options import Examples
from motewatch.training.splits import random_split

PLAIN_GNP = replace(PAPER, distance=0)
NO_FIGURES = {"support": 0.0, "class_support": 0.0, "confidence": 0.0, "chi2": 0.0}
ROWS_A_SIDE = 2000

Labels = NDArray[np.str_]
# From examples, a seed and test records, to the number of rules or leaves, and the verdicts.
Method = Callable[[Examples, int, Records], tuple[int, Labels]]


def examples_of(records: Records, labels: Labels, columns: tuple[Column, ...]) -> Examples:
    classes, targets = np.unique(labels, return_inverse=True)
    normal = np.char.lower(classes).tolist().index("normal")
    return Examples(records, targets, np.ones(len(targets)), columns, tuple(classes.tolist()), normal)


def two_way(examples: Examples) -> Examples:
    targets = (examples.targets != examples.normal_class).astype(np.intp)
    return replace(examples, targets=targets, classes=("normal", INTRUSION), normal_class=0)


def evolved(settings: Settings, as_two_classes: bool = False) -> Method:
    def method(examples: Examples, seed: int, test: Records) -> tuple[int, Labels]:
        model = train_rules(two_way(examples) if as_two_classes else examples, settings, seed, lambda _: None)
        return len(model.rules), np.array(model.classes)[model.scores(test).argmax(axis=1)]

    return method


def one_item_rules(items: list) -> list[Rule]:
    return [Rule(conditions=(item,), label="", **NO_FIGURES) for item in items]


def plain_gnp(examples: Examples, seed: int, test: Records) -> tuple[int, Labels]:
    """Too many rules for a file. A pool's mean match is a sum over items, so those stand in for them."""
    examples = two_way(examples)
    miner = Miner(examples, PLAIN_GNP, seed)
    *_, count = miner.evolve()
    pool = np.array(miner.pools.rules)
    votes = np.zeros((len(miner.items) + 1, 2))
    np.add.at(votes, (pool, np.c_[miner.pools.labels]), 1 / (pool != NO_ITEM).sum(axis=1, keepdims=True))
    rules = one_item_rules(miner.items)
    fitted = fit_classifier(rules, examples, PLAIN_GNP, seed, votes[:NO_ITEM])
    scores = classifier.scores(test, classifier.Projection(rules, fitted.weights, examples.columns), fitted)
    return count, np.array([*examples.classes, UNKNOWN])[scores.argmax(axis=1)]


def tree_on_items(examples: Examples, seed: int, test: Records) -> tuple[int, Labels]:
    rules = one_item_rules(paper_items(examples.records, examples.columns))
    items, test_items = (matches(rules, examples.columns, rows) for rows in (examples.records, test))
    return tree_on_values(replace(examples, records=items), seed, test_items)


def tree_on_values(examples: Examples, seed: int, test: Records) -> tuple[int, Labels]:
    tree = DecisionTreeClassifier(random_state=seed).fit(examples.records, examples.targets)
    return tree.get_n_leaves(), np.array(examples.classes)[tree.predict(test)]


@contextmanager
def timed(seconds: list[float]) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    seconds += [time.perf_counter() - wall, time.process_time() - cpu]


def print_header(title: str, *figures: str) -> None:
    names = ["Method", "Rules or leaves", *figures, "Wall s", "CPU s"]
    print(f"\n{title}\n\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def print_row(name: str, runs: list[list[float]]) -> None:
    count, *shares, wall, cpu = np.mean(runs, axis=0)
    figures = " | ".join(f"{share:.2%}" for share in shares)
    print(f"| {name} | {count:,.0f} | {figures} | {wall:.1f} | {cpu:.1f} |", flush=True)


class NslKdd:
    def __init__(self, shared: Path) -> None:
        training, test = (
            read_table(shared / f"data/nsl-kdd/KDD{name}+.txt.xz") for name in ("Train", "Test")
        )
        self.columns = tuple(Column(name, training.is_text(name)) for name in known.KDD_FEATURES)
        self.records, self.labels = training.records(self.columns), training.labels()
        self.attacks, self.test_attacks = training.labels("attack"), test.labels("attack")
        self.test = test.records(self.columns)

    def draw(self, seed: int) -> NDArray[np.intp]:
        random, is_normal = np.random.default_rng(seed), self.labels == "normal"
        sides = [
            random.choice(np.flatnonzero(side), ROWS_A_SIDE, replace=False)
            for side in (is_normal, ~is_normal)
        ]
        return np.concatenate(sides)

    def examples(self, rows: NDArray[np.intp]) -> Examples:
        return examples_of(self.records[rows], self.labels[rows], self.columns)

    def run(self, method: Method, rows: NDArray[np.intp], seed: int) -> list[float]:
        seconds: list[float] = []
        with timed(seconds):
            count, verdicts = method(self.examples(rows), seed, self.test)
        is_attack, is_unseen = self.test_attacks != "normal", ~np.isin(self.test_attacks, self.attacks[rows])
        is_alarm, is_unknown = verdicts != "normal", verdicts == UNKNOWN
        two_way_right = is_alarm == is_attack
        three_way_right = two_way_right & (is_unknown == is_unseen)
        shares = (
            two_way_right,
            three_way_right,
            is_alarm[~is_attack],
            ~is_alarm[is_attack],
            is_unknown[is_unseen],
        )
        return [count, *(float(share.mean()) for share in shares), *seconds]


def nsl_kdd(data: NslKdd, seeds: int) -> None:
    title = f"NSL-KDD: 2,000 + 2,000 training rows, KDDTest+, mean of {seeds} seeds"
    print_header(title, "Two-way", "Three-way", "False alarms", "Misses", "Unseen called unknown")
    methods = {
        "Rules": evolved(BEST),
        "Rules, `--recipe paper`": evolved(PAPER, as_two_classes=True),
        "Plain GNP": plain_gnp,
        "Decision tree on the paper's items": tree_on_items,
    }
    for name, method in methods.items():
        print_row(name, [data.run(method, data.draw(seed), seed) for seed in range(seeds)])
    everything = np.arange(len(data.records))
    print_row("Rules, all of KDDTrain+, one seed", [data.run(evolved(BEST), everything, 0)])
    paper = evolved(PAPER, as_two_classes=True)
    print_row("`--recipe paper`, all of KDDTrain+, one seed", [data.run(paper, everything, 0)])


def plot_pools(data: NslKdd, path: Path) -> None:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    examples = two_way(data.examples(data.draw(0)))
    for name, settings in (("Plain GNP", PLAIN_GNP), ("Admission by distance", PAPER)):
        sizes = list(Miner(examples, settings, 0).evolve())
        axes.plot(range(1, len(sizes) + 1), sizes, label=f"{name}: {sizes[-1]:,} rules")
    axes.set(
        xlabel="Generation", ylabel="Rules in the pools", yscale="log", title="NSL-KDD, the paper's settings"
    )
    axes.legend()
    figure.savefig(path, dpi=110)
    print(f"\nPool size against generation: {path}")


def wsn_ds(shared: Path, seeds: int) -> None:
    table = read_table(shared / "data/wsn-ds/WSN-DS.csv.xz")
    columns = tuple(map(Column, known.WSN_DS_FEATURES))
    records, labels = table.records(columns), table.labels()
    targets = examples_of(records, labels, columns).targets

    def run(method: Method, seed: int) -> list[float]:
        is_test = random_split(targets, 0.2, seed)
        seconds: list[float] = []
        with timed(seconds):
            count, verdicts = method(
                examples_of(records[~is_test], labels[~is_test], columns), seed, records[is_test]
            )
        truth = labels[is_test]
        is_attack, is_alarm = truth != "Normal", verdicts != "Normal"
        macro_f1 = f1_score(truth, verdicts, labels=np.unique(truth), average="macro")
        return [count, is_alarm[is_attack].mean(), is_alarm[~is_attack].mean(), macro_f1, *seconds]

    print_header(
        f"WSN-DS: a random 80/20 split, mean of {seeds} seeds", "Attacks found", "False alarms", "Macro-F1"
    )
    methods = {
        "Rules": evolved(BEST),
        "Rules, `--recipe paper`": evolved(PAPER),
        "Decision tree": tree_on_values,
    }
    for name, method in methods.items():
        print_row(name, [run(method, seed) for seed in range(seeds)])
    on_board(train_rules(examples_of(records, labels, columns), BEST, 0, lambda _: None), records[::7500])


def on_board(model: RuleModel, records: Records) -> None:
    print(
        "\nThe WSN-DS rules on qemu-m0\n\n| Back end | Heap, bytes | Instructions a record |\n|---|---|---|"
    )
    with Emulator("qemu-m0", heap_kb=32) as board, Repl(board.port) as repl:
        for name, source in model.board_sources(board.arch):
            repl.write("rules.mpy", cross_compile(source, "rules", board.arch))
            repl.soft_reset()
            repl.exec(
                f"import gc\nscores = bytearray({len(model.classes)})\ngc.collect()\nused = gc.mem_alloc()"
            )
            heap = int(repl.exec("import rules\ngc.collect()\nprint(gc.mem_alloc() - used)"))
            counts = []
            for record in records:
                repl.exec(f"record = bytearray({record.tobytes()!r})")
                counts.append(count_instructions(repl, "rules.run(record, scores)"))
            print(f"| {name} | {heap:,} | {np.mean(counts):,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--plot", type=Path, default=Path("rule-pools.png"))
    parser.add_argument("--only", choices=["nsl-kdd", "wsn-ds"])
    arguments = parser.parse_args()
    if arguments.only != "wsn-ds":
        data = NslKdd(arguments.shared)
        nsl_kdd(data, seeds=5)
        plot_pools(data, arguments.plot)
    if arguments.only != "nsl-kdd":
        wsn_ds(arguments.shared, seeds=3)


if __name__ == "__main__":
    main()
