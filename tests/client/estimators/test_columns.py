"""The encoder of named features, and the units that it measures."""

import numpy as np
import pytest

from gapweight.client.estimators.columns import Columns
from gapweight.schemas import wire
from gapweight.solvers.regression.scaling import standardise


def taught(rows, dimension=None, spare=64):
    columns = Columns(dimension, spare)
    for row in rows:
        columns.learn(row)
    return columns


def standard(values, probes):
    columns = taught(np.array([float(x)]) for x in values)
    scaling = columns.measure(np.array(values, float)[:, None], np.ones(len(values)))
    return standardise(np.array(probes, float)[:, None], scaling)[:, 1]


def test_names_are_matched_in_any_order():
    columns = taught([{"age": 1.0, "visits": 2.0, "city": "Oslo"}, {"visits": 0.0, "city": "Rome"}])
    encoded = columns.encode([{"city": "Rome", "visits": 5.0, "age": 9.0}, {"city": "Bern"}])
    # Age, visits, Oslo, Rome, and the flag for a missing age.
    np.testing.assert_equal(encoded, [[9, 5, 0, 1, 0], [np.nan, np.nan, 0, 0, 1]])


def test_the_first_names_stand_for_the_positions():
    columns = taught([np.array([1.0, 2.0])], dimension=2)
    assert columns.encode({"b": 3.0, "a": 4.0}).tolist() == [[3, 4]]
    columns.learn({"b": 3.0, "a": 4.0})
    assert columns.encode({"a": 4.0, "b": 3.0}).tolist() == [[3, 4]]


def test_endless_values_and_names_leave_room_for_a_late_feature():
    rng, columns = np.random.default_rng(0), Columns(None, 64)
    for t in range(6000):
        row = {"user": str(rng.zipf(1.2)), "session": str(t), f"word{t}": 1.0, "os": "ab"[t % 2]}
        columns.learn(row | ({"plan": "xyz"[t % 3]} if t > 5900 else {}))
    assert len(columns.keys) <= 65
    assert {("os", "a"), ("os", "b"), ("plan", "z"), ("user", "1")} <= set(columns.keys)
    assert len(wire.dumps(columns.state(), wire.MSGPACK)) < 100_000


@pytest.mark.parametrize("place", [0, 1, 150])
@pytest.mark.parametrize("values", [np.linspace(0, 1, 200).tolist(), [0, 1] * 100])
def test_a_wild_value_moves_no_unit(values, place):
    low, high, wild = standard([*values[:place], 1e12, *values[place:]], [0, 1, 1e12])
    assert 2 <= high - low < 3.2
    assert wild < 10


def test_a_rare_flag_is_not_wild():
    assert np.diff(standard([0] * 999 + [1], [0, 1])) == pytest.approx(2)
