import time
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.errors import UserError
from motewatch.labelling.time_span import parse_span

NOW = datetime(2024, 3, 15, 16, 30)


@pytest.fixture(autouse=True)
def far_from_greenwich(monkeypatch):
    monkeypatch.setenv("TZ", "XXX-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def local(*span):
    return [moment and f"{datetime.fromtimestamp(moment):%d %H:%M}" for moment in parse_span(*span, NOW)]


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        (
            "15 14:00",
            ["14:00", " 14:00:00 ", "2pm", "2 PM", "2:00pm", "14.00", "today 14:00", "Today at 2pm"],
        ),
        ("15 14:00", ["2024-03-15 14:00", "2024-03-15T14:00:00", "15.03.2024 14:00", "15 March 2024 14:00"]),
        ("15 14:00", ["2024-03-15T05:00:00Z", "2024-03-15 06:00+01:00", "05:00 UTC", "3/15/2024 2:00 PM"]),
        ("15 14:30", ["2h ago", "2 hours ago", "2h", "120 min ago", "1h 60m ago", "-2h", "2,0 H AGO"]),
        ("15 15:30", ["an hour ago"]),
        ("14 23:00", ["23:00", "yesterday 23:00"]),
        ("14 00:00", ["yesterday", "2024-03-14"]),
    ],
)
def test_a_start_as_people_type_it(meant, spellings):
    assert {text: local(text, None)[0] for text in spellings} == dict.fromkeys(spellings, meant)


def test_an_end_takes_in_its_whole_day_and_follows_the_start():
    assert local("2024-03-10", "2024-03-11") == ["10 00:00", "12 00:00"]
    assert local("23:00", "1:00") == ["14 23:00", "15 01:00"]
    assert local("2024-03-10 14:00", "15:00") == ["10 14:00", "10 15:00"]
    assert parse_span("1710478800", "now", NOW)[0] == datetime(2024, 3, 15, 5, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        (("01/02/2024", None), "day or its month"),
        (("25:00", None), "not a time"),
        (("2 moons ago", None), "not a time"),
        (("", None), "not a time"),
        (("today", "3 days ago"), "before it starts"),
    ],
)
def test_what_is_unclear_is_refused(span, cause):
    with pytest.raises(UserError, match=cause):
        parse_span(*span, NOW)


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*"0129:-/. Tzhw+", "ago", "pm", "0001", "9999", "today", "12"])).map("".join)
)
def test_any_text_is_a_time_or_a_clear_error(text):
    try:
        assert isinstance(parse_span(None, text, NOW)[1], float)
    except UserError as error:
        assert "Write it like" in str(error)
