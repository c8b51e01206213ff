"""Fuzz a parser that we wrote, and report crashes, hangs and runaway memory. See docs/benchmarks.md.

A run is fixed by its seed. It needs Linux or macOS, for their timers and limits.
"""

import argparse
import importlib
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path

TARGETS = ("frames", "models", "updates")
HANG_SECONDS = 10  # of CPU, for one case
RUNAWAY_MB = 500  # over what setting up took

Case = Callable[[random.Random], str]  # makes and tries one input, and says how it fared


class Finding(BaseException):
    """Not an Exception, so that the code under test cannot swallow it."""


def fuzz(case: Case, seconds: float, cases: int, seed: int) -> tuple[Counter[str], dict[str, str]]:
    """How the cases fared, and the first report of each distinct fault."""
    outcomes: Counter[str] = Counter()
    faults: dict[str, str] = {}
    signal.signal(signal.SIGPROF, _hung)
    allowed_mb = peak_mb() + RUNAWAY_MB
    _limit_memory()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and (number := outcomes.total()) < cases:
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            outcome = case(random.Random(f"{seed} {number}"))
            if peak_mb() > allowed_mb:
                allowed_mb = peak_mb()
                raise Finding(f"memory ran to {allowed_mb} MB")
        except (Exception, Finding) as error:
            outcome, frame = "FAULT", traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
            if place not in faults:
                faults[place] = f"Case {number} of seed {seed}:\n{traceback.format_exc()}"
                print(faults[place], file=sys.stderr, flush=True)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        outcomes[outcome] += 1
    return outcomes, faults


def peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def _limit_memory() -> None:
    """Turn a huge allocation into a MemoryError, before it harms the machine. macOS has no such limit."""
    if sys.platform == "linux":
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (2 << 30), resource.RLIM_INFINITY))


def _hung(number: int, frame: object) -> None:
    raise Finding(f"no answer in {HANG_SECONDS} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--cases", type=int, default=sys.maxsize, help="stop sooner, after this many")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        case = importlib.import_module(f"fuzzing.{arguments.target}").prepare(Path(folder))
        cpu, wall = time.process_time(), time.monotonic()
        outcomes, faults = fuzz(case, arguments.seconds, arguments.cases, arguments.seed)
    print(
        f"{arguments.target}: {outcomes.total():,} cases in {time.monotonic() - wall:.0f} s "
        f"({time.process_time() - cpu:.0f} s of CPU), {peak_mb()} MB at most, {len(faults)} faults"
    )
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:>10,}  {outcome}")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
