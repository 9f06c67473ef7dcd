"""Counts in, a traffic split out."""

import numpy as np
import pytest

import gapweight

NO_FLOOR = {"floor": 0}


def split(means, counts, variances=None, **fields):
    model = gapweight.Bandit(means=means, counts=counts, variances=variances)
    return gapweight.decide(model=model, **fields).probabilities


@pytest.mark.parametrize("objective", ["maximize", "minimize"])
@pytest.mark.parametrize("placeholder", [0, 1, -7, None, np.nan])
@pytest.mark.parametrize("variances", [None, [0.02, 0.02, 0]])
def test_a_new_arm_shares_with_the_leader_whatever_its_mean(objective, placeholder, variances):
    p = split([0.02, 0.025, placeholder], [50_000, 50_000, 0], variances, objective=objective)
    assert p[2] == pytest.approx(0.5, abs=0.01)


def test_averages_may_be_missing_only_where_they_do_not_exist():
    counts = [0, 1, 50]
    gaps = split(np.array([np.nan, 3, 2]), counts, [None, np.nan, 4])
    assert gaps.tolist() == split([0, 3, 2], counts, [0, 0, 4]).tolist()
    with pytest.raises(gapweight.InvalidRequest, match=r"means\[1\].*null"):
        split([None, None, 0.5], counts)


def test_no_data_gives_an_even_split():
    assert split([0, 0.9, 0.2], [0, 0, 0]) == pytest.approx([1 / 3] * 3)
    assert split([0, 9, 2], [0, 0, 0], [0, 0, 0]) == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("rate", [0.001, 0.02, 0.2])
def test_no_clicks_in_three_views_is_no_evidence(rate):
    assert split([rate, 0], [100_000, 3])[1] > 0.3


@pytest.mark.parametrize("variances", [None, [1e-4, 0]])
def test_no_interval_rules_out_an_arm_after_a_few_views(variances):
    assert split([0.999, 0], [1e6, 4], variances)[1] > 0


def test_rates_of_a_tenth_of_a_percent():
    early, late = (split([0.001, 0.0012, 0.0008], [n] * 3) for n in (1e4, 1e7))
    assert early[1] > early[0] > early[2] > 0.05
    assert late[1] > 0.999


def test_an_arm_with_no_purchase_yet_is_still_explored():
    assert split([2.1, 0], [5000, 30], [185, 0])[1] > 0.02


def test_unknown_variances_of_rates_are_those_of_rates():
    means, counts = [0.1, 0.104, 0.098], [500] * 3
    assert split(means, counts, [0, 0, 0]) == pytest.approx(split(means, counts), abs=0.02)
    assert split(means, counts) == pytest.approx([0.32, 0.42, 0.26], abs=0.04)


@pytest.mark.parametrize("variances", [[0, 0], [1e-300, 1e-300], [1e-6, 0]])
def test_five_equal_rewards_prove_no_variance_of_zero(variances):
    assert 1e6 * split([0, -0.1], [1e6, 5], variances)[1] > 100


def test_one_bad_reward_rules_no_arm_out_for_good():
    assert split([0, -5], [1e4, 1], [1e-4, None], guardrails=NO_FLOOR)[1] > 1e-3


def test_two_conversions_in_three_win_no_test():
    assert split([2 / 3, 0.1], [3, 1000]).min() > 0.01


@pytest.mark.parametrize("objective", ["maximize", "minimize"])
def test_a_rare_jackpot_is_found(objective):
    """One arm pays nothing. The other costs 0.1, and wins 10 one time in ten."""
    rng, sign, found = np.random.default_rng(0), 1 if objective == "maximize" else -1, 0
    for _ in range(40):
        counts, wins = np.zeros(2), 0
        for _ in range(50):
            rate = wins / max(counts[1], 1)
            means, variances = [0, sign * (10 * rate - 0.1)], [0, 100 * rate * (1 - rate)]
            p = split(means, counts, variances, objective=objective)
            pulls = rng.multinomial(6, p)
            counts, wins = counts + pulls, wins + rng.binomial(pulls[1], 0.1)
        found += p[1] > 0.5
    assert found >= 34


@pytest.mark.parametrize("objective", ["maximize", "minimize"])
def test_errors_give_the_split_of_the_counts_behind_them(objective):
    means, counts = np.array([2.0, 2.1, 1.9, 1.0]), np.array([9e3, 2e4, 4e3, 5e3])
    model = gapweight.Bandit(means=means, errors=np.sqrt(150 / counts))
    p = gapweight.decide(model, objective=objective).probabilities
    assert p == pytest.approx(split(means, counts, [150] * 4, objective=objective), abs=0.02)
    cents = gapweight.Bandit(means=100 * means - 7, errors=100 * model.errors)
    assert gapweight.decide(cents, objective=objective).probabilities == pytest.approx(p)


def test_an_error_of_zero_rules_no_arm_out():
    model = gapweight.Bandit(means=[0.1, 0], errors=[0.01, 0])
    assert gapweight.decide(model, guardrails=NO_FLOOR).probabilities[1] > 0.01


def test_a_neglected_arm_comes_back():
    early, late = (split([0.1, 0.01], [n, 100], guardrails=NO_FLOOR)[1] for n in (300, 1e6))
    assert early == 0 < late


@pytest.mark.parametrize(("unit", "origin"), [(100, 0), (1e-6, 0), (1e9, 0), (1.8, 32), (-1, 0)])
def test_the_unit_of_reward_does_not_change_the_split(unit, origin):
    rng = np.random.default_rng(0)
    objective = "maximize" if unit > 0 else "minimize"
    for _ in range(100):
        means, variances = rng.choice([0, 1.9, 2, 2.3], 4), rng.choice([0, 30, 180], 4)
        counts = rng.choice([0, 1, 40, 5000], 4)
        counts[0], variances[0] = 40, 30
        rescaled = split(unit * means + origin, counts, unit**2 * variances, objective=objective)
        assert rescaled == pytest.approx(split(means, counts, variances), abs=1e-6)


def test_failure_rates_mirror_success_rates():
    rates, counts = np.array([0.02, 0.03, 0]), [900, 700, 20]
    assert split(rates, counts, objective="minimize") == pytest.approx(split(1 - rates, counts))


@pytest.mark.parametrize("divergence", ["squared", "hellinger", "kl"])
def test_the_intervals_reproduce_the_decision(divergence):
    model = {"kind": "bandit", "means": [0.1, 0.11, 0], "divergence": divergence}
    counted = {**model, "counts": [900, 900, 9]}
    counted = gapweight.decide(counted, guardrails=NO_FLOOR, include=["intervals"])
    boxed = gapweight.decide(model=model | dict(counted.intervals), gamma=counted.gamma)
    assert counted.probabilities.tolist() == boxed.probabilities.tolist()
    assert counted.certificate == boxed.certificate
    assert counted.probabilities == pytest.approx(split(model["means"], [900, 900, 9]), abs=0.06)


@pytest.mark.parametrize(
    ("model", "fields", "words"),
    [
        ({"means": [2.5, 3], "counts": [5, 5]}, {}, r"means\[0\].*variances"),
        ({"means": [12, 13], "counts": [500, 500], "variances": [0, 0]}, {}, "variances.*send"),
        ({"errors": [0, 0]}, {}, "errors.*all be 0"),
        ({"errors": [1, -1]}, {}, r"errors\[1\]"),
        ({"errors": [1]}, {}, r"errors.*\[2\]"),
        ({"errors": [1, 1], "counts": [5, 5]}, {}, "errors.*`counts`"),
        ({"errors": [1, 1], "upper": 1}, {}, "upper.*`errors`"),
        ({"reserve": 1.5}, {"gamma": 1}, "reserve.*at most 1"),
        ({"counts": [5, -1]}, {}, r"counts\[1\]"),
        ({"counts": [5]}, {}, r"counts.*\[2\]"),
        ({"variances": [1, 1]}, {"gamma": 1}, "variances.*needs `counts`"),
        ({"counts": [5, 5], "lower": 0}, {}, "lower"),
        ({"counts": [5, 5]}, {"strategy": "squarecb"}, "counts.*`means` alone"),
        ({"means": [0, 0.5], "divergence": "kl"}, {"gamma": 1}, r"means\[0\].*strictly"),
        ({}, {"gamma": 1, "include": ["intervals"]}, "include.*counts"),
    ],
)
def test_refusals(model, fields, words):
    with pytest.raises(gapweight.InvalidRequest, match=words):
        gapweight.decide(model={"kind": "bandit", "means": [0.1, 0.2], **model}, **fields)
