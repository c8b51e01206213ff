"""Reading a network's description, however it was damaged."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motequant import tflite
from motequant.encoding import Curve, OneHot
from motequant.errors import ModelError
from motequant.write import Dense, Grid, write_network
from motewatch.errors import UserError
from motewatch.models import model_from_bytes
from motewatch.models.network import NetworkModel
from motewatch.records import Column

BARE = write_network(
    3, Grid(1 / 128, 0), [Dense(np.float32([[1, 2, 0], [0, -1, 2]]), np.float32([0, 1]), Grid(0.05, 0))]
)
COLUMNS = [Column("count"), Column("kind", True, ("a", "b"))]
ENCODING = [Curve(0, (0.0, 9.0), (-128, 127), 0), OneHot(1, (1.0, 2.0))]
FILE = NetworkModel.describe(BARE, COLUMNS, ["Normal", "Flood"], ENCODING).to_bytes()

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


def description():
    return json.loads(tflite.read(FILE).metadata["motewatch"])


def load(described):
    return model_from_bytes(tflite.with_metadata(BARE, "motewatch", json.dumps(described).encode()))


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_a_description_comes_back_whole():
    model = model_from_bytes(FILE)
    assert (list(model.columns), model.encoding, model.normal_class) == (COLUMNS, ENCODING, 0)


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(UserError, match="format 2, from a newer Motewatch"):
        load({"format": 2})


def test_a_bare_network_is_pointed_to_convert():
    with pytest.raises(UserError, match="motewatch convert"):
        model_from_bytes(BARE)


def test_a_description_must_fit_its_network():
    with pytest.raises(UserError, match="2 outputs, but 3 classes"):
        NetworkModel.describe(BARE, COLUMNS, "abc", ENCODING)
    with pytest.raises(ModelError, match="3"):
        NetworkModel.describe(BARE, COLUMNS, "ab", ENCODING[:1])


def test_a_truncated_file_is_refused():
    for length in range(0, len(FILE) - 8, 7):
        with pytest.raises((UserError, ModelError)):
            model_from_bytes(FILE[:length])


@settings(max_examples=400)
@given(st.data(), JSON)
def test_any_damage_is_refused_or_harmless(data, value):
    described = description()
    every_place = list(places(described))
    node, key = every_place[data.draw(st.integers(0, len(every_place) - 1))]
    node[key] = value
    with suppress(UserError, ModelError):
        model = load(described)
        assert model.scores(np.float32([[np.inf, 1], [np.nan, 7], [-3, 2]])).shape == (3, len(model.classes))
        assert model_from_bytes(model.to_bytes()).encoding == model.encoding
