"""Dates and times as people write them, to seconds since 1970."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    r"(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?"
)
_MOMENT = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})[-/., ]+(?<b>\d\d?|[a-z]{3,9})[-/., ]+(?<c>\d{1,4})"
    rf"(?:(?:t|,? +|_){_CLOCK})?$"
)


class TimeError(ValueError):
    def __init__(self, row: int, reason: str) -> None:
        super().__init__(reason)
        self.row = row


def is_time_of_day(cells: pl.Series) -> bool:
    return cells.str.contains(f"(?i)^{_CLOCK}$").all()


def parse_times(cells: pl.Series, day_first: bool | None) -> NDArray[np.float64]:
    """A time of day alone counts from midnight. 01/02/2024 needs `day_first` or a telling date beside it."""
    texts = ("1970-01-01 " + cells if is_time_of_day(cells) else cells).str.to_lowercase()
    texts = texts.str.replace(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6")
    fields = texts.str.extract_groups(_MOMENT).struct.unnest()
    fields = fields.with_columns(is_dotted=texts.str.contains(r"^\d\d?\.\d\d?\."))
    orders = [True, False] if day_first is None else [day_first]
    readings = [fields.select(_days(order) * 86400.0 + _seconds()).to_series() for order in orders]
    best = min(readings, key=pl.Series.null_count)
    if best.has_nulls():
        raise TimeError(
            best.is_null().arg_true()[0], "is not a date or time. Write it as 2024-01-31 14:05:00"
        )
    if not any(reading.has_nulls() for reading in readings) and (differ := readings[0] != readings[-1]).any():
        reason = "may have its day or its month first. Say which, or write it as 2024-01-31"
        raise TimeError(differ.arg_true()[0], reason)
    return best.to_numpy()


def _days(day_first: bool) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$")
    month_second = year_first | b.str.contains("[a-z]") | pl.col("is_dotted")
    month_second |= ~a.str.contains("[a-z]") & day_first
    year = pl.when(year_first).then(a).otherwise(c)
    year = pl.when(year.str.len_bytes() == 2).then("20" + year).when(year.str.len_bytes() == 4).then(year)
    month = pl.when(month_second).then(b).otherwise(a).str.slice(0, 3)
    month = month.replace(MONTHS, [str(number) for number in range(1, 13)])
    day = pl.when(year_first).then(c).when(month_second).then(a).otherwise(b)
    return pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)


def _seconds() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    hour, minute, second, half = number("hour"), number("minute"), number("second"), pl.col("half")
    is_valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int8))
    zone = number("zone_hours") * 3600 + number("zone_minutes") * 60
    zone = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    return pl.when(is_valid).then(hour * 3600 + minute * 60 + second - zone)
