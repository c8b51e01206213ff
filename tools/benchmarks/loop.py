"""The figures of docs/retraining.md. Heads run their own code on the host, but for `to_board`."""

import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from loop_rig import COLUMNS, Rig, part_of, rig, score, share_of, split, trained, wsn_ds
from measuring import SEEDS, WSN_DS, print_head, print_row, run_sections, timed
from motewatch import simulator
from motewatch.emulator import Emulator
from motewatch.labelling.ground_truth import Stream
from motewatch.site import Site, catalog, drills, fleet, labels, upkeep
from motewatch.site.fits import describe_fit
from motewatch.site.records import Span
from motewatch.tables import read_table, write_table
from motewatch.training import Options, train_model

PLOT = Path(__file__).parents[2] / "docs/images/labels-needed.png"
STOPS = (0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.7, 1)  # shares of the stream after which the loop retrains
RANDOM_LABELS = (0, 500, 1000, 2000, 4000, 8000, 16_000, 32_000)
SMALL = simulator.Settings(nodes=30, traffic=0.1, round_seconds=120)

Curve = list[tuple[int, float]]


def labels_needed(shared: Path) -> None:
    table, everything = wsn_ds(shared)
    full: list[float] = []
    curves: dict[str, list[Curve]] = {"The heads' choice": [], "Random records": []}
    for seed in SEEDS:
        rows, test = split(shared, seed)
        whole = everything[rows]
        full.append(
            score(train_model(whole.records, whole.truth, COLUMNS, Options(seed=seed)), test).macro_f1
        )
        is_first = share_of(everything, rows, 0.01, seed)
        data, stream = part_of(table, rows[is_first]), whole[~is_first]
        first = trained(data, seed)
        with rig(first, data) as loop:
            curves["The heads' choice"].append(_chosen_curve(loop, stream, test))
        with rig(first, data) as loop:
            shuffled = stream[np.random.default_rng(seed).permutation(len(stream))]
            curves["Random records"].append(_random_curve(loop, shuffled, test))
    target = float(np.mean(full)) - 0.01
    title = f"Macro-F1 on all training rows is {np.mean(full):.4f}. The stream has {len(stream):,} records."
    print_head(title, "Labels from", "Labels to come within 0.01", "Labels: macro-F1, mean of the seeds")
    means = {name: np.mean(runs, axis=0) for name, runs in curves.items()}
    for name, mean in means.items():
        each = [_crossing(np.array(run), top - 0.01) for run, top in zip(curves[name], full, strict=True)]
        points = ", ".join(f"{count:,.0f}: {f1:.4f}" for count, f1 in mean)
        print_row(name, f"{_crossing(mean, target)} (seeds: {'; '.join(each)})", points)
    _plot(means, target)


def _chosen_curve(loop: Rig, stream: Stream, test: Stream) -> Curve:
    """The score of the model that the head runs, so a candidate counts only once it is promoted."""
    curve = [(0, score(loop.head.model, test).macro_f1)]
    for start, end in pairwise(int(stop * len(stream)) for stop in STOPS):
        count = curve[-1][0] + loop.stream(stream[start:end])
        loop.retrain()
        curve.append((count, score(loop.head.model, test).macro_f1))
    return curve


def _random_curve(loop: Rig, stream: Stream, test: Stream) -> Curve:
    """A head with no model sends up all that it is fed. Every candidate counts, promoted or not."""
    curve = [(0, score(loop.head.model, test).macro_f1)]
    for start, end in pairwise(RANDOM_LABELS):
        loop.head.run(0)
        loop.stream(stream[start:end])
        loop.head.run(1)
        curve.append((end, score(catalog.get_model(loop.site, loop.retrain()["version"]), test).macro_f1))
    return curve


def _crossing(curve: np.ndarray, target: float) -> str:
    """The first measured point from which the curve stays at or above the target."""
    below = np.flatnonzero(curve[:, 1] < target)
    place = below[-1] + 1 if len(below) else 0
    if place == len(curve):
        return f"over {curve[-1, 0]:,.0f}"
    return f"{curve[place - 1, 0]:,.0f} to {curve[place, 0]:,.0f}" if place else "0"


def _plot(curves: dict[str, np.ndarray], target: float) -> None:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*curve.T, marker="o", label=name)
    axes.axhline(target + 0.01, color="grey", label="Trained on everything")
    axes.axhline(target, color="grey", linestyle=":", label="Within 0.01")
    axes.set_xscale("symlog", linthresh=200, linscale=0.3)
    axes.set(xlabel="Labels", ylabel="Macro-F1 on the test rows", xlim=(-20, None))
    axes.legend(loc="lower right")
    figure.savefig(PLOT, dpi=110)


def withheld(shared: Path) -> None:
    table, everything = wsn_ds(shared)
    title = "The first model has a tenth of the training rows, less one class. The rest stream by."
    print_head(title, "Withheld", "Labels", "Promoted", "Its recall", "Macro-F1", "False alarms")
    rows, test = split(shared, 0)
    is_first = share_of(everything, rows, 0.1, 0)
    stream = everything[rows[~is_first]]
    for name in simulator.ATTACKS:
        data = part_of(table, rows[is_first & (everything.truth[rows] != name)])
        with rig(trained(data), data) as loop:
            count, promoted = 0, 0
            for part in np.array_split(np.arange(len(stream)), 3):
                count += loop.stream(stream[part])
                promoted += loop.retrain()["promoted"]
            found = score(loop.head.model, test)
        recall, alarms = found.recall[found.classes.index(name)], found.false_alarm_rate
        print_row(
            name, f"{count:,}", f"{promoted} of 3", f"{recall:.3f}", f"{found.macro_f1:.3f}", f"{alarms:.2%}"
        )


def _simulated(settings: simulator.Settings) -> Stream:
    return Stream.of(read_table(simulator.simulate(settings)), COLUMNS)


def from_nothing(shared: Path) -> None:
    title = (
        "30 nodes, a tenth of the traffic: 200 quiet rounds, then for each attack six drills of 20 rounds."
    )
    print_head(title, "Seed", "Drilled records", "Macro-F1", "False alarms", "F1 by class")
    for seed in SEEDS:
        positions = simulator.layout(replace(SMALL, seed=seed)).select("x", "y").rows()
        network = replace(SMALL, positions=positions, seed=seed)
        with rig() as loop:
            quiet = _simulated(replace(network, rounds=200, schedule=[]))
            loop.head.feed(quiet.records, quiet.nodes)
            for node, attack in enumerate(simulator.ATTACKS * 6, start=2):
                _drill(loop, replace(network, rounds=20, seed=100 * seed + node), node, attack)
            drilled = labels.summary(loop.site)["labelled"]
            labels.label_span(loop.site, "Normal", Span())
            loop.retrain()
            # Other attackers, a fifth of the nodes, who come and go.
            found = score(loop.head.model, _simulated(replace(network, rounds=1000, seed=seed + 50)))
        each = ", ".join(f"{name} {f1:.2f}" for name, f1 in zip(found.classes, found.f1, strict=True))
        print_row(seed, drilled, f"{found.macro_f1:.3f}", f"{found.false_alarm_rate:.2%}", each)


def _drill(loop: Rig, network: simulator.Settings, node: int, attack: str) -> None:
    fleet.add(loop.site, node, "member")
    upkeep.move(loop.site, node, loop.head.node)
    drills.order(loop.site, node, attack, 3600)
    stream = _simulated(replace(network, schedule=[simulator.Attack(node, attack)]))
    loop.head.feed(stream.records, stream.nodes, drilled=node)
    drills.stop(loop.site, node)


def across(shared: Path) -> None:
    """Each model on each network, and what the sink makes of its fit."""
    table, everything = wsn_ds(shared)
    rows, test = split(shared, 0)
    usual, tenth = simulator.Settings(), simulator.Settings(traffic=0.1)
    models = {
        "WSN-DS": trained(part_of(table, rows)),
        "Simulator": trained(read_table(simulator.simulate(usual))),
    }
    networks = {
        "WSN-DS": everything,
        "Simulator": _simulated(replace(usual, seed=1)),
        "A tenth of the traffic": _simulated(replace(tenth, seed=1)),
        "A tenth, no attacker": _simulated(replace(tenth, seed=1, schedule=[])),
        "Ten times the traffic": _simulated(replace(usual, seed=1, traffic=10)),
        "30 nodes, a tenth, 120 s": _simulated(replace(SMALL, seed=1, rounds=1000)),
    }
    titles = ("Model of", "Network", "Macro-F1", "Honest LEACH heads flagged", "State after each 500 records")
    print_head("Models away from home", *titles)
    for home, model in models.items():
        for name, stream in networks.items():
            scored = test if name == "WSN-DS" else stream
            honest = scored[(scored.truth == "Normal") & (scored.records[:, 0] == 1)]
            with rig(model) as loop:
                states = Counter(
                    _state_after(loop, stream[at : at + 500]) for at in range(0, len(stream), 500)
                )
            f1 = f"{score(model, scored).macro_f1:.3f}" if len(set(scored.truth)) > 1 else ""
            flagged = f"{score(model, honest).false_alarm_rate:.1%}"
            print_row(home, name, f1, flagged, ", ".join(f"{n} {state}" for state, n in states.most_common()))


def _state_after(loop: Rig, stream: Stream) -> str:
    loop.head.feed(stream.records, stream.nodes)
    return (describe_fit(loop.site, loop.head.node, 1) or {})["state"]


def poison(shared: Path) -> None:
    table, everything = wsn_ds(shared)
    rows, test = split(shared, 0)
    titles = ("Original rows", "Second batch", "Wrong", "Test macro-F1", "Promoted", "In doubt", "Blames it")
    print_head("One true batch, then a second", *titles)
    for share in (0.01, 0.25):
        is_first = share_of(everything, rows, share, 0)
        data, stream = part_of(table, rows[is_first]), everything[rows[~is_first]][:100_000]
        first, second = trained(data), stream[50_000:]
        with rig(first, data) as loop:
            loop.stream(stream[:50_000])
            loop.head.feed(second.records, second.nodes)
            true: list[str] = []
            for name, truth in _poisons(second).items():
                batch = replace(second, truth=truth).label(loop.site)["batch"]
                query = "SELECT label FROM labels WHERE batch = ? ORDER BY record"
                given = [row[0] for row in loop.site.db.execute(query, (batch,))]
                true = true or given
                version = loop.retrain()
                after = score(catalog.get_model(loop.site, version["version"]), test).macro_f1
                print_row(
                    f"{len(data):,}",
                    name,
                    f"{np.not_equal(given, true).sum()} of {len(true)}",
                    f"{score(first, test).macro_f1:.3f} to {after:.3f}",
                    version["promoted"],
                    any("contradicts" in remark for remark in version["remarks"]),
                    version["suspects"][0]["batch"] == batch if version["suspects"] else "",
                )
                labels.undo(loop.site, batch)
                loop.head.run(1)


def _poisons(stream: Stream) -> dict[str, np.ndarray]:
    truth, is_head = stream.truth, stream.records[:, 0] == 1
    return {
        "True": truth,
        "All Normal": np.full_like(truth, "Normal"),
        "Honest heads as Grayhole": np.where(is_head & (truth == "Normal"), "Grayhole", truth),
        "Grayhole as Blackhole": np.where(truth == "Grayhole", "Blackhole", truth),
        "At random": np.random.default_rng(0).choice(np.unique(truth), len(truth)),
    }


def to_board(shared: Path) -> None:
    """Through the command line, with all of WSN-DS as the original data."""
    table, everything = wsn_ds(shared)
    with tempfile.TemporaryDirectory() as folder, Emulator("qemu-m0") as board:

        def run(*arguments: object) -> str:
            command = [sys.executable, "-m", "motewatch", *map(str, arguments)]
            return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

        data = (shared / WSN_DS).resolve()
        write_table(table.frame[::20], Path(folder, "stream.csv"))
        run("train", data, "-o", "first.tflite")
        run("flash", "first.tflite", "--port", board.port)
        run("replay", "stream.csv", "--port", board.port)
        everything[::20].label(Site(Path(folder, "motewatch-site")))
        print_head(
            "From `retrain` to an emulated M0 that runs the new model", "Command", "Seconds", "It said"
        )
        for command in (("retrain", "--data", data), ("update", "--port", board.port)):
            said, seconds = timed(run, *command)
            print_row(command[0], f"{seconds.wall:.1f}", said.splitlines()[-1])


if __name__ == "__main__":
    run_sections(__doc__, labels_needed, withheld, from_nothing, across, poison, to_board)
