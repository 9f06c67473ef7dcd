"""pandas labels, and guardrails by id."""

import numpy as np
import pandas as pd
import pytest

import gapweight
from gapweight import InvalidRequest

VISITS = pd.DataFrame(
    {
        "arm": ["red"] * 500 + ["blue"] * 40 + ["green"] * 200,
        "won": [1] * 50 + [0] * 450 + [1] * 6 + [0] * 34 + [1] * 10 + [0] * 190,
    }
)
MEANS, COUNTS = VISITS.groupby("arm").won.mean(), VISITS.arm.value_counts()
PLAIN = {"ids": ["blue", "green", "red"], "means": [0.15, 0.05, 0.1], "counts": [40, 200, 500]}


def decide(kind="bandit", guardrails=None, **fields):
    return gapweight.decide({"kind": kind, **fields}, gamma=50, key="k", guardrails=guardrails)


def test_series_are_matched_by_label_and_name_the_arms():
    assert decide(means=MEANS, counts=COUNTS) == decide(**PLAIN)
    typed = gapweight.Bandit(counts=COUNTS, means=MEANS)
    assert gapweight.decide(typed, gamma=50, key="k") == decide(**PLAIN)


def test_series_follow_the_ids():
    backwards = {name: column[::-1] for name, column in PLAIN.items()}
    assert decide(ids=backwards["ids"], means=MEANS, counts=COUNTS) == decide(**backwards)


@pytest.mark.parametrize("ids", [lambda arms: arms, list])
def test_the_columns_of_one_frame_stay_together(ids):
    table = pd.DataFrame({"arm": [2, 0, 1], "rate": [0.3, 0.1, 0.2]})
    assert decide(ids=ids(table.arm), means=table.rate) == decide(
        ids=[2, 0, 1], means=[0.3, 0.1, 0.2]
    )


def test_both_axes_of_a_frame_are_matched():
    features = pd.DataFrame([[1, 0], [0, 2], [1, 1]], index=list("abc"), columns=["x", "y"])
    expected = decide("linear", ids=list("abc"), features=features.to_numpy(), theta=[0.1, 0.3])
    assert decide("linear", features=features, theta=pd.Series({"y": 0.3, "x": 0.1})) == expected
    models = pd.DataFrame([[0.6, 0.5], [0.2, 0.7]], index=["m", "n"], columns=["a", "b"])
    fields = {"family": "bernoulli", "ids": ["b", "a"]}
    expected = decide("finite", models=[[0.5, 0.6], [0.7, 0.2]], weights=[0.9, 0.1], **fields)
    weights = pd.Series({"n": 0.1, "m": 0.9})
    assert decide("finite", models=models, weights=weights, **fields) == expected


def test_numbered_states_are_read_by_their_numbers():
    mdp = {"horizon": 2, "transitions": np.full((2, 2, 2), 0.5), "rewards": [[0, 1], [0.5, 0]]}
    starts = pd.Series([1, 1, 1, 0]).value_counts(normalize=True)
    expected = decide("tabular_mdp", initial=[0.25, 0.75], **mdp)
    assert decide("tabular_mdp", initial=starts, **mdp) == expected


def test_the_array_call_matches_columns_to_ids():
    frame = pd.DataFrame({"b": [0.9, 0.1], "a": [0.1, 0.5]})
    found = gapweight.decide_many(frame, ["k", "l"], gamma=9, ids=["a", "b"])
    plain = gapweight.decide_many([[0.1, 0.9], [0.5, 0.1]], ["k", "l"], gamma=9, ids=["a", "b"])
    assert np.array_equal(found.probabilities, plain.probabilities)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"means": MEANS, "counts": COUNTS[:2]}, "model.counts: has no label 'blue'"),
        ({"means": MEANS, "ids": ["red", "blue", "pink"]}, "model.means: has no label 'pink'"),
        ({"means": MEANS, "counts": pd.concat([COUNTS, COUNTS])}, "repeats the label 'red'"),
        ({"means": pd.Series({1: 0.1, 0: 0.2}), "ids": [0, 1]}, "name the index"),
    ],
)
def test_labels_that_do_not_match_are_named(fields, message):
    with pytest.raises(InvalidRequest, match=message):
        decide(**fields)


@pytest.mark.parametrize("as_map", [dict, pd.Series])
def test_a_map_bounds_the_arms_that_it_names(as_map):
    model = {"ids": ["a", 7, "c"], "means": [0.9, 0.1, 0.2]}
    expected = decide(guardrails={"floor": [0, 0.3, 0], "cap": [0.5, 1, 1]}, **model)
    assert decide(guardrails={"floor": as_map({"7": 0.3}), "cap": {"a": 0.5}}, **model) == expected
    assert expected.ids == model["ids"]
    assert expected.probabilities[:2].tolist() == [0.5, 0.3]


@pytest.mark.parametrize(
    ("ids", "floor", "message"),
    [
        (["a", "b"], {"A": 0.1}, "guardrails.floor.A: is not one of"),
        (["a", "b"], {"a": 2}, "guardrails.floor.a: must be a probability"),
        (["a", "b"], {"a": "0.1"}, "guardrails.floor.a: must be one number"),
        ([1, "1"], {"1": 0.1}, "a number and its text"),
        (None, {"2": 0.1}, "an index from 0 to 1"),
    ],
)
def test_a_bad_map_is_named(ids, floor, message):
    with pytest.raises(InvalidRequest, match=message):
        decide(guardrails={"floor": floor}, ids=ids, means=[0.1, 0.2])


@pytest.mark.parametrize("seed", range(20))
def test_the_least_budget_named_is_accepted(seed):
    request = {"model": {"kind": "bandit", "means": np.random.default_rng(seed).random(4)}}
    request["guardrails"] = {"floor": 0.07}
    with pytest.raises(InvalidRequest) as refused:
        gapweight.decide(**request, regret_budget=0)
    least = float(str(refused.value).split()[-1])
    assert gapweight.decide(**request, regret_budget=least).expected_gap <= least
