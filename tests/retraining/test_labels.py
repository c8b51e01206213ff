import csv
import json

import pytest

from motewatch.errors import UserError
from motewatch.labelling import queue
from motewatch.labelling.sheets import read_sheet, write_sheet
from motewatch.site import drills, fleet, labels, upkeep
from motewatch.site.records import Span
from support import motewatch


@pytest.fixture
def site(deployed, stream_of):
    stream = stream_of()
    deployed.head.feed(stream.records, stream.nodes)
    return deployed.site


def stored(site):
    return dict(site.db.execute("SELECT record, label FROM labels").fetchall())


def label(site, *arguments, **options):
    return motewatch("label", "--site", site.folder, *arguments, **options)


def test_the_least_sure_records_come_first_and_no_guess_is_a_label(site):
    listed = json.loads(label(site, "--json", "--limit", 10).stdout)
    margins = [row[0] for row in site.db.execute("SELECT margin FROM records WHERE margin < 128 ORDER BY 1")]
    assert [record["margin"] for record in listed[:3]] == margins[:3]
    assert listed[0]["verdict"] and listed[0]["values"]["Is_CH"] in (0, 1)
    assert not stored(site)
    label(site, "normal", "--record", listed[0]["id"])
    assert listed[0]["id"] not in [record["id"] for record in queue.waiting(site, 1000)]


def test_with_no_model_the_unusual_come_first(collecting, stream_of):
    stream = stream_of(rounds=20)
    collecting.head.feed(stream.records, stream.nodes)
    assert (stream.records[:, 0] == 1).mean() < 0.25
    assert all(record["values"]["Is_CH"] for record in queue.waiting(collecting.site, 10))


def test_a_span_labels_one_node_from_a_time(site):
    node = site.db.execute("SELECT node FROM records GROUP BY node ORDER BY count(*) DESC").fetchone()[0]
    ids = [row[0] for row in site.db.execute("SELECT id FROM records WHERE node = ?", (node,))]
    site.db.execute("UPDATE records SET time = time - 3 * 3600 WHERE id = ?", (ids[0],))
    label(site, "black hole", "--node", node, "--from", "2h ago")
    assert stored(site) == dict.fromkeys(ids[1:], "Blackhole")
    assert "No record" in label(site, "Normal", "--node", 999, fails=True).stderr
    assert "Say which" in label(site, "Normal", fails=True).stderr


def test_a_quiet_span_leaves_other_labels_and_undo_restores(site):
    labels.label_records(site, {1: "Grayhole"})
    quiet = labels.label_span(site, "NORMAL", Span())
    assert quiet["kept"] == 1 and stored(site)[1] == "Grayhole" and stored(site)[2] == "Normal"
    assert labels.label_records(site, {1: "Wormhole", 2: "wormhole"})["notes"] == ["Wormhole is a new class."]
    labels.undo(site, quiet["batch"])
    assert stored(site) == {1: "Wormhole", 2: "Wormhole"}
    label(site, "--undo", "last")
    assert stored(site) == {1: "Grayhole"}
    assert "(undone)" in label(site, "--batches").stdout
    assert "If you meant Grayhole" in labels.label_records(site, {3: "greyhole"})["notes"][0]


@pytest.mark.parametrize("wanted", [{1: "Normal", 10**6: "Normal"}, {1: " "}, {1: "x" * 99}, {1: "\x1b[2J"}])
def test_a_bad_batch_labels_nothing(site, wanted):
    with pytest.raises(UserError):
        labels.label_records(site, wanted)
    assert not stored(site) and not labels.batches(site)


def test_a_drill_is_one_batch_that_spans_leave_alone(deployed, stream_of):
    site, stream = deployed.site, stream_of(rounds=5)
    fleet.add(site, 7, "member")
    upkeep.move(site, 7, 1)
    drills.order(site, 7, "BLACKHOLE", 600)
    deployed.head.feed(stream.records, stream.nodes, drilled=7)
    assert labels.label_span(site, "Normal", Span(nodes=[7]))["kept"] == 5
    assert labels.summary(site)["by_class"]["Blackhole"] == 5
    labels.undo(site, 1)
    deployed.head.feed(stream.records, stream.nodes, drilled=7)
    assert "Blackhole" not in stored(site).values()


def test_one_by_one(site):
    first, _, third, *_ = (record["id"] for record in queue.waiting(site, 200))
    done = label(site, "-i", input="fl\nu\ngr\n\nSybil\nn\nSybil\ny\nq\n")
    assert stored(site) == {first: "Grayhole", third: "Sybil"}
    assert done.stdout.endswith("Labelled 2 records.\n")


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")])
def test_a_sheet_goes_out_and_comes_back(site, tmp_path, separator, encoding):
    path = tmp_path / "sheet.csv"
    write_sheet(site, queue.ranked(site, 1000, None, False), path)
    with pytest.raises(UserError, match="`guess` is not read"):
        read_sheet(site, path)
    header, *rows = csv.reader(path.read_text().splitlines())
    rows[0][1], rows[5][1], rows[7][1] = "flooding ", "Störsender", "None"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [["To label"], [], map(str.upper, header), *rows[::-1]]
        )
    read_sheet(site, path)
    assert stored(site) == {
        int(rows[0][0]): "Flooding",
        int(rows[5][0]): "Störsender",
        int(rows[7][0]): "None",
    }


def test_a_sheet_is_never_overwritten_nor_taken_from_another_site(site, tmp_path):
    path = tmp_path / "sheet.csv"
    label(site, "--export", path)
    assert "Choose another name" in label(site, "--export", path, fails=True).stderr
    path.write_text("record,label,node\n1,Normal,\n2,Normal,555\n")
    assert "row 3" in label(site, "--import", path, fails=True).stderr
    assert not stored(site)
