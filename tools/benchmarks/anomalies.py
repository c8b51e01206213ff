"""The figures of docs/anomalies.md. Name the parts to run, or none for all (about seven minutes)."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motewatch.anomalies import by_counts, by_dislocation, detect
from motewatch.anomalies.grid import Grid
from motewatch.anomalies.neighbours import nearest
from motewatch.anomalies.recording import Recording
from motewatch.anomalies.simulation import NOISE, simulate_field
from motewatch.cli import main as motewatch
from motewatch.tables import read_table

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Fault = tuple[NDArray[np.intp], int]  # its epochs and its node

SETTLED = 512  # the paper's commissioning, after which faults are injected
FAULT_READINGS = 100
FAULTS: dict[str, Callable[[Floats, int], Floats]] = {
    "spike": lambda sound, sign: sound[1:2] + 0.3 * sign,
    "step": lambda sound, sign: sound[1:] + sign,
    "drift": lambda sound, sign: sound[1:] + 0.01 * sign * np.arange(1, len(sound)),
    "stuck": lambda sound, _: np.full(len(sound) - 1, sound[0]),
}


def simulation(_: Path) -> None:
    random = np.random.default_rng(100)
    field, group = simulate_field(3000, seed=100), np.arange(210) // 70
    neighbours = [
        [
            *random.choice(
                np.flatnonzero((group == group[node]) & (np.arange(210) != node)), 8, replace=False
            ),
            *random.choice(np.flatnonzero(group != group[node]), 4, replace=False),
        ]
        for node in range(210)
    ]
    print(f"Clean: {detect(field, neighbours=neighbours).alarms[SETTLED:].mean():.2%} false alarms")
    spiked = random.random(field.shape) < 0.01
    spiked[:SETTLED] = False
    for size in (6, 5):
        found = detect(
            field + spiked * random.choice([-size, size], field.shape) * NOISE, neighbours=neighbours
        )
        false_alarms = found.alarms[SETTLED:][~spiked[SETTLED:]].mean()
        print(
            f"{size}-sd spikes: {1 - found.alarms[spiked].mean():.2%} missed, {false_alarms:.2%} false alarms"
        )

    stepped = field.copy()
    stepped[1000:2500, ::21] += 5 * NOISE
    found = detect(stepped, neighbours=neighbours)
    flagged, alerting = found.alarms[1000:2500, ::21], found.open_alerts[1030:2500, ::21] > 0
    print(
        f"Ten 5-sd steps of 1,500 epochs: {flagged.mean():.1%} of readings flagged "
        f"({flagged.mean(axis=0).min():.1%} on the worst node), under alert for {alerting.mean():.1%} of "
        f"the time from the 30th epoch, {found.alarms[2500:, ::21].mean():.1%} alarms afterwards"
    )

    long_field = simulate_field(SETTLED + 200 * 60, groups=3, seed=101)
    culprits = {SETTLED + 60 * trial: int(random.integers(210)) for trial in range(200)}
    for start, node in culprits.items():
        long_field[start : start + 50, node] += random.choice([-5, 5]) * NOISE
    found = detect(long_field, neighbours=neighbours)
    for method in (by_counts, by_dislocation):
        right = sum(method(found, start) == [node] for start, node in culprits.items())
        print(f"Localisation {method.__name__}: the culprit alone in {right} of {len(culprits)} windows")
    week = detect(simulate_field(7 * 2880, groups=1, size=30, seed=102))
    print(f"A clean week of 30 nodes: {len(week.alerts)} alerts, {week.alarms.mean():.2%} alarms")


def read_intel(shared: Path) -> tuple[Recording, Floats, Flags]:
    """The readings, the positions, and which motes are sound."""
    table = read_table(sorted((shared / "data/intel-lab/motes").glob("*.xz")), quiet=True)
    recording = Recording.from_table(
        table, "moteid", "epoch", ["temperature", "humidity", "light", "voltage"]
    )
    positions = recording.positions(read_table(shared / "data/intel-lab/mote_locs.txt", quiet=True))
    return recording, positions, np.array(recording.nodes) != "18"


def intel(shared: Path) -> None:
    recording, positions, is_sound = read_intel(shared)
    for channels in ([0], [1], [0, 1], [2], [3]):
        readings = recording.readings[:, :, channels]
        found = detect(readings, positions=positions)
        alarms = found.alarms[:, is_sound].max(axis=2).sum() / np.isfinite(readings[:, is_sound, 0]).sum()
        print(f"{[recording.channels[index] for index in channels]}: {alarms:.2%} alarm, mote 18 apart")
        for alert in found.alerts if channels == [0] else ():
            epoch = recording.row_times[int(recording.rows_at([alert.start])[0])]
            around = readings[max(alert.start - 60, 0) : alert.start + 1, alert.node, 0]
            first, last = around[np.isfinite(around)][[0, -1]]
            print(
                f"  mote {recording.nodes[alert.node]}: {alert.kind} at epoch {epoch} for "
                f"{alert.stop - alert.start}, reading {last:.1f} ({last - first:+.1f} in 60 epochs)"
            )
    temperatures = recording.readings[:, :, 0]
    spiked, faults = inject(temperatures, is_sound, lambda sound, sign: sound[1:2] + sign, 150)
    alarms = detect(spiked, positions=positions).alarms
    print(f"{len(faults)} spikes of 1 degree: {np.mean([not alarms[fault] for fault in faults]):.2%} missed")


def inject(
    readings: Floats, is_sound: Flags, fault: Callable[[Floats, int], Floats], spacing: int
) -> tuple[Floats, list[Fault]]:
    """One fault at a random place in each `spacing` readings of each sound mote."""
    random = np.random.default_rng(103)
    faulty, faults = readings.copy(), []
    for node in np.flatnonzero(is_sound).tolist():
        heard = np.flatnonzero(np.isfinite(readings[:, node]))
        for block in range(SETTLED, len(heard) - spacing, spacing):
            first = block + random.integers(spacing - FAULT_READINGS - 20)
            values = fault(readings[heard[first - 1 : first + FAULT_READINGS], node], random.choice([-1, 1]))
            faults.append((heard[first : first + len(values)], node))
            faulty[faults[-1]] = values
    return faulty, faults


def baselines(neighbours: list[list[int]]) -> dict[str, Callable[[Floats], Floats]]:
    """Each gives a score for every reading."""
    from river.anomaly import GaussianScorer

    def each_node(readings: Floats, score: Callable[[list[float]], Iterator[float]]) -> Floats:
        scores = np.full(readings.shape, np.nan)
        for node, own in enumerate(readings.T):
            scores[np.isfinite(own), node] = list(score(own[np.isfinite(own)].tolist()))
        return scores

    def changes(values: list[float]) -> Iterator[float]:
        return iter(np.diff(values, prepend=values[0]))

    def neighbour_median(readings: Floats) -> Floats:
        level = readings - np.nanmedian(readings, axis=0)
        residual = level - np.column_stack([np.nanmedian(level[:, others], axis=1) for others in neighbours])
        return np.abs(residual) / np.nanmedian(np.abs(residual), axis=0)

    def ewma(values: list[float]) -> Iterator[float]:
        mean, variance = values[0], 1.0
        for value in values:
            yield abs(value - mean) / (variance**0.5 + 0.005)
            mean, variance = mean + 0.3 * (value - mean), variance + 0.03 * ((value - mean) ** 2 - variance)

    def river(values: list[float]) -> Iterator[float]:
        scorer = GaussianScorer(window_size=100, grace_period=16)
        for change in map(float, changes(values)):
            yield scorer.score_one(None, change)
            scorer.learn_one(None, change)

    return {
        "First difference": lambda readings: np.abs(each_node(readings, changes)),
        "Neighbour median": neighbour_median,
        "EWMA": lambda readings: each_node(readings, ewma),
        "river GaussianScorer": lambda readings: each_node(readings, river),
    }


def comparison(shared: Path) -> None:
    recording, positions, is_sound = read_intel(shared)
    clean, neighbours = recording.readings[:, :, 0], nearest(positions, len(positions))
    counted = np.isfinite(clean) & is_sound
    cases = {
        name: inject(clean, is_sound, fault, 150 if name == "spike" else 1800)
        for name, fault in FAULTS.items()
    }
    jumped, after_jump = clean.copy(), np.zeros_like(counted)
    for number, epoch in enumerate(range(700, len(clean) - 100, 450)):
        jumped[epoch:] += 2 * (-1) ** number
        after_jump[epoch + np.isfinite(clean[epoch:]).argmax(axis=0), np.arange(len(positions))] = True
    print({name: len(faults) for name, (_, faults) in cases.items()}, "faults;", number + 1, "jumps")

    def row(name: str, alarm: Callable[[Floats], Flags], usual: Flags) -> None:
        unnoticed, unflagged = [], []
        for kind, (faulty, faults) in cases.items():
            alarms = alarm(faulty)
            # Chance would catch most long faults, so an alarm counts only if the clean run lacks it.
            fresh = alarms if kind == "spike" else alarms & ~usual
            unnoticed.append(
                np.mean([not fresh[fault][: 5 if kind == "step" else None].any() for fault in faults])
            )
            unflagged.append(np.mean([1 - alarms[fault].mean() for fault in faults]))
        blamed = alarm(jumped)[after_jump & counted].mean()
        figures = (usual[counted].mean(), *unnoticed, np.mean(unnoticed), np.mean(unflagged), blamed)
        print(f"| {name} | " + " | ".join(f"{figure:.1%}" for figure in figures) + " |")

    print(
        "| Detector | False alarms | Spikes | Steps | Drifts | Stuck | Mean | Faulty readings | Shared jump |"
    )
    ours = detect(clean, neighbours=neighbours)
    row("Motewatch", lambda readings: detect(readings, neighbours=neighbours).alarms, ours.alarms)
    for name, score in baselines(neighbours).items():
        scores = score(clean)
        threshold = np.nanquantile(scores[counted], 1 - ours.alarms[counted].mean())
        row(name, lambda readings, s=score, t=threshold: s(readings) > t, scores > threshold)  # type: ignore[misc]
    opened = [(alert.node, alert.start) for alert in detect(jumped, neighbours=neighbours).alerts]
    soon = [
        (node, start) for node, start in opened if after_jump[max(start - 100, 0) : start + 1, node].any()
    ]
    fresh = [(node, start) for node, start in soon if not ours.open_alerts[start : start + 100, node].any()]
    print(f"New alerts within 100 epochs of a shared jump: {len(fresh)}")


def telosb(shared: Path) -> None:
    table = read_table(shared / "data/telosb/singlehop.csv", quiet=True)
    recording = Recording.from_table(table, "mote_id", "reading", ["temperature", "humidity", "label"])
    labels = recording.readings[:, :, 2]
    for channels in ([0], [1], [0, 1]):
        alarms = detect(recording.readings[:, :, channels]).alarms.max(axis=2)
        delays = [
            int(alarms[labels[:, node] == 1, node].argmax()) + 1
            for node in np.flatnonzero((labels == 1).any(axis=0))
        ]
        print(
            f"{[recording.channels[index] for index in channels]}: caught at readings {delays}, "
            f"{alarms[labels == 1].mean():.0%} of their readings, "
            f"{alarms[labels == 0].mean():.2%} false alarms"
        )


def stages(shared: Path) -> None:
    """On the 20 motes nearest to mote 1, with spikes of 0.3 degrees."""
    recording, positions, is_sound = read_intel(shared)
    members = np.argsort(np.linalg.norm(positions - positions[0], axis=1))[:20]
    clean = recording.readings[:, members, 0]
    spiked, _ = inject(clean, is_sound[members], FAULTS["spike"], 150)

    is_spike = np.abs(spiked - clean) > 0

    def row(name: str, ticks: NDArray[np.intp], sent: Floats, size: int) -> None:
        """The error is that of the curve through the sound readings that were sent."""
        alarms, is_sound = detect(sent[ticks]).alarms, (np.isfinite(sent) & ~is_spike)[ticks]
        curves = [
            np.interp(range(len(sent)), ticks[at], own[ticks[at]])
            for own, at in zip(sent.T, is_sound.T, strict=True)
        ]
        error = np.sqrt(np.nanmean((np.transpose(curves) - clean)[~is_spike] ** 2))
        share = np.isfinite(sent[ticks]).sum() * size / (4 * np.isfinite(clean).sum())
        missed = 1 - alarms[is_spike[ticks]].mean()
        print(f"| {name} | {share:.0%} | {error:.3f} | {alarms[is_sound].mean():.1%} | {missed:.1%} |")

    print("| Stage | Bytes of readings | RMS error | False alarms | Sampled spikes missed |")
    every, chosen = np.arange(len(clean)), np.flatnonzero(detect(spiked, adaptive_sampling=True).sampled)
    row("None", every, spiked, 4)
    row("Adaptive sampling", chosen, spiked, 4)
    row("Even sampling, as often", np.linspace(0, len(clean) - 1, len(chosen)).astype(np.intp), spiked, 4)
    for cells, size in ((256, 1), (4096, 2)):
        row(f"Grid of {cells}", every, Grid.fit(clean[:2880], cells).snap(spiked), size)


def boards(_: Path) -> None:
    from rigs.detector_on_board import measure

    readings = simulate_field(300, groups=1, size=20, seed=104)
    readings[200:, 3] += 10 * NOISE
    print("| Board | Code | State | Instructions a reading | Allocated |")
    for board in ("qemu-m0", "qemu-m4", "qemu-rv32"):
        run = measure(board, readings[..., None])
        print(
            f"| {board} | {run.code_bytes} | {run.state_bytes} "
            f"| {run.instructions:.0f} | {run.allocated_bytes} |"
        )


def speed(shared: Path) -> None:
    files = [str(path) for path in sorted((shared / "data/intel-lab/motes").glob("*.xz"))]
    for values in (["--value=temperature"], ["--value=temperature", "--value=humidity"]):
        wall, cpu = time.perf_counter(), time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            try:
                motewatch(
                    ["anomalies", *files, "--node=moteid", "--time=epoch", *values, "-o", f"{folder}/out.csv"]
                )
            except SystemExit as ending:
                if ending.code:
                    raise
        print(f"{values}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")


def main() -> None:
    parts = {part.__name__: part for part in (simulation, intel, comparison, telosb, stages, boards, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.filterwarnings("ignore", "All-NaN slice")  # an epoch in which no neighbour was heard
    for name in options.parts or parts:
        print(f"\n## {name}")
        parts[name](options.shared)


if __name__ == "__main__":
    main()
