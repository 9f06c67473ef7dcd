"""`tabular_mdp` with `counts`: its forms, its default strategy and its refusals."""

import numpy as np
import pytest

import gapweight
from gapweight.schemas import wire

DENSE = {
    "kind": "tabular_mdp",
    "horizon": 2,
    "counts": [[[3, 5], [0, 0]], [[0, 1], [0, 4]]],
    "rewards": [[0.5, 0], [0.25, 1]],
    "reward_range": [0, 1],
    "initial": 0,
}
COLUMNS = {"state": [0, 0, 0, 1, 1], "action": [0, 0, 0, 0, 1], "next": [0, 1, 1, 1, 1]}
COLUMNS["count"] = [3, 1, 4, 1, 4]
PAID = {"counts": COLUMNS | {"reward": [1, 1, 0, 0.25, 1]}, "rewards": None}
EMPTY = {name: [] for name in COLUMNS}


def decide(change, **fields):
    return gapweight.decide(DENSE | change, key="k", **fields)


@pytest.mark.parametrize("strategy", ["stepwise", "pc_igw", "pc_igw_theory"])
@pytest.mark.parametrize("change", [{"counts": COLUMNS}, PAID])
def test_every_form_gives_the_same_reply(change, strategy):
    assert decide(change, strategy=strategy) == decide({}, strategy=strategy)
    typed = gapweight.TabularMDP(**DENSE | change)
    sent = wire.loads(wire.dumps(typed.model_dump(), wire.JSON), wire.JSON)
    assert decide(sent, strategy=strategy) == decide({}, strategy=strategy)


@pytest.mark.parametrize("counts", [np.zeros((2, 2, 2)), EMPTY])
def test_no_data_at_all_gives_an_even_split(counts):
    decision = decide({"counts": counts, "rewards": np.full((2, 2), np.nan)})
    np.testing.assert_allclose(decision.choice.action_probabilities, 0.5)


@pytest.mark.parametrize("counts", [DENSE["counts"], COLUMNS, [DENSE["counts"]] * 2])
@pytest.mark.parametrize("gap", [None, np.nan])
def test_averages_may_be_missing_where_there_is_nothing_to_average(counts, gap):
    missing = {"rewards": [[0.5, gap], [0.25, 1]], "variances": [[0.1, gap], [0, 0]]}
    filled = {"variances": [[0.1, 0], [0, 0]]}
    assert decide({"counts": counts} | missing) == decide({"counts": counts} | filled)


def test_one_reward_has_no_variance():
    assert decide({"variances": [[0.1, 0], [None, 0]]}) == decide({"variances": [[0.1, 0], [0, 0]]})


def test_an_untried_action_may_hold_any_reward_and_an_average_any_round_off():
    assert decide({"rewards": [[0.5, -7], [0.25, 1 + 1e-9]]}) == decide({})


@pytest.mark.parametrize(
    ("change", "fields"),
    [
        ({}, {"gamma": 5}),
        ({}, {"regret_budget": 0.1}),
        ({}, {"solver": "lp"}),
        ({}, {"include": ["cover"]}),
        ({"costs": np.eye(2), "cost_limit": 1}, {}),
    ],
)
def test_what_needs_a_cover_selects_one(change, fields):
    assert decide(change, **fields).strategy == "pc_igw"
    with pytest.raises(gapweight.InvalidRequest, match="`stepwise` does not apply with `"):
        decide(change, strategy="stepwise", **fields)


def test_a_curve_is_that_of_the_cover():
    point = gapweight.analyze(DENSE, gammas=[50]).curve[0]
    assert point.value == decide({}, gamma=50).certificate.value < 2
    with pytest.raises(gapweight.InvalidRequest, match="does not apply with a curve"):
        gapweight.analyze(DENSE, strategy="stepwise")


def test_a_cover_from_counts_grows_greedy():
    more = {"counts": 1e4 * np.array(DENSE["counts"])}
    assert decide(more, solver="dp").expected_gap < decide({}, solver="dp").expected_gap / 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"counts": [[[3, 5], [0, 0]], [[0, -1], [0, 4]]]},
            r"\[1\]\[0\]\[1\]: at state 1, action 0",
        ),
        ({"counts": COLUMNS | {"count": [3, 1, 4, 1, -4]}}, r"count\[4\]: at state 1, action 1"),
        ({"rewards": [[0.5, 0], [0.25, 1.1]]}, "at state 1, action 1, the reward is outside"),
        (PAID | {"reward_range": [0.1, 1]}, r"reward\[2\]: at state 0, action 0, the reward"),
        ({"variances": [[-1, 0], [0, 0]]}, "at state 0, action 0, it must be at least 0"),
        ({"rewards": [[None, 0], [0, 0]]}, r"rewards\[0\]\[0\]"),
        ({"rewards": np.zeros((2, 2, 2))}, "rewards: must be .*like `counts`"),
        ({"variances": [[0, 0]]}, "variances: must be"),
        ({"reward_range": None}, "reward_range: must be"),
        ({"reward_range": [1, 1]}, "reward_range: must be"),
        ({"counts": np.zeros((2, 2, 3))}, "counts: must be"),
        ({"counts": None}, "send `transitions` or `counts`"),
        ({"transitions": np.full((2, 2, 2), 0.5)}, "not both"),
        ({"counts": None, "transitions": COLUMNS}, "belongs in `counts`"),
        ({"counts": None, "transitions": np.full((2, 2, 2), 0.5)}, "applies only with `counts`"),
    ],
)
def test_bad_counts_are_refused_at_their_fault(change, message):
    with pytest.raises(gapweight.InvalidRequest, match=message):
        decide(change)
