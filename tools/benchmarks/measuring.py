"""What the benchmarks of training share: options, timing and Markdown tables."""

import argparse
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
Section = Callable[[Path], None]

WSN_DS = "data/wsn-ds/WSN-DS.csv.xz"
SEEDS = range(3)


class Seconds(NamedTuple):
    cpu: float
    wall: float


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
