"""One table, saved in each way that people save tables, reads the same."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.records import Column
from motewatch.tables import read_table
from motewatch.training import Options, train_model
from support import motewatch

HEADER = ["node", "Energy used", "packets", "protocol", "Attack type"]
COLUMNS = [Column("Energy used"), Column("packets"), Column("protocol", True, ("tcp", "télé"))]
random = np.random.default_rng(0)
ROWS = [
    [
        node,
        round(random.normal(0, 900), 2),
        packets,
        ["tcp", "télé"][node % 2],
        ["Normal", "Hello flood"][packets > 1500],
    ]
    for node, packets in enumerate(random.integers(0, 3000, 80).tolist())
]


def text(rows=(HEADER, *ROWS), separator=",", end="\n", **options):
    output = io.StringIO()
    csv.writer(output, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return output.getvalue()


def respelled(column, spell):
    return [HEADER, *([*row[:column], spell(row[column]), *row[column + 1 :]] for row in ROWS)]


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)
    return content.getvalue()


def parquet():
    frame = pl.DataFrame(ROWS, HEADER, orient="row").cast({"protocol": pl.Categorical, "packets": pl.UInt16})
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


def arff():
    attributes = "".join(f"@ATTRIBUTE '{name}' string\n" for name in HEADER)
    rows = text(ROWS, quotechar="'", quoting=csv.QUOTE_NONNUMERIC)
    return f"% Made today\n@RELATION motes\n{attributes}\n@DATA\n% a, b, c, d, e\n{rows}"


def german(number):
    return f"{number:,}".translate(str.maketrans(".,", ",."))


FORMS = {
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "spaces": text(separator=" "),
    "aligned": "".join(
        "".join(f"{str(cell).replace(' ', '_'):>14}" for cell in row) + "\n" for row in [HEADER, *ROWS]
    ),
    "space after comma": text().replace(",", ", "),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "decimal commas": text(respelled(1, lambda value: str(value).replace(".", ",")), ";"),
    "quoted decimal commas": text(respelled(1, lambda value: str(value).replace(".", ","))),
    "thousands commas": text(respelled(2, "{:,}".format)),
    "thousands points": text([HEADER, *([a, german(b), german(c), d, e] for a, b, c, d, e in ROWS)], ";"),
    "typographic minus": text().replace("-", "−"),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text(separator="\t").encode("utf-16"),
    "code page": text().encode("cp1252"),
    "decomposed accents": text().replace("é", "e\u0301"),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "titles": "Export of 3 March, hall 2\nSite:,7\n\n" + text(),
    "sep line": "sep=;\n" + text(separator=";"),
    "comments": "# motes\n# " + text() + "# end\n",
    "empty rows": text(end="\n\n") + ",,,,\n  \n",
    "trailing separator": text(end=",\n"),
    "units and totals": text([HEADER, ["", "mJ", "", "", ""], *ROWS, ["Total", 1.5, 9000, "", ""]]),
    "header case": text([[f" {name.upper().replace(' ', '_')} " for name in HEADER], *ROWS]),
    "label case": text().replace("Hello flood", " HELLO_FLOOD.", 3).replace("tcp", "TCP", 3),
    "columns reordered and added": text([[*row[::-1], "note"] for row in [HEADER, *ROWS]]),
    "gz": gzip.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "bz2": bz2.compress(text().encode()),
    "zip": zipped(
        a=text([HEADER, *ROWS[:9]]), b=text([row[::-1] for row in [HEADER, *ROWS[9:]]]), README="Hi"
    ),
    "parquet": parquet(),
    "xlsx": workbook(
        Notes=[["Site", "Hall"], ["Year", 2]], A=[["Title"], [], HEADER, *ROWS[:50]], B=[HEADER, *ROWS[50:]]
    ),
    "arff": arff(),
}


@pytest.fixture(scope="module")
def clean():
    table = read_table(pl.DataFrame(ROWS, HEADER, orient="row"))
    records = table.records(COLUMNS)
    assert records[:, :2].tolist() == np.float32([row[1:3] for row in ROWS]).tolist()
    return records, train_model(records, table.labels(), COLUMNS, Options("rules", effort=0.1))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_records_labels_and_predictions(form, clean, tmp_path):
    records, model = clean
    path = tmp_path / "table"
    path.write_bytes(FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form])
    table = read_table(path)
    assert table.records(COLUMNS).tolist() == records.tolist()
    assert table.labels(classes=model.classes).tolist() == [row[-1] for row in ROWS]
    assert model.scores(table.records(model.columns)).tolist() == model.scores(records).tolist()
    assert [table.is_text(name) for name in HEADER] == [False, False, False, True, True]


def test_a_pipe_gives_the_same_predictions_as_a_file(clean, tmp_path):
    (tmp_path / "model.json").write_bytes(clean[1].to_bytes())
    (tmp_path / "clean.csv").write_text(text(), encoding="utf-8")
    expected = motewatch("predict", "model.json", "clean.csv", cwd=tmp_path).stdout
    piped = motewatch("predict", "model.json", "-", cwd=tmp_path, input=FORMS["semicolons"], encoding="utf-8")
    assert piped.stdout == expected
    assert {"Normal", "Hello flood"} <= set(pl.read_csv(expected.encode())["prediction"])


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Überflutung"),
        ("cp1252", "défaillance nœud"),
        ("cp1251", "Чёрная дыра"),
        ("utf-16-le", "Flood"),
    ],
)
def test_texts_survive_their_encoding(encoding, words, tmp_path):
    (tmp_path / "t").write_text("size,label\n" + f"1,Normal\n2,{words}\n" * 30, encoding=encoding)
    assert read_table(tmp_path / "t").labels()[1] == words


numbers = st.none() | st.integers(-(10**6), 10**6) | st.floats(-1e9, 1e9, width=32)
words = st.text('ab é,;"\n', min_size=1, max_size=4).map(lambda word: f"x{word}y")


@settings(max_examples=120)
@given(
    rows=st.lists(st.tuples(st.integers(0, 99), numbers, words, numbers), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.sampled_from(["", "Readings\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_reads_back(rows, separator, end, title, quoting, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(
        (title + text([["id", "a", "word", "b"], *rows], separator, end, quoting=quoting)).encode()
    )
    table = read_table(path)
    assert table.texts("word").to_list() == [row[2] for row in rows]
    for name, at in (("id", 0), ("a", 1), ("b", 3)):
        np.testing.assert_array_equal(table.numbers(name), np.array([row[at] for row in rows], float))
