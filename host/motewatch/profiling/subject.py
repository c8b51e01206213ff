"""What to profile: a model, the rows to give it, and the outputs that the host expects."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import motequant
from motequant import Program, tflite
from motequant.encoding import Curve
from motewatch.errors import UserError
from motewatch.models import Model, model_from_bytes
from motewatch.models.network import METADATA_NAME, NetworkModel

MADE_UP_ROWS = 200
MAX_ROWS = 100_000


@dataclass(frozen=True)
class Subject:
    program: Program | None  # None for a model that is no network
    model: Model | None
    rows: np.ndarray  # int8 inputs or float32 records
    expected: NDArray[np.int8]
    origin: str

    @classmethod
    def of_program(cls, program: Program, rows: np.ndarray, origin: str) -> "Subject":
        return cls(program, None, rows, motequant.run_numpy(program, rows), origin)


def choose_subject(data: bytes, inputs: Path | None, table: Path | None, limit: int | None) -> Subject:
    """With `inputs`, or for a file from elsewhere, the bare network. Otherwise its encoding too."""
    if inputs and table:
        raise UserError("Give --inputs or --data, not both.")
    is_network = data[4:8] == b"TFL3" or b"{" not in data[:16]
    if is_network and not table and (inputs or METADATA_NAME not in tflite.read(data).metadata):
        program = motequant.lower(tflite.read(data))
        if inputs:
            return Subject.of_program(program, _read_inputs(inputs, program.input_size)[:limit], inputs.name)
        shape = (limit or MADE_UP_ROWS, program.input_size)
        rows = np.random.default_rng(0).integers(-128, 128, shape, np.int8)
        return Subject.of_program(program, rows, "uniformly random inputs")
    if inputs:
        raise UserError("--inputs are a network's int8 inputs. Give this model its records with --data.")
    model = model_from_bytes(data)
    if table:
        records, origin = _read_records(table, model, limit or 1000), table.name
    else:
        records, origin = _make_up_records(model, limit or MADE_UP_ROWS), "made-up records"
    subject = Subject(None, model, records, model.scores(records), origin)
    return replace(subject, program=model.program) if isinstance(model, NetworkModel) else subject


def _read_inputs(path: Path, width: int) -> NDArray[np.int8]:
    from motewatch.tables import read_table

    table = read_table(path, header=False)
    names = table.frame.columns
    if len(names) == width + 1 and table.frame[names[-1]].is_null().all():
        names = names[:width]  # each row ends with a separator
    if len(names) != width:
        raise UserError(f"The network takes {width} inputs, but {path} has {len(names)} columns.")
    if len(table) > MAX_ROWS:
        raise UserError(f"{path} has {len(table):,} rows. Profile at most {MAX_ROWS:,}.")
    values = np.column_stack([table.numbers(name) for name in names])
    for row, column in np.argwhere(values != np.clip(np.round(values), -128, 127))[:1].tolist():
        place = table.place(row, names[column])
        raise UserError(
            f"{place}: --inputs takes whole numbers from -128 to 127. For raw records, use --data."
        )
    return values.astype(np.int8)


def _read_records(path: Path, model: Model, count: int) -> NDArray[np.float32]:
    """Rows spread evenly through the table."""
    from motewatch.tables import read_table

    records = read_table(path).records(model.columns)
    return records[np.linspace(0, len(records) - 1, min(count, len(records))).astype(int)]


def _make_up_records(model: Model, count: int) -> NDArray[np.float32]:
    """Values at which the encoding bends, which lie where the training data did."""
    random = np.random.default_rng(0)
    records = random.geometric(0.05, (count, len(model.columns))).astype(np.float32) - 1
    for part in model.encoding if isinstance(model, NetworkModel) else ():
        values = part.knots if isinstance(part, Curve) else part.codes
        if len(values) > 1:
            records[:, part.column] = random.choice(values, count)
    return records
