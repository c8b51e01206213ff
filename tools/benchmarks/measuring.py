"""What the benchmarks share: options, timing and Markdown tables."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
Section = Callable[[Path], None]

WSN_DS = "data/wsn-ds/WSN-DS.csv.xz"
SEEDS = range(3)
MOTEWATCH = (sys.executable, "-m", "motewatch")

# A child starts with its parent's peak memory, so a small process stands between.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss)
sys.exit(bool(status))
"""


class Seconds(NamedTuple):
    cpu: float
    wall: float


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: int


def cost_of(command: Iterable[object], folder: Path | None = None) -> Cost:
    measured = [sys.executable, "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(measured, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{measured[3:]} failed: {done.stderr}")
    cpu, wall, peak = done.stdout.split()
    return Cost(float(cpu), float(wall), int(peak) >> (20 if sys.platform == "darwin" else 10))


def timed(work: Callable[..., Result], *arguments: object, **options: object) -> tuple[Result, Seconds]:
    cpu, wall = time.process_time(), time.perf_counter()
    result = work(*arguments, **options)
    return result, Seconds(time.process_time() - cpu, time.perf_counter() - wall)


def mean_time(times: Iterable[Seconds]) -> str:
    cpu, wall = (sum(column) / len(column) for column in zip(*times, strict=True))
    return f"{cpu:.1f} ({wall:.1f})"


def print_head(title: str, *names: str) -> None:
    print(f"\n{title}\n")
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_sections(description: str | None, *sections: Section) -> None:
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[3] / "shared")
    parser.add_argument("--only", choices=by_name, action="append", help="run this table alone; repeatable")
    arguments = parser.parse_args()
    for name in arguments.only or by_name:
        by_name[name](arguments.shared)
