"""Reading and checking an experiment's table."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gapweight
from gapweight.schemas import wire
from tests.solvers.checks import assert_budget_is_met, assert_refused

TABLE = {
    "period": ["Mon", "Mon", "Tue", "Tue"],
    "arm": ["control", "blue", "control", "blue"],
    "visitors": [120, 118, 90, 150],
    "conversions": [6, 7, 4, 7],
}
MODEL = {"kind": "experiment", **TABLE}
AMOUNTS = {"conversions": None, "total": [60, 70, 40, 70], "squares": [900, 900, 500, 900]}
DAYS = [datetime.date(2027, 1, day) for day in (4, 4, 5, 5)]


def split(model=MODEL, **changes):
    return gapweight.decide(model | changes).probabilities.tolist()


@pytest.mark.parametrize("column", [tuple, np.array, pd.Series, pl.Series])
def test_any_kind_of_column(column):
    assert split(**{name: column(values) for name, values in TABLE.items()}) == split()


@pytest.mark.parametrize(
    "period",
    [
        [7, 7, -1, -1],
        np.array([7, 7, -1, -1], np.int8),
        [1, 1, "1", "1"],
        np.array([2.0, 2.0, 0.0, 0.0]),
        np.array([10**15, 10**15, 0, 0]),
        DAYS,
        [*DAYS[:3], "2027-01-05"],
        pl.Series(DAYS),
        pd.Series(pd.to_datetime(DAYS)),
        pd.Series(pd.to_datetime(DAYS, utc=True)),
        pd.Series(TABLE["period"], dtype="category"),
    ],
)
def test_only_the_equality_of_periods_matters(period):
    assert split(period=period) == pytest.approx(split())


def test_a_row_for_each_visitor_adds_up():
    rows = [(j, a, i < y) for j, a, n, y in zip(*TABLE.values(), strict=True) for i in range(n)]
    period, arm, converted = map(list, zip(*rows, strict=True))
    each = MODEL | {"period": period, "arm": arm, "visitors": None}
    assert split(each, conversions=converted) == split()
    assert split(each, conversions=np.array(converted)) == split()
    assert split(each, conversions=None, total=np.array(converted, int)) == split()
    tens = {"total": [60, 70, 40, 70], "squares": [600, 700, 400, 700], "conversions": None}
    assert split(each, conversions=None, total=10.0 * np.array(converted)) == split(**tens)


def test_cells_of_a_sparse_table_and_of_its_settled_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.integers(0, [50, 400, 3, 2], (500, 4)), columns=["period", "arm", "visitors", "settled"]
    )
    model = gapweight.Experiment(**frame, conversions=frame.visitors / 2)
    for settled, rows in ((False, frame), (True, frame[frame.settled == 1])):
        cells, sums = model.cells(settled), rows.groupby(["period", "arm"]).visitors.sum()
        labels = np.take(model.period.names, cells.period), np.take(model.arm.names, cells.arm)
        assert dict(zip(zip(*labels, strict=True), 2 * cells.totals, strict=True)) == dict(
            sums[sums > 0]
        )
        assert (np.diff(cells.period) >= 0).all()


def test_ids_order_the_reply_and_may_add_arms():
    assert gapweight.decide(MODEL).ids == ["control", "blue"]
    assert gapweight.decide(MODEL | {"arm": np.array([5, 3, 5, 4])}).ids == [5, 3, 4]
    assert split(ids=["blue", "control"]) == pytest.approx(split()[::-1])
    assert split(ids=["control", "blue", "new"])[2] > 0.3
    assert split({"kind": "experiment", "ids": [1, "1"], "arm": []}) == [0.5, 0.5]
    assert split(visitors=[0] * 4, conversions=[0] * 4) == [0.5, 0.5]
    assert split(conversions=[0] * 4) == pytest.approx([0.5, 0.5], abs=0.1)


@pytest.mark.parametrize("media_type", [wire.JSON, wire.MSGPACK])
def test_a_model_survives_the_wire(media_type):
    model = gapweight.Experiment(**TABLE | {"period": np.array([3, 3, 4, 4])})
    for document in (dict(model), model.model_dump()):
        assert split(wire.loads(wire.dumps(document, media_type), media_type)) == split()


def test_budgets_slots_and_curves_apply():
    model = MODEL | {"ids": ["control", "blue", "new"]}
    assert assert_budget_is_met(model, 1e-4).expected_gap == pytest.approx(1e-4)
    assert {choice.id for choice in gapweight.decide(model, slots=3).slate} == set(model["ids"])
    gaps = [point.expected_gap for point in gapweight.analyze(model).curve]
    assert gaps[0] > 100 * gaps[-1] > 0


@pytest.mark.parametrize(
    ("changes", "loc", "words"),
    [
        ({"conversions": [6, 7, 91, 7]}, ("conversions", 2), "'control' in period 'Tue' has more"),
        ({"visitors": None}, ("conversions", 0), "each row is one visitor"),
        ({"conversions": [6, -7, 4, 7]}, ("conversions", 1), "at least 0"),
        ({"conversions": [6, None, 4, 7]}, ("conversions", 1), "not null"),
        ({"visitors": [1, 1, 1, -1]}, ("visitors", 3), "at least 0"),
        ({"conversions": None}, ("conversions",), "column is missing"),
        ({"arm": None}, ("arm",), "list of strings"),
        ({"visitors": [1, 2]}, ("visitors",), "4 rows"),
        ({"total": [1] * 4}, ("total",), "not both"),
        ({"squares": [1] * 4}, ("squares",), "needs `total`"),
        (AMOUNTS | {"squares": None}, ("squares",), "column is missing"),
        (AMOUNTS | {"squares": [900, 41, 500, 900]}, ("squares", 1), "too little"),
        (AMOUNTS | {"visitors": None, "squares": [3600, 4900, 9e3, 4900]}, ("squares", 2), "much"),
        (AMOUNTS | {"visitors": [120, 0, 90, 150]}, ("total", 1), "no visitors"),
        ({"period": [1, 2, 3, 4]}, ("period",), "no period holds two arms"),
        ({"period": [1, 1, None, 2]}, ("period", 2), "missing"),
        ({"period": pd.to_datetime([*DAYS[:3], None], utc=True)}, ("period", 3), "missing"),
        ({"period": [1, 1, 2.5, 2]}, ("period", 2), "string or a 64-bit integer"),
        ({"arm": [1, 2, True, 2]}, ("arm", 2), "string or a 64-bit integer"),
        ({"arm": ["a", ["b"], "a", "b"]}, ("arm", 1), "string or a 64-bit integer"),
        ({"arm": ["a", "a", "b" * 2000, "a"]}, ("arm", 2), "limit of 1024"),
        ({"visitors": [120, True, 90, 150]}, ("visitors", 1), "not a boolean"),
        ({"ids": ["control", "Blue"]}, ("arm", 1), "'blue' in period 'Mon' is not one of `ids`"),
        ({name: [] for name in TABLE}, ("arm",), "name the arms in `ids`"),
    ],
)
def test_refusals_name_the_row_and_the_cause(changes, loc, words):
    assert_refused(("model", *loc), words, model=MODEL | changes)
