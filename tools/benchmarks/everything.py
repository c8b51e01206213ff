"""The commands and API calls on small, usual and ten-times input: the tables of docs/benchmarks.md.

The inputs are simulated, so it needs no public data. Each figure is one run, in a process of its own.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from measuring import MOTEWATCH, Cost, cost_of, print_head, print_row, run_sections
from motewatch.anomalies.simulation import simulate_field
from motewatch.commands.common.arguments import DEFAULT_SITE
from motewatch.emulator import Emulator
from motewatch.simulator import Settings, simulate
from motewatch.site import Site
from motewatch.site.backup import back_up
from motewatch.tables import read_table
from motewatch.tables.known import WSN_DS_COLUMNS
from motewatch.training import Options
from motewatch.training.study import train_on_table
from sink_site import fill, make_site

SIZES = (1_000, 30_000, 300_000)  # rows; `simulate` writes 30,000 by default
HEADS = 10
SCRATCH = tempfile.TemporaryDirectory()

PANDAS = "import pandas as pd; rows = pd.read_csv('rows.csv'); X, y = rows.iloc[:, 2:-1], rows.iloc[:, -1]; "
FOREST = "import joblib; from sklearn.ensemble import RandomForestClassifier as Forest; "
OURS = (
    "from motewatch.models import load_model; from motewatch.tables import read_table, write_table; "
    "model, rules = load_model('../m.tflite'), load_model('../r.json'); table = read_table('rows.csv'); "
    "records = table.records(model.columns); "
)
LITERT = OURS + (
    "from ai_edge_litert.interpreter import Interpreter; from motequant.encoding import encode; "
    "lite = Interpreter(model_content=model.network); at = lite.get_input_details()[0]['index']; "
    "lite.resize_tensor_input(at, encode(model.encoding, records).shape); lite.allocate_tensors(); "
)
ESTIMATOR = (
    "from motewatch.estimators import MoteClassifier; classifier = MoteClassifier.load('../m.tflite'); "
)

# A job is a `motewatch` command line, or a title and Python. In Python, only what follows a "|" is timed.
Job = str | tuple[str, str]


def tables(shared: Path) -> None:
    _print_costs(
        "Tables, of 1,000, 30,000 and 300,000 rows",
        _rows_folder,
        "simulate -o out.csv --rounds {rounds}",
        "predict ../m.tflite rows.csv -o out.csv",
        (
            "peer: pandas and a random forest",
            f"{PANDAS}{FOREST}pd.DataFrame(joblib.load('../forest').predict_proba(X)).to_csv('out.csv')",
        ),
        "evaluate ../m.tflite rows.csv",
        "explain ../r.json rows.csv -o out.csv",
        "anomalies readings.csv -o out.csv",
        "regions places.csv --range 3",
        "forecast rows.csv",
    )


def training(shared: Path) -> None:
    _print_costs(
        "Training, on the same tables",
        _rows_folder,
        "train rows.csv -o out.tflite",
        "train rows.csv -o out.json --model rules",
        ("peer: pandas and a random forest", f"{PANDAS}{FOREST}Forest(n_jobs=-1).fit(X, y)"),
    )


def api(shared: Path) -> None:
    _print_costs(
        "Python calls, on the same tables, without imports",
        _rows_folder,
        ("`read_table`", "from motewatch.tables import read_table; | read_table('rows.csv')"),
        ("peer: `pandas.read_csv`", "import pandas as pd; | pd.read_csv('rows.csv')"),
        ("`write_table`", OURS + "| write_table(table.frame, 'out.csv')"),
        ("peer: pandas' `to_csv`", PANDAS + "| rows.to_csv('out.csv')"),
        ("a network's `scores`", OURS + "| model.scores(records)"),
        (
            "peer: LiteRT, in one batch",
            LITERT + "| lite.set_tensor(at, encode(model.encoding, records)); lite.invoke()",
        ),
        ("rules' `scores`", OURS + "| rules.scores(table.records(rules.columns))"),
        ("`MoteClassifier.predict`", PANDAS + ESTIMATOR + "| classifier.predict(X)"),
    )


def site(shared: Path) -> None:
    _print_costs(
        "A site of ten heads, with 1,000, 30,000 and 300,000 records",
        _site_folder,
        "status",
        "fleet",
        "label",
        "label --export out.csv",
        "dump records -o out.csv",
        "forecast",
        "backup copy",
    )


def board(shared: Path) -> None:
    """Replay is a tenth of the rows, since the emulated board sets its pace."""
    folder = _rows_folder(SIZES[0])
    print_head("With a model or an emulated board", "Command", "Wall s (CPU s), peak MB")
    with Emulator("qemu-m0") as emulator:
        for line in (
            "--help",
            "doctor",
            "rules ../r.json",
            "export ../m.tflite -o out.h",
            "profile ../m.tflite --board qemu-m0",
            "flash ../m.tflite --port {port}",
            *(f"replay ../{size // 10}.csv -o out.csv --port {{port}}" for size in SIZES),
            "update ../r.json --soak 0 --port {port}",
        ):
            command = [*MOTEWATCH, *line.format(port=emulator.port).split()]
            print_row(_title(line), _cell(cost_of(command, folder)))


def _print_costs(title: str, folder_of: Callable[[int], Path], *jobs: Job) -> None:
    print_head(f"{title}: wall s (CPU s), peak MB", "", "Small", "Usual", "Ten times")
    for job in jobs:
        print_row(_title(job), *(_cell(_cost(job, folder_of(size), size)) for size in SIZES))


def _cost(job: Job, folder: Path, size: int) -> Cost:
    if isinstance(job, str):
        return cost_of([*MOTEWATCH, *job.format(rounds=size // 100).split()], folder)
    before, _, timed = job[1].partition("| ")
    if not timed:
        return cost_of([sys.executable, "-c", before], folder)
    now = "(time.process_time(), time.perf_counter())"
    note = f"open('seconds', 'w').write(' '.join(str(b - a) for a, b in zip(start, {now})))"
    whole = cost_of([sys.executable, "-c", f"import time; {before}start = {now}; {timed}; {note}"], folder)
    cpu, wall = map(float, (folder / "seconds").read_text().split())
    return Cost(cpu, wall, whole.megabytes)


def _title(job: Job) -> str:
    if not isinstance(job, str):
        return job[0]
    words = job.replace("../", "").removesuffix(" --port {port}").removesuffix(" --rounds {rounds}")
    return f"`{words.replace(' -o out.csv', '')}`"


def _cell(cost: Cost) -> str:
    digits = 3 if cost.wall < 0.1 else 2 if cost.wall < 10 else 1
    return f"{cost.wall:.{digits}f} ({cost.cpu:.{digits}f}), {cost.megabytes}"


@cache
def _records() -> pl.DataFrame:
    """The largest table. The models that all sizes share are trained on the usual one."""
    root = Path(SCRATCH.name)
    frame = simulate(Settings(rounds=SIZES[-1] // 100)).select(WSN_DS_COLUMNS)
    usual = read_table(frame.head(SIZES[1]))
    for name, family in (("m.tflite", "mlp"), ("r.json", "rules")):
        (root / name).write_bytes(train_on_table(usual, Options(family, effort=0.3)).model.to_bytes())
    usual.frame.write_csv(root / "rows.csv")
    forest = f"{PANDAS}{FOREST}joblib.dump(Forest(n_jobs=-1).fit(X, y), 'forest')"
    subprocess.run([sys.executable, "-c", forest], cwd=root, check=True)
    for size in SIZES:
        frame.head(size // 10).write_csv(root / f"{size // 10}.csv")
    return frame


@cache
def _rows_folder(size: int) -> Path:
    folder = Path(SCRATCH.name, f"rows-{size}")
    folder.mkdir()
    _records().head(size).write_csv(folder / "rows.csv")
    readings = simulate_field(size // 20, groups=4, size=5)
    epoch, node = np.indices(readings.shape).reshape(2, -1)
    pl.DataFrame({"node": node, "time": epoch, "value": readings.ravel()}).write_csv(folder / "readings.csv")
    nodes = size // 10
    x, y = np.random.default_rng(0).uniform(0, nodes**0.5, (2, nodes))
    pl.DataFrame({"node": range(nodes), "x": x, "y": y}).write_csv(folder / "places.csv")
    return folder


@cache
def _site_folder(size: int) -> Path:
    folder = Path(SCRATCH.name, f"site-{size}")
    back_up(_empty_site(), folder / DEFAULT_SITE)
    fill(Site(folder / DEFAULT_SITE), HEADS, size)
    return folder


@cache
def _empty_site() -> Site:
    return make_site(Path(SCRATCH.name, "site"), HEADS)


if __name__ == "__main__":
    with SCRATCH:
        run_sections(__doc__, tables, training, api, site, board)
