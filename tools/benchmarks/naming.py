"""Which of WSN-DS's nodes a head names, with each run streamed as one network and held out from training."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from loop_rig import COLUMNS, wsn_ds
from measuring import print_head, print_row, run_sections
from mote.counting import RAISED, count
from mote.protocol import NO_LABEL
from mote.tally import Tally
from motewatch.models import Model
from motewatch.training import Options, train_model

_FOLDS = 5
_VALIDATION = 2  # the head's thresholds were chosen on so many folds, the first
_GROUPS = {"Never": 0, "1": 1, "2": 2, "3 to 5": 3, "6 or more": 6}
# A LEACH head advertises once a round. Some runs label nodes Normal that do so many times, as their flooders do.
_QUIET = "Never, and never advertises twice"
_ADVERTS = [column.name for column in COLUMNS].index("ADV_S")


def _named(model: Model, scores: NDArray[np.int8], nodes: NDArray[np.int64]) -> set[int]:
    """By the head's own counting."""
    module = SimpleNamespace(CLASSES=model.classes, NORMAL=model.normal_class, PLACES=b"", run=None)
    numbers = Tally(module, 256).numbers
    return {
        node
        for node, row in zip(nodes.tolist(), scores, strict=True)
        if count(numbers, row.tobytes(), node.to_bytes(3, "little") + bytes([NO_LABEL]), 0) & RAISED
    }


def naming(shared: Path) -> None:
    table, stream = wsn_ds(shared)
    runs = table.runs()
    fold_of = np.argsort(np.random.default_rng(0).permutation(runs.max() + 1)) % _FOLDS
    nodes: Counter[tuple[str, str, bool]] = Counter()
    framed: Counter[int] = Counter()
    for fold in range(_FOLDS):
        training = stream[fold_of[runs] != fold]
        model = train_model(training.records, training.truth, COLUMNS, Options())
        for run in np.flatnonzero(fold_of == fold).tolist():
            rows = stream[runs == run]
            named = _named(model, model.scores(rows.records), rows.nodes)
            attacks = Counter(rows.nodes[rows.truth != "Normal"].tolist())
            framed[run] = len(named - set(attacks))
            flooding = set(rows.nodes[rows.records[:, _ADVERTS] > 1].tolist())
            for node in set(rows.nodes.tolist()):
                group = [name for name, least in _GROUPS.items() if attacks[node] >= least][-1]
                for part in ("Validation" if fold < _VALIDATION else "Test", "All"):
                    nodes[group, part, node in named] += 1
                    nodes[_QUIET, part, node in named] += group == "Never" and node not in flooding

    def share(group: str, part: str) -> str:
        named, total = nodes[group, part, True], nodes[group, part, True] + nodes[group, part, False]
        return f"{named:,} of {total:,} ({named / max(total, 1):.2%})"

    parts = ("Validation", "Test", "All")
    print_head("Nodes named", "Rounds in which it attacks", *(f"{part} runs" for part in parts))
    for group in (_QUIET, *_GROUPS):
        print_row(group, *(share(group, part) for part in parts))
    print("\nHonest nodes named, by run:", dict((+framed).most_common()))


if __name__ == "__main__":
    run_sections(__doc__, naming)
