"""Spans of time as an operator types them. Times are local unless they name a zone."""

import re
from datetime import UTC, datetime, timedelta

import polars as pl

from motewatch.errors import UserError
from motewatch.tables.times import TimeError, is_time_of_day, parse_times

_DAY = timedelta(days=1)
_UNITS = {
    "s(ec(ond)?s?)?": 1,
    "m(in(ute)?s?)?": 60,
    "h(r|our)?s?": 3600,
    "d(ays?)?": 86400,
    "w(eeks?)?": 604800,
}
_AMOUNT = r"(\d{1,6}(?:[.,]\d+)?|an? ) ?([a-z]+) ?"
_ZONE = r":\d\d(?:[.,]\d+)? ?(?:[ap]m)? ?(?:z|utc|gmt|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?)$"


def parse_span(
    since: str | None, until: str | None, now: datetime | None = None
) -> tuple[float | None, float | None]:
    """Unix seconds. A bare time of day is the latest one, or as an end, the first one after the start."""
    now = now or datetime.now()
    start = None if since is None else _parse(since, now, False, None)
    end = None if until is None else _parse(until, now, True, start)
    if start and end and end < start:
        raise UserError(f"The span ends ({until}) before it starts ({since}). Swap them.")
    return start.timestamp() if start else None, end.timestamp() if end else None


def _parse(typed: str, now: datetime, is_end: bool, start: datetime | None) -> datetime:
    text = " ".join(typed.casefold().split())
    try:
        if text == "now":
            return now
        if re.fullmatch(r"\d{10}(\.\d+)?", text):
            return datetime.fromtimestamp(float(text))
        if (seconds := _seconds_ago(text)) is not None:
            return datetime.fromtimestamp(now.timestamp() - seconds)
        text = _plain(text, now)
        if not is_time_of_day(pl.Series([text])):
            return _dated(text) + (_DAY if is_end and ":" not in text else timedelta())
        moment = _dated(f"{start or now:%Y-%m-%d} {text}")
        if start:
            return moment + _DAY if moment < start else moment
        return moment - _DAY if moment > now else moment
    except (ValueError, OverflowError, OSError) as error:
        is_ambiguous = isinstance(error, TimeError) and "first" in str(error)
        cause = "may have its day or its month first" if is_ambiguous else "is not a time"
        raise UserError(
            f"{typed[:60]!r} {cause}. Write it like 14:00, 2h ago, yesterday 9:30 or 2024-01-31 14:00."
        ) from None


def _seconds_ago(text: str) -> float | None:
    text = text.removesuffix("ago").removeprefix("-")
    if len(text) > 60 or not re.fullmatch(f"(?:{_AMOUNT})+", text):
        return None
    total = 0.0
    for amount, unit in re.findall(_AMOUNT, text):
        seconds = next((size for pattern, size in _UNITS.items() if re.fullmatch(pattern, unit)), None)
        if seconds is None:
            return None
        total += seconds * (1 if amount[0] == "a" else float(amount.replace(",", ".")))
    return total


def _plain(text: str, now: datetime) -> str:
    """In a spelling that tables use."""
    text = text.replace("today", f"{now:%Y-%m-%d}").replace("yesterday", f"{now - _DAY:%Y-%m-%d}")
    text = text.replace(" at ", " ").replace("noon", "12:00").replace("midnight", "0:00")
    text = re.sub(r"(^| )(\d\d?)\.(\d\d)( ?[ap]m)?$", r"\1\2:\3\4", text)
    return re.sub(r"(^| )(\d\d?) ?([ap]m)$", r"\1\2:00\3", text)


def _dated(text: str) -> datetime:
    seconds = parse_times(pl.Series([text]), None)[0]
    if re.search(_ZONE, text):
        return datetime.fromtimestamp(seconds)
    moment = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
    moment.timestamp()  # raises for a year that this machine's clock cannot hold
    return moment
