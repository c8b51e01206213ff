"""Fitting the input encoding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mote.text import text_code
from motequant.encoding import COLD, HOT, encode, order_keys
from motewatch.records import Column
from motewatch.training.inputs import MAX_KNOTS, fisher_scores, fit_encoding, linear_curve
from motewatch.training.options import Examples


def fitted(values, is_text=False, linear=False):
    records = np.float32(values)[:, None]
    targets = np.arange(len(records)) % 2
    encoding = fit_encoding(
        Examples(records, targets, np.ones(len(records)), (Column("x", is_text),), ("a", "b"), 0), linear
    )
    return encoding, lambda cells: encode(encoding, np.float32(cells)[:, None]).astype(int)


@settings(max_examples=150)
@given(
    st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=2, unique=True),
    st.booleans(),
)
def test_any_column_gets_a_rising_curve_over_all_levels(values, linear):
    (curve,), levels = fitted(values, linear=linear)
    assert (np.diff(order_keys(curve.knots)) > 0).all()
    assert linear or len(curve.knots) <= MAX_KNOTS
    encoded = levels([-np.inf, *sorted(values), np.inf])[:, 0]
    assert (np.diff(encoded) >= 0).all()
    assert (encoded[0], encoded[1], encoded[-2], encoded[-1]) == (COLD, COLD, HOT, HOT)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (-1, 0), (1, 1000)])
def test_a_heavy_tail_keeps_its_detail_in_any_unit(unit, offset):
    values = np.random.default_rng(0).lognormal(0, 3, 5000) * unit + offset
    _, levels = fitted(values)
    assert np.bincount(levels(values)[:, 0] + 128).max() < 0.03 * len(values)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-3, 500), (1000, 1010), (-9e6, -2), (0.001, 45)])
def test_a_linear_curve_is_min_max_scaling(low, high):
    values = np.linspace(low, high, 999, dtype=np.float32)
    levels = linear_curve(0, low, high).encode(values)[:, 0]
    assert np.abs(levels - np.linspace(COLD, HOT, 999)).max() <= 1.6


def test_an_empty_cell_reads_as_the_median_and_is_flagged_if_training_had_some():
    _, levels = fitted([1, 2, 3, 3, 3, 3, 4, 900])
    assert levels([np.nan]).tolist() == levels([3]).tolist()
    _, levels = fitted([1, 2, 3, 3, 3, 3, 4, 900, np.nan])
    (median, flag), (three, no_flag) = levels([np.nan, 3])
    assert (median, flag, no_flag) == (three, HOT, COLD)


def test_an_unseen_category_sets_no_input():
    _, levels = fitted([text_code(text) for text in ("tcp", "udp", "tcp")], is_text=True)
    assert sorted(levels([text_code("TCP")])[0]) == [COLD, HOT]
    assert levels([text_code("icmp"), np.nan]).tolist() == [[COLD, COLD]] * 2


def test_fisher_scores_follow_their_definition():
    inputs = np.int8([[0, 0, 5], [2, 0, 5], [4, 9, 5], [6, 9, 5]])
    assert fisher_scores(inputs, np.array([0, 0, 1, 1])).tolist() == [(4 + 4) / (1 + 1), 100, -1]
