"""Which columns of a table are features. Those that would flatter the figures are left out."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.errors import UserError
from motewatch.models import Column
from motewatch.tables import Table, known
from motewatch.training.inputs import MAX_CATEGORIES

MAX_COLUMNS = 1000
# Whole names, and last words of names, that say who or when instead of what happened.
_IDENTIFIERS = {
    "no",
    "row",
    "key",
    "seq",
    "node",
    "mote",
    "moteid",
    "nodeid",
    "device",
    "host",
    "run",
    "src",
    "dst",
}
_IDENTIFIERS |= {"source", "destination", "sender", "receiver", "index", "unnamed"}
_IDENTIFIER_ENDINGS = {"id", "uuid", "guid", "ip", "mac", "addr", "address"}
_CLOCKS = {"time", "ts", "second", "epoch", "round"}
_CLOCK_ENDINGS = {"timestamp", "date", "datetime"}
_LABEL_WORDS = {"label", "class", "attack", "category", "target", "malicious", "anomaly"}
# One variable restates another when it leaves under this share of the other's entropy.
_LEFT_OVER = 0.01


class Choice(NamedTuple):
    columns: tuple[Column, ...]
    left_out: dict[str, str]  # name, and why


def choose_columns(
    table: Table, label: str, targets: NDArray[np.intp], drop: Collection[str], keep: Collection[str]
) -> Choice:
    """`drop` and `keep` overrule the judgement, and are spelled as the table spells them."""
    names = [name for name in table.frame.columns if name != label and name not in drop]
    if len(names) > MAX_COLUMNS:
        raise UserError(f"{table.source} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    reasons = {name: _reason_to_leave_out(table, name, targets) for name in names if name not in keep}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    features = [name for name in names if name not in left_out]
    if not features:
        listed = "".join(f" {name!r} {reason}." for name, reason in left_out.items())
        raise UserError(
            f"No column is left to learn from.{listed} Bring one back with --keep, or --drop fewer."
        )
    # The order is what a convolution slides along and what members send, so a known set has only one.
    places = {name: place for place, name in enumerate(_known_features(table))}
    features.sort(key=lambda name: places.get(name, -1))
    return Choice(tuple(describe_column(table, name) for name in features), left_out)


def clock_column(table: Table) -> str | None:
    return next((name for name in table.frame.columns if _is_clock(_words(name))), None)


def _known_features(table: Table) -> tuple[str, ...]:
    return {"wsn-ds": known.WSN_DS_FEATURES, "kdd": known.KDD_FEATURES}.get(table.kind or "", ())


def describe_column(table: Table, name: str) -> Column:
    if not table.is_text(name):
        return Column(name)
    counts = table.texts(name).drop_nulls().alias("text").value_counts()
    commonest = counts.sort("count", "text", descending=[True, False])["text"][: 4 * MAX_CATEGORIES]
    return Column(name, True, tuple(sorted(commonest)))


def _reason_to_leave_out(table: Table, name: str, targets: NDArray[np.intp]) -> str | None:
    if name in _known_features(table):
        return None
    cells, words = table.frame[name], _words(name)
    if cells.null_count() == len(cells):
        return "is empty"
    if _is_clock(words):
        return "is a clock"
    if (
        name in known.WSN_DS_IDENTIFIERS
        or _is_identifier(words)
        or _numbers_the_rows(cells, table.is_text(name))
    ):
        return "is an identifier"
    if _restates(cells, targets, table.is_text(name) or bool(_LABEL_WORDS.intersection(words))):
        return "restates the label"
    return "is no feature of this data set" if table.kind else None


def _words(name: str) -> list[str]:
    """The words of names such as nodeId, SRC_IP and "Time (s)"."""
    name = re.sub(r"[(\[].*", "", name).replace("#", " id")
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _is_clock(words: list[str]) -> bool:
    return "".join(words) in _CLOCKS | _CLOCK_ENDINGS or words[-1] in _CLOCK_ENDINGS


def _is_identifier(words: list[str]) -> bool:
    return "".join(words) in _IDENTIFIERS or words[-1] in _IDENTIFIER_ENDINGS


def _numbers_the_rows(cells: pl.Series, is_text: bool) -> bool:
    """Texts that hardly repeat, a serial number in any order, a count of rows, or a value that only rises."""
    cells = cells.drop_nulls()
    distinct = cells.n_unique()
    hardly_repeats = distinct >= len(cells) / 2
    if distinct < 20 or not cells.dtype.is_numeric():
        return distinct >= 20 and is_text and hardly_repeats
    values = cells.to_numpy().astype(np.float64)
    steps = np.diff(values)
    is_serial = cells.dtype.is_integer() and distinct == len(cells) and np.ptp(values) < 1.5 * distinct
    return bool(is_serial or (steps == 1).mean() > 0.9 or (hardly_repeats and (steps < 0).mean() < 0.005))


def _restates(cells: pl.Series, targets: NDArray[np.intp], could_be_finer: bool) -> bool:
    """Whether the column follows from the label or, if it `could_be_finer`, the label from the column.

    A counter may tell the classes apart perfectly and still be a fair feature.
    """
    if not 1 < cells.n_unique() <= max(len(cells) // 5, 2):
        return False
    values = cells.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    column, label, both = (
        _entropy(values),
        _entropy(targets),
        _entropy(values * (targets.max() + 1) + targets),
    )
    return both - label <= _LEFT_OVER * column or (could_be_finer and both - column <= _LEFT_OVER * label)


def _entropy(values: NDArray[np.intp]) -> float:
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(-(shares * np.log(shares)).sum())
