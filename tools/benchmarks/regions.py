"""The figures of docs/regions.md: forecasts on simulated outbreaks, PNSIUD on WSN-DS, and large graphs."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import networkx
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import LinearSVC

from motewatch import simulator
from motewatch.regions import (
    Borrowing,
    Columns,
    Similarity,
    Topology,
    build_profile,
    cut,
    leach,
    read_records,
)
from motewatch.regions.estimators import PNSIUD
from motewatch.regions.forecasting import METHODS, MULTITASK, Forecaster, Lenders
from motewatch.regions.history import History, build_history, squash
from motewatch.regions.reading import node_facts
from motewatch.regions.records import MOST_WINDOWS, quiet_facts
from motewatch.regions.similarity import Match
from motewatch.regions.topology import positions_in
from motewatch.tables import read_table
from motewatch.tables.known import WSN_DS_FEATURES

SEEDS = range(10)  # settings were chosen on seeds 100 to 105
AREAS, ROUNDS, TEST_ROUNDS, LABELS = 36, 300, 100, 20
UNTIL = MOST_WINDOWS - TEST_ROUNDS - 1  # the last window that anything may be learnt from
TESTED = np.arange(UNTIL, MOST_WINDOWS - 1)
CURVE = (0, 1, 2, 3, 5, 8, 11, 16, 23, 35)
FORECAST, RANDOM, QUIET = "**the forecast**", "multitask, with 5 regions at random", "never an attack"
BLIND = "multitask, told nothing of neighbours"
QUIET_FLAGS = "1,000 labels, attack-free region: flagged by PNSIUD"


def mean_and_spread(values: Sequence[float] | np.ndarray) -> str:
    return f"{100 * np.mean(values):.1f} ± {100 * np.std(values, ddof=1):.1f}"


def print_table(header: str, columns: Mapping[str, Mapping[str, list[float]]]) -> None:
    print(f"\n| {header} |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(mean_and_spread(column[row]) for column in columns.values()), "|")


def simulated_field(seed: int, spread: float, shuffled: bool) -> tuple[History, Similarity]:
    settings = simulator.Settings(40 * AREAS, ROUNDS, seed, AREAS, varied=True, spread=spread)
    topology = Topology.from_positions(node_facts(read_table(simulator.layout(settings))))
    frame = simulator.simulate(settings)
    if shuffled:  # then nothing at all tells of the next round
        times = pl.Series(np.random.default_rng(seed).permutation(ROUNDS))
        frame = frame.with_columns(Time=times.gather(frame["round"] - 1))
    records = read_records(read_table(frame), Columns(), topology)
    # Profiles come from the few windows that the target has, too.
    seen = replace(records, frame=records.frame.filter(pl.col("window").is_between(UNTIL - LABELS, UNTIL)))
    regions = replace(records.regions, topology=records.regions.topology.with_facts(quiet_facts(seen)))
    everyone = Borrowing(most=AREAS, threshold=0)
    return build_history(records), Similarity(regions.names, build_profile(regions), everyone)


def error(forecaster: Forecaster, method: str, lenders: Lenders) -> float:
    guesses = forecaster.chances(method, lenders, UNTIL, TESTED).argmax(axis=1)
    return float((guesses != forecaster.outcomes[lenders.target, TESTED + 1]).mean())


def usual_lenders(target: int, ranked: list[Match]) -> Lenders:
    similar = [match for match in ranked[: Borrowing.most] if match.similarity >= Borrowing.threshold]
    return Lenders(target, similar, tuple(range(AREAS)))


def target_errors(
    forecaster: Forecaster,
    target: int,
    ranked: list[Match],
    random: np.random.Generator,
    curve: Sequence[int],
) -> Iterator[tuple[str, float]]:
    lenders = usual_lenders(target, ranked)
    errors = {method: error(forecaster, method, lenders) for method in METHODS}
    yield FORECAST, errors[forecaster.validate(lenders, UNTIL).chosen]
    yield from errors.items()
    shuffled = [replace(ranked[index], similarity=1.0) for index in random.permutation(len(ranked))]
    yield RANDOM, error(forecaster, MULTITASK, replace(lenders, similar=shuffled[: Borrowing.most]))
    yield QUIET, forecaster.outcomes[target, TESTED + 1].mean()
    for count in curve:
        for name, order in ("similar", ranked), ("random", shuffled):
            borrowed = replace(lenders, similar=order[:count])
            yield f"{name} {count}", error(forecaster, MULTITASK, borrowed) if count else errors["alone"]


def forecast_errors(
    spread: float, all_new: bool = False, shuffled: bool = False, curve: Sequence[int] = ()
) -> dict[str, list[float]]:
    """For each seed, the mean error with each region in turn as a target that has only 20 labels."""
    by_seed = defaultdict(list)
    for seed in SEEDS:
        history, similarity = simulated_field(seed, spread, shuffled)
        random, by_target = np.random.default_rng(seed), defaultdict(list)
        for target in range(AREAS):
            attacked = history.attacked.copy()
            attacked[slice(None) if all_new else target, : UNTIL - LABELS] = np.nan
            forecaster = Forecaster(replace(history, attacked=attacked))
            blind = Forecaster(replace(history, attacked=attacked, nearness=0 * history.nearness))
            by_target[BLIND].append(
                error(blind, MULTITASK, usual_lenders(target, similarity.matches(target)))
            )
            for name, value in target_errors(forecaster, target, similarity.matches(target), random, curve):
                by_target[name].append(value)
        for name, values in by_target.items():
            by_seed[name].append(float(np.mean(values)))
    return by_seed


def forecasts(plot: Path | None) -> None:
    errors = forecast_errors(spread=1, curve=CURVE if plot else ())
    rows = (FORECAST, *METHODS, RANDOM, BLIND, QUIET)
    columns = {
        "Attacks spread": {row: errors[row] for row in rows},
        "Every region has only 20 labels": forecast_errors(spread=1, all_new=True),
        "Control: no spread": forecast_errors(spread=0),
        "Control: no spread, rounds shuffled": forecast_errors(spread=0, shuffled=True),
    }
    print_table("Errors, %", columns)
    for name, column in columns.items():
        print(f"\n{name}:")
        for ours, other in (
            *((FORECAST, row) for row in (*METHODS[2:], QUIET)),
            (MULTITASK, RANDOM),
            (MULTITASK, BLIND),
        ):
            gains = 1 - np.divide(column[ours], column[other])
            print(f"- {ours} against {other}: {mean_and_spread(gains)}% fewer, on {(gains > 0).sum()} seeds")
    if plot:
        plot_curve(errors, plot)


def plot_curve(errors: dict[str, list[float]], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Regions borrowed from", ylabel="Errors, % (mean and SD of ten seeds)")
    for name, label in ("similar", "most similar first"), ("random", "at random"):
        values = 100 * np.array([errors[f"{name} {count}"] for count in CURVE])
        axes.errorbar(
            CURVE, values.mean(axis=1), values.std(axis=1, ddof=1), marker="o", capsize=2, label=label
        )
    axes.axhline(100 * np.mean(errors[METHODS[-1]]), color="0.4", linestyle=":", label=METHODS[-1])
    axes.set_title("Simulated outbreaks, 20 labels in the target region")
    axes.legend()
    figure.savefig(path, dpi=100)


def draw_labels(
    is_attack: np.ndarray, rows: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """`count` of `rows` at random, drawn again until there are at least two of each class."""
    while not 2 <= is_attack[drawn := random.choice(rows, count, replace=False)].sum() <= count - 2:
        pass
    return drawn


def transduction(shared: Path) -> None:
    table = read_table(sorted((shared / "data/wsn-ds").iterdir()))
    features = squash(np.column_stack([table.numbers(name) for name in WSN_DS_FEATURES]))
    is_attack, topology = table.labels() != "Normal", leach.join_topology(table)
    regions = cut(topology)
    region = regions.of_node[positions_in(leach.node_names(table), topology.facts["node"])]
    scores: dict[str, list[float]] = defaultdict(list)
    for seed in SEEDS:
        random, found = np.random.default_rng(seed), defaultdict(list)
        for target in range(len(regions)):
            own, lent = np.flatnonzero(region == target), np.flatnonzero(region != target)
            for name, value in transduction_scores(features, is_attack, own, lent, random):
                found[name].append(value)
        for name, values in found.items():
            scores[name].append(float(np.mean(values)))
        scores["The worst attack-free region: flagged by PNSIUD"].append(max(found[QUIET_FLAGS]))
    print_table(f"WSN-DS, {len(regions)} regions", {"%": scores})


def transduction_scores(
    features: np.ndarray,
    is_attack: np.ndarray,
    own: np.ndarray,
    lent: np.ndarray,
    random: np.random.Generator,
) -> Iterator[tuple[str, float]]:
    def guess(labelled: np.ndarray, target: np.ndarray, share: float | None) -> tuple[np.ndarray, np.ndarray]:
        labels = np.concatenate([is_attack[labelled], np.full(len(target), -1)])
        model = PNSIUD(share).fit(features[np.concatenate([labelled, target])], labels)
        return model.transduction_[len(labelled) :], model.svm_transduction_[len(labelled) :]

    mixed, quiet = (random.choice(rows, 2000, replace=False) for rows in (own, own[~is_attack[own]]))
    few, many = (draw_labels(is_attack, lent, count, random) for count in (20, 1000))
    truth = is_attack[mixed]
    for name, labelled, share in ("20 labels, share given", few, truth.mean()), ("1,000 labels", many, None):
        ours, plain = guess(labelled, mixed, share)
        standard = (features[np.concatenate([labelled, mixed])] - features[labelled].mean(axis=0)) / (
            features[labelled].std(axis=0) + (np.ptp(features[labelled], axis=0) == 0)
        )
        peer = LinearSVC(class_weight="balanced").fit(standard[: len(labelled)], is_attack[labelled])
        answers = {
            "PNSIUD": ours,
            "its plain SVM": plain,
            "LinearSVC": peer.predict(standard[len(labelled) :]),
        }
        for method, answer in answers.items():
            yield f"{name}: accuracy of {method}", np.mean(truth == answer)
            yield f"{name}: balanced accuracy of {method}", balanced_accuracy_score(truth, answer)
    ours, plain = guess(many, quiet, None)
    yield QUIET_FLAGS, ours.mean()
    yield "1,000 labels, attack-free region: flagged by the plain SVM", plain.mean()
    yield (
        "The same, assuming the labelled share as the paper does",
        guess(many, quiet, is_attack[many].mean())[0].mean(),
    )


def paper_sized_graph(path: Path, seed: int) -> None:
    """66,072 nodes by preferential attachment, with random links added up to 96,073."""
    graph, random = networkx.dual_barabasi_albert_graph(66_072, 1, 2, 0.56, seed), np.random.default_rng(seed)
    for _ in range(96_073 - graph.number_of_edges()):
        while graph.has_edge(*(ends := random.choice(len(graph), 2, replace=False).tolist())):
            pass
        graph.add_edge(*ends)
    networkx.write_edgelist(graph, path, data=False)


def time_regions(topology: Path, sink: str, folder: Path) -> tuple[float, float, str]:
    """The wall time and CPU time of the whole command, and its summary."""
    outputs = ["-o", folder / "regions.csv", "--profiles", folder / "profiles.csv"]
    command = [
        sys.executable,
        "-m",
        "motewatch",
        "regions",
        topology,
        "--size",
        "1000",
        "--sink",
        sink,
        *outputs,
    ]
    wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    summary = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stderr
    return time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, summary


def large_graphs(shared: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, times = Path(name), []
        for seed in SEEDS:
            paper_sized_graph(folder / "graph.txt", seed)
            *seconds, summary = time_regions(folder / "graph.txt", "0", folder)
            times.append(seconds)
            print(f"Seed {seed}: {summary}", end="")
        (wall, cpu), (wall_spread, cpu_spread) = np.mean(times, axis=0), np.std(times, axis=0, ddof=1)
        print(f"Wall {wall:.1f} ± {wall_spread:.1f} s, CPU {cpu:.1f} ± {cpu_spread:.1f} s")
        wall, cpu, summary = time_regions(shared / "data/topology/as-caida20071105.txt.xz", "701", folder)
        print(f"\nas-caida: wall {wall:.1f} s, CPU {cpu:.1f} s\n{summary}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--plot", type=Path, help="draw error against the number of regions in this PNG")
    parser.add_argument("--only", choices=["forecasts", "transduction", "graphs"])
    arguments = parser.parse_args()
    if arguments.only in (None, "forecasts"):
        forecasts(arguments.plot)
    if arguments.only in (None, "transduction"):
        transduction(arguments.shared)
    if arguments.only in (None, "graphs"):
        large_graphs(arguments.shared)
