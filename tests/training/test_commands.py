"""`train`, `evaluate` and `predict`, as a user runs them."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from motewatch.cli import main
from motewatch.models import load_model
from support import motewatch

ODD_CLASS = "<b>[red]$x$\x1b[2J"


def own_table(rows=900):
    random = np.random.default_rng(0)
    protocol, offset = random.choice(["tcp", "udp", "icmp"], rows), random.normal(-40, 5, rows)
    state = np.where(protocol == "icmp", "Flood", np.where(offset < -44, ODD_CLASS, "Normal"))
    gaps = pl.Series(np.where(random.random(rows) < 0.1, np.nan, random.random(rows)), nan_to_null=True)
    return pl.DataFrame(
        {"id": range(rows), "protocol": protocol, "offset": offset, "gaps": gaps, "state": state}
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    own_table().write_csv(folder / "data.csv")
    arguments = "data.csv -o model.tflite --label state --effort 0.2 --aos --forest --save-held-out held.csv"
    (folder / "report.txt").write_text(motewatch("train", *arguments.split(), cwd=folder).stdout)
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    """Runs a command in this process, which has its imports already. Gives its output and its error."""
    monkeypatch.chdir(folder)

    def run(command):
        with pytest.raises(SystemExit) as ending:
            main(command.split())
        printed = capsys.readouterr()
        return printed.out, ending.value.code or printed.err

    return run


def test_the_report_says_what_could_flatter_the_figures(folder):
    report = (folder / "report.txt").read_text()
    for part in (
        "Left out 'id'",
        "repeat a training row",
        "false alarms",
        "A forest",
        "online sampling used",
    ):
        assert part in report
    assert "true \\ predicted" in report
    assert "<b>[red]$x$?[2J" in report


def test_evaluate_repeats_trainings_figures_on_the_held_out_rows(folder, run):
    figures = json.loads(run("evaluate model.tflite held.csv --json")[0])
    stored = load_model(folder / "model.tflite").training["held_out"]
    assert figures == {key: stored[key] for key in figures}
    assert figures["rows"] == pl.read_csv(folder / "held.csv").height == 179
    assert figures["accuracy"] > 0.95
    assert stored["margins"]["quantiles"]["0.5"] > 200


def test_evaluate_warns_of_the_training_table_and_of_unseen_classes(folder, run):
    assert "flatter" in run("evaluate model.tflite data.csv")[1]
    held = pl.read_csv(folder / "held.csv")
    held.with_columns(pl.col("state").replace("Flood", "Sybil").str.to_uppercase()).write_csv(
        folder / "new.csv"
    )
    output, caution = run("evaluate model.tflite new.csv --json")
    assert "no class 'SYBIL'" in caution
    assert json.loads(output)["per_class"]["Normal"]["recall"] > 0.9


def test_the_page_holds_its_plots_and_keeps_labels_as_text(folder, run):
    run("evaluate model.tflite held.csv --report page.html")
    page = (folder / "page.html").read_text()
    assert page.count('src="data:image/png') == 4
    assert "&lt;b&gt;[red]" in page
    assert "<b>" not in page


def test_predict_matches_columns_by_name_and_keeps_the_order_of_rows(folder, run):
    table = own_table()
    table.select("gaps", "offset", "protocol", "id").reverse().rename(str.upper).write_csv(
        folder / "turned.csv"
    )
    run("predict model.tflite data.csv -o plain.csv --copy id")
    run("predict model.tflite turned.csv -o verdicts.csv --copy id")
    plain = pl.read_csv(folder / "plain.csv")
    assert plain.rows() == pl.read_csv(folder / "verdicts.csv").reverse().rows()
    assert (plain["prediction"] == table["state"]).mean() > 0.95


def test_predict_and_evaluate_run_without_torch_and_train_says_how_to_get_it(folder):
    def without_torch(*arguments):
        code = "import sys; sys.modules['torch'] = None; from motewatch.cli import main; main()"
        return subprocess.run(
            [sys.executable, "-c", code, *arguments], cwd=folder, capture_output=True, text=True
        )

    assert len(without_torch("predict", "model.tflite", "held.csv").stdout.splitlines()) == 1 + 179
    assert "macro-F1" in without_torch("evaluate", "model.tflite", "held.csv").stdout
    assert (
        "needs torch" in without_torch("train", "data.csv", "--label", "state", "-o", "other.tflite").stderr
    )


def test_a_class_of_one_row_is_trained_on_and_pointed_out(folder, run):
    table = own_table(200)
    pl.concat([table, table[:1].with_columns(state=pl.lit("Flod"))]).write_csv(folder / "typo.csv")
    assert "'Flod' has 1 training row" in run("train typo.csv --label state -o typo.tflite --effort 0.05")[0]


@pytest.mark.parametrize(
    ("content", "command", "message"),
    [
        ("", "train bad.csv -o model.tflite", "empty"),
        ("x,label\n1,a\n2,a\n", "train bad.csv -o model.tflite", "one class"),
        ("x,label\n1,a\ninf,b\n3,a\n", "train bad.csv -o model.tflite", "row 3, column 'x'"),
        ("x,z\n1,a\n2,b\n", "train bad.csv -o model.tflite", "--label"),
        ("x,label\n1,a\n2,b\n", "train bad.csv -o bad.csv", "would replace"),
        ("x,label\n1,a\n2,b\n", "train bad.csv -o nowhere/model.tflite", "folder is missing"),
        ("protocol,gaps\ntcp,1\n", "predict model.tflite bad.csv", "no column 'offset'"),
        ("protocol,gaps\ntcp,1\n", "predict model.tflite bad.csv -o model.tflite", "would replace"),
        ("protocol,offset,gaps\ntcp,1,1\n", "evaluate model.tflite bad.csv", "--label"),
        ("x,label\n1,a\n", "evaluate bad.csv data.csv", "not a .tflite model"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(folder, run, content, command, message):
    (folder / "bad.csv").write_text(content)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in run(command)[1]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_in_training_leaves_the_old_model(folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    command = [
        sys.executable,
        "-m",
        "motewatch",
        *["train", "data.csv", "--label", "state", "-o", "model.tflite", "--effort", "99"],
    ]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        assert "Training: 0%" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
