from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.errors import UserError
from motewatch.tables import read_table, write_table

SPELLINGS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.000Z",
    "%Y/%m/%d %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%d/%m/%y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d %b %Y %H:%M:%S",
    "%B %d, %Y %H:%M:%S",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%Y%m%dT%H%M%SZ",
]


def times(*cells, **options):
    return read_table(pl.DataFrame({"time": cells})).times("time", **options).tolist()


@settings(max_examples=60)
@given(st.integers(946_684_800, 2_000_000_000), st.sampled_from(SPELLINGS))
def test_dates_in_any_spelling(second, spelling):
    seconds = [second, 1_706_709_900]  # the 31st shows which number is the day
    assert times(*(datetime.fromtimestamp(each, UTC).strftime(spelling) for each in seconds)) == seconds


def test_zones_numbers_and_times_of_day():
    assert times("1970-01-02 02:00+02:00", "1970-01-01 19:30:00.5 -0430") == [86400, 86400.5]
    assert times(1_700_000_000, 17) == [1_700_000_000, 17]
    assert times("00:01", "1:00:02") == [60, 3602]
    assert times(datetime(1970, 1, 2, tzinfo=UTC)) == [86400]
    assert read_table(pl.DataFrame({"Date": ["1970-01-02"], "Time": ["00:00:05"]})).times("time") == [86405]


def test_an_ambiguous_date_needs_an_order():
    with pytest.raises(
        UserError, match="row 2, column 'time': '01/02/1970' may have its day or its month first"
    ):
        times("01/01/1970", "01/02/1970")
    assert times("01/02/1970", day_first=True) == [31 * 86400]
    assert times("01/02/1970", day_first=False) == [86400]


@pytest.mark.parametrize("cell", ["2024-02-30", "2024-01-01 25:00", "soon", None])
def test_an_impossible_time_is_named(cell):
    with pytest.raises(UserError, match="row 2, column 'time'"):
        times("2024-01-01", cell)


@pytest.mark.parametrize("name", ["t.csv", "t.CSV.gz", "t.csv.xz", "t.parquet"])
def test_a_written_table_reads_back(name, tmp_path):
    frame = pl.DataFrame({"n": [1, None, -3], "x": [0.1, 1e-9, None], "word": ['a,"b"', "é\nz", None]})
    write_table(frame, tmp_path / name)
    assert read_table(tmp_path / name).frame.equals(frame)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(pl.DataFrame({"=name": ["=1+1", "@me", "-1.5", "-1+2", "ok"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=name", "'=1+1", "'@me", "-1.5", "'-1+2", "ok"]


def test_a_format_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(UserError, match="end the name in .csv"):
        write_table(pl.DataFrame({"x": [1]}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())
