"""Bringing in a user's network: finding its columns, classes and units from a table, and checking the result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import motequant
from motequant import tflite
from motewatch.errors import UserError
from motewatch.exchange.adopt import Units, adopt
from motewatch.exchange.keras_network import KerasNetwork, min_max
from motewatch.models import read_model_file
from motewatch.models.envelope import fit_envelope
from motewatch.models.network import NetworkModel
from motewatch.records import Column
from motewatch.tables import Table, known

SAMPLE_ROWS = 20_000
TRUSTED_AGREEMENT = 0.98
SCALINGS: dict[str, Callable[[np.ndarray], Units]] = {
    "none": lambda values: Units.raw(values.shape[1]),
    "minmax": min_max,
    "log": lambda values: min_max(np.log1p(np.maximum(values, 0)))._replace(log=True),
    "standard": lambda values: Units(
        values.mean(axis=0), np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
    ),
}


@dataclass(frozen=True)
class Choices:
    """What the user has said about the network. The table settles the rest."""

    columns: Sequence[str] | None = None
    classes: Sequence[str] | None = None
    label: str | None = None
    scaling: str | None = None
    normal: str | None = None

    def __post_init__(self) -> None:
        if self.scaling is not None and self.scaling not in SCALINGS:
            raise UserError(f"There is no scaling {self.scaling!r}. Choose from {', '.join(SCALINGS)}.")


class Int8Network:
    """A .tflite file, with the same face as `KerasNetwork`."""

    def __init__(self, data: bytes) -> None:
        self.data, graph = data, tflite.read(data)
        self.program, self.source = motequant.lower(graph), graph.inputs[0]
        self.input_size, self.output_size = self.program.input_size, self.program.output_size

    def verdicts(self, inputs: NDArray[np.float32]) -> NDArray[np.intp]:
        rounded = np.clip(np.rint(inputs / self.source.scale) + self.source.zero_point, -128, 127)
        return motequant.run_numpy(self.program, rounded).argmax(axis=1)

    def quantise(self, inputs: NDArray[np.float32]) -> tuple[bytes, Units]:
        return self.data, Units.raw(self.input_size)


def convert(path: Path, table: Table | None, choices: Choices, say: Callable[[str], None]) -> NetworkModel:
    data = read_model_file(path)
    is_int8 = data[4:8] == b"TFL3" or path.suffix.lower() == ".tflite"
    if table is None:
        if not (is_int8 and choices.columns and choices.classes) or choices.scaling not in (None, "none"):
            raise UserError(
                "Give --data, a table like the one that the network was trained on. Only an int8 .tflite "
                "that takes unscaled values can do without, given --columns and --classes."
            )
        return adopt(data, choices.columns, choices.classes, normal=choices.normal)
    network = Int8Network(data) if is_int8 else KerasNetwork(path)
    label = _label_column(table, choices)
    columns = _columns(table, choices, label, network.input_size)
    classes, targets = _classes(table, choices, label, network.output_size)
    records = table.records([Column(name) for name in columns])
    typical = np.nan_to_num(np.ma.median(np.ma.masked_invalid(records), axis=0).filled(0)).astype(np.float64)
    values = np.where(np.isnan(records), typical, records)
    sample = np.random.default_rng(0).permutation(len(values))[:SAMPLE_ROWS]
    scalings = {name: SCALINGS[name](values) for name in ([choices.scaling] if choices.scaling else SCALINGS)}
    verdicts = {name: network.verdicts(units.apply(values[sample])) for name, units in scalings.items()}
    scaling = _best_scaling(verdicts, None if targets is None else targets[sample], say)
    training = {"model": "converted", "scaling": scaling, **({"label": label} if label else {})}
    describe = partial(adopt, columns=columns, classes=classes, typical=typical, normal=choices.normal)
    attempts = []
    for inputs in _calibrations(scalings[scaling].apply(values)):
        converted, moved = network.quantise(inputs)
        units = scalings[scaling].then(moved)
        model = describe(converted, units=units, training=training)
        attempts.append(
            (float(np.mean(model.scores(records[sample]).argmax(axis=1) == verdicts[scaling])), model)
        )
        if attempts[-1][0] >= TRUSTED_AGREEMENT:
            break
    agreement, model = max(attempts, key=lambda attempt: attempt[0])
    # So that `drift` can tell when a site's records are unlike the table's.
    groups = (
        np.zeros(len(records), np.intp) if targets is None else np.unique(targets, return_inverse=True)[1]
    )
    model.training.update(agreement=agreement, envelope=fit_envelope(records, groups, model.columns))
    say(
        f"Columns, in order: {', '.join(map(repr, columns))}\nClasses, in order: {', '.join(map(repr, classes))}"
    )
    say(f"The model gives the original network's verdict on {agreement:.2%} of {len(sample):,} rows.")
    if agreement < TRUSTED_AGREEMENT:
        say(
            "Much was lost in int8, as with heavy-tailed columns. `motewatch train` fits an encoding to those."
        )
    return model


def _calibrations(inputs: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
    """The whole range first. Failing that, the rarest values give up their levels to the common ones."""
    yield inputs
    for tail in (0.001, 0.01):
        yield inputs.clip(*np.quantile(inputs, [tail, 1 - tail], axis=0).astype(np.float32))


def _label_column(table: Table, choices: Choices) -> str | None:
    try:
        return table.label_column(choices.label)
    except UserError:
        if choices.label or not choices.classes:
            raise
        return None


def _columns(table: Table, choices: Choices, label: str | None, count: int) -> list[str]:
    names = [name for name in table.frame.columns if name != label]
    if choices.columns:
        names = [table.find(name) for name in choices.columns]
    elif table.kind == "wsn-ds" and len(names) != count:
        wanted = {*known.WSN_DS_FEATURES, *["Time"] * (count > len(known.WSN_DS_FEATURES))}
        names = [name for name in known.WSN_DS_COLUMNS if name in wanted]
    if len(names) != count:
        raise UserError(
            f"The network has {count} inputs, but there are {len(names)} columns. "
            "Name its inputs in order: --columns first,second,..."
        )
    for name in names:
        if table.is_text(name):
            raise UserError(
                f"The column {name!r} holds text. Give the numbers that the network was trained on."
            )
    return names


def _classes(
    table: Table, choices: Choices, label: str | None, count: int
) -> tuple[list[str], NDArray[np.intp] | None]:
    """Unless they are named, in sorted order, which is how scikit-learn and pandas number labels."""
    classes, targets = list(choices.classes or ()), None
    if label is not None:
        names, places = np.unique(table.labels(label, classes), return_inverse=True)
        numbered = all(name.isdecimal() for name in names)
        classes = classes or sorted(names.tolist(), key=int if numbered else str)
        strangers = [name for name in names.tolist() if name not in classes]
        if strangers and not numbered:
            raise UserError(f"The table has the class {strangers[0]!r}, which --classes does not name.")
        targets = np.array([int(name) if strangers else classes.index(name) for name in names])[places]
    if len(classes) != count:
        raise UserError(
            f"The network gives {count} classes, but there are {len(classes)}. "
            "Name them in the order of its outputs: --classes first,second,..."
        )
    return classes, targets


def _best_scaling(
    verdicts: dict[str, NDArray[np.intp]], targets: NDArray[np.intp] | None, say: Callable[[str], None]
) -> str:
    """A file does not say how its inputs were scaled, but only the right way makes the network accurate."""
    if targets is None:
        if len(verdicts) > 1:
            raise UserError(
                f"With no labels to test by, say how the inputs were scaled: --scaling {'|'.join(SCALINGS)}"
            )
        return next(iter(verdicts))
    recalls = {
        name: float(np.mean([np.mean(given[targets == target] == target) for target in np.unique(targets)]))
        for name, given in verdicts.items()
    }
    best = max(recalls, key=recalls.__getitem__)
    tried = ", ".join(f"{name} {recall:.1%}" for name, recall in recalls.items())
    say(f"Scaling: {best}. The network's mean recall over the classes: {tried}.")
    if recalls[best] < 0.5 + 0.5 / len(np.unique(targets)):
        say(
            "That is poor. Check the order of --columns and --classes, and that the table is scaled as in training."
        )
    return best
