"""The JSON file, and rules as people read them."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mote.text import text_code
from motequant.errors import ModelError
from motewatch.models import model_from_bytes
from motewatch.models.rules import RuleModel
from support import motewatch

SINKHOLE = {"packets_sent": 3, "SIGNAL dBm": -35.5, "role": "Head", "battery": 2.9, "other": 1}


def test_the_file_keeps_everything(model, awkward_records):
    loaded = model_from_bytes(b"\xef\xbb\xbf" + model.to_bytes().replace(b"\n", b"\r\n"))
    assert loaded.to_bytes() == model.to_bytes() and loaded.training["model"] == "rules"
    assert np.array_equal(loaded.scores(awkward_records), model.scores(awkward_records))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-100], "not whole JSON"),
        (lambda data: b'{"a":' * 100_000, "not whole JSON"),
        (lambda data: b"{}", "no Motewatch model"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "format version 2"),
        (
            lambda data: data.replace(b'"column": "battery"', b'"column": "x"'),
            "a column that the model lacks",
        ),
        (lambda data: data.replace(b'"sharpness": ', b'"sharpness": "1", "was": '), "damaged"),
    ],
)
def test_a_spoilt_file_is_refused(model, spoil, message):
    with pytest.raises(ModelError, match=message):
        model_from_bytes(spoil(model.to_bytes()))


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    255,
    4095,
    32767,
    -32768,
    65535,
    2**70,
    0.5,
    1e39,
    float("nan"),
    "x",
    "\ud800",
    [],
    {},
]


@settings(max_examples=300)
@given(st.data())
def test_an_edited_file_is_refused_or_runs_the_same_on_host_and_board(model, awkward_records, data):
    node = fields = json.loads(model.to_bytes())
    key = data.draw(st.sampled_from([*fields, *["classifier", "rules"] * 4]))
    while isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 9)):
        node = node[key]
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    node[key] = data.draw(st.sampled_from(ODD_VALUES))
    try:
        edited = RuleModel.from_bytes(json.dumps(fields).encode())
    except ModelError:
        return
    board, scores = {}, bytearray(len(edited.classes))
    exec(next(edited.board_sources("bytecode"))[1], board)
    for record, expected in zip(awkward_records, edited.scores(awkward_records[:8]), strict=False):
        board["run"](record.tobytes(), scores)
        assert scores == expected.tobytes()


def test_explain_gives_the_rules_that_a_record_meets(model):
    best = json.loads(json.dumps(model.explain(SINKHOLE)))[0]
    assert (best["label"], best["match"]) == ("Sinkhole", 1) and "role = head" in best["text"]
    assert {each["column"]: each["value"] for each in best["conditions"]} == {
        "role": "Head",
        "Signal, dBm": -35.5,
    }
    coded = model.explain(SINKHOLE | {"role": float(text_code("head"))})[0]
    assert coded["text"] == best["text"] and "head" in [each["value"] for each in coded["conditions"]]
    assert model.explain(SINKHOLE, label="normal")[0]["label"] == "Normal"


def test_an_empty_cell_is_not_a_column_that_the_record_lacks(model):
    assert model.explain({"battery": None})[0]["text"] == "battery is empty"
    assert model.explain({"other": 1}) == []


def test_the_commands(traffic, tmp_path):
    records, labels = traffic
    frame = pl.DataFrame({"Sent": records[:, 0], "Volts \x1b[2J": records[:, 3], "label": labels})
    frame.filter(pl.col("label") != "Sinkhole").write_csv(tmp_path / "t.csv")
    motewatch("train", "t.csv", "--model", "rules", "--effort", 0.1, "-o", "m.json", cwd=tmp_path)
    report = json.loads(motewatch("evaluate", "m.json", "t.csv", "--json", cwd=tmp_path).stdout)
    assert report["accuracy"] > 0.98 and report["macro_f1"] > 0.98

    listed = motewatch("rules", "m.json", cwd=tmp_path).stdout
    assert "100.0%" in listed and "Sent > " in listed and "\x1b" not in listed
    [flood] = json.loads(
        motewatch("rules", "m.json", "--class", "flood", "--top", 1, "--json", cwd=tmp_path).stdout
    )
    assert flood["text"].startswith("Sent > ") and flood["confidence"] == 1
    assert (
        "There are rules for" in motewatch("rules", "m.json", "--class", "x", cwd=tmp_path, fails=True).stderr
    )

    reasons = pl.read_csv(motewatch("explain", "m.json", "t.csv", cwd=tmp_path).stdout.encode())
    assert set(reasons.filter(prediction="Flood")["rule"]) == {flood["text"]}
