"""Data sets that are recognised, and every public file as it comes."""

from collections import Counter

import numpy as np
import pytest

from motewatch.records import Column
from motewatch.tables import known, read_table
from support import shared


def test_kdd_without_a_header(tmp_path):
    features = "0,tcp,http,SF" + ",0" * 37
    (tmp_path / "99").write_text(f"{features},smurf.\n{features},normal.\n{features},novel.\n")
    (tmp_path / "nsl").write_text(f"{features},rootkit,21\n")
    table = read_table([tmp_path / "99", tmp_path / "nsl"])
    assert table.kind == "kdd"
    assert table.labels().tolist() == table.labels("class").tolist() == ["dos", "normal", "novel", "u2r"]
    assert table.labels("attack").tolist() == ["smurf", "normal", "novel", "rootkit"]


def test_the_other_spelling_of_wsn_ds(tmp_path):
    header = ",".join([*known.WSN_DS_COLUMNS[:-2], "Consumed Energy", "label"])
    rows = [f"{node},{time}{',0' * 16},Normal" for node, time in ((101007, 50), (102008, 100), (101007, 50))]
    (tmp_path / "t").write_text("\n".join([header, *rows]))
    table = read_table([tmp_path / "t", tmp_path / "t"])
    assert (table.kind, tuple(table.frame.columns)) == ("wsn-ds", known.WSN_DS_COLUMNS)
    assert table.find("label") == "Attack type" and table.find("Consumed Energy") == "Expaned Energy"
    assert table.nodes().tolist() == [7, 8, 7] * 2
    assert table.runs().tolist() == [0, 0, 1, 2, 2, 3]


def test_wsn_ds():
    table = read_table(shared("data/wsn-ds/WSN-DS.csv.xz"))
    counts = {"Normal": 340_066, "Grayhole": 14_596, "Blackhole": 10_049, "TDMA": 6_638, "Flooding": 3_312}
    assert Counter(table.labels().tolist()) == counts
    assert table.runs()[-1] + 1 == 139


@pytest.mark.parametrize(
    ("name", "rows", "classes"),
    [
        ("nsl-kdd/KDDTrain+.txt.xz", 125_973, 5),
        ("nsl-kdd/KDDTest+.txt.xz", 22_544, 5),
        ("nsl-kdd/KDDTest+.arff.xz", 22_544, 2),
        ("kdd99/kddcup.data_10_percent.gz", 494_021, 5),
        ("kdd99/corrected.gz", 311_029, 5),
    ],
)
def test_kdd(name, rows, classes):
    table = read_table(shared(f"data/{name}"))
    assert (table.kind, len(table), table.texts("label").n_unique()) == ("kdd", rows, classes)
    assert [name for name in known.KDD_FEATURES if table.is_text(name)] == [
        "protocol_type",
        "service",
        "flag",
    ]


def test_the_telosb_archive_equals_its_clean_copy():
    columns = [Column(name) for name in ("reading", "mote_id", "humidity", "temperature", "label")]
    original = read_table(shared("data/telosb/SingleHopLabelledReadings.zip")).records(columns)
    assert len(original) == 18_914
    assert np.array_equal(original, read_table(shared("data/telosb/singlehop.csv")).records(columns))


def test_the_rpl_excel_export_equals_its_source_without_the_summary():
    export, source = (read_table(shared(f"data/rpl/HF-9N1M1R{form}.csv")) for form in ("-excel", ""))
    columns = [Column(name) for name in source.frame.columns]
    np.testing.assert_allclose(export.records(columns), source.records(columns), atol=1e-5)
    assert "rows 1261 to 1267 are a summary" in export.notes[-1]


def test_intel_lab():
    table = read_table(sorted(shared("data/intel-lab/motes").iterdir()))
    assert (len(table), table.frame["moteid"].n_unique()) == (476_518, 52)
    assert table.frame["light"].has_nulls() and np.nanmax(table.numbers("voltage")) < 20
    assert np.ptp(table.times("time")) == pytest.approx(5 * 86400, rel=0.01)
    assert read_table(shared("data/intel-lab/temperatures.txt.xz")).frame.shape == (14_400, 52)
