"""Contexts as people have them, read into the plain form."""

import json
from collections import namedtuple
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gapweight.client.estimators.contexts import read_context

ROW = {"age": 34.0, "city": "Oslo", "member": 1.0, "income": None}
GIVEN = {"age": 34, "city": "Oslo", "member": True, "income": None}


@pytest.mark.parametrize(
    "given",
    [
        GIVEN,
        GIVEN | {"age": Decimal(34), "member": np.True_, "income": float("nan")},
        GIVEN | {"age": np.float32(34), "city": np.str_("Oslo"), "income": pd.NA},
        pd.Series(GIVEN | {"income": pd.NaT}),
        namedtuple("Visitor", GIVEN)(**GIVEN),
    ],
)
def test_one_row(given):
    assert read_context(given) == ROW
    assert read_context(json.loads(json.dumps(read_context(given)))) == ROW


@pytest.mark.parametrize(
    "given",
    [
        [GIVEN] * 2,
        [pd.Series(GIVEN)] * 2,
        pd.DataFrame([GIVEN] * 2).astype({"city": "category", "income": "Float64"}),
        pl.DataFrame([GIVEN] * 2),
        pd.DataFrame([GIVEN] * 2).to_records(index=False),
    ],
)
def test_a_row_for_each_action(given):
    assert read_context(given) == [ROW, ROW]


def test_times_are_seconds():
    days = [date(1970, 1, 2), datetime(1970, 1, 2), pd.Timestamp("1970-01-02T01:00+01:00")]
    days += [
        np.datetime64("1970-01-02"),
        timedelta(1),
        pd.Timedelta(days=1),
        np.timedelta64(1, "D"),
    ]
    assert set(read_context(dict(enumerate(days))).values()) == {86400}
    assert read_context({"a": np.datetime64("NaT")}) == {"a": None}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tags": ["a", "b"]}, "context.tags: must be a number, text"),
        ([{"a": 1}, {"a": float("inf")}], r"context\[1\].a: must be at most"),
        ({"a": 10**400}, "context.a: must be at most"),
        ([{"a": 1}, [1]], r"context\[1\]: must name its features"),
        ({1: 0, "1": 0}, "two features"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "not a usable data frame"),
        ({"a": "\ud83d"}, "surrogate"),
    ],
)
def test_a_bad_feature_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        read_context(given)
