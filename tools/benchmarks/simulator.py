"""The simulator's speed, and its likeness to WSN-DS. Prints the tables of docs/simulator.md."""

import argparse
import time
from pathlib import Path

from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from motewatch.simulator import Settings, simulate
from motewatch.simulator.settings import CLASSES
from motewatch.tables import read_table
from motewatch.tables.known import WSN_DS_FEATURES, WSN_DS_LABEL


def speed() -> None:
    print("| Nodes | Rounds | Rows | Wall, s | CPU, s |\n|---|---|---|---|---|")
    for nodes, rounds in ((100, 300), (100, 3000), (10_000, 300)):
        wall, cpu = time.perf_counter(), time.process_time()
        rows = len(simulate(Settings(nodes, rounds)))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"| {nodes:,} | {rounds:,} | {rows:,} | {wall:.2f} | {cpu:.2f} |")


def likeness(shared: Path) -> None:
    training = simulate()
    forest = RandomForestClassifier(random_state=0)
    forest.fit(training.select(WSN_DS_FEATURES).to_numpy(), training[WSN_DS_LABEL])
    tests = {
        "Another seed": simulate(Settings(seed=1)),
        "WSN-DS": read_table(sorted((shared / "data/wsn-ds").iterdir())).frame,
    }
    print("\n| F1 on |", " | ".join(CLASSES), "|\n" + "|---" * (len(CLASSES) + 1) + "|")
    for name, frame in tests.items():
        guesses = forest.predict(frame.select(WSN_DS_FEATURES).to_numpy())
        scores = f1_score(frame[WSN_DS_LABEL], guesses, labels=CLASSES, average=None)
        print(f"| {name} |", " | ".join(f"{score:.2f}" for score in scores), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    arguments = parser.parse_args()
    speed()
    likeness(arguments.shared)
