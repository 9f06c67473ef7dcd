"""The budget search, the allowed set, and `/analyze`."""

import math

import numpy as np
import pytest
from scipy.optimize import linprog

import gapweight
from gapweight.solvers.allowed import fill
from gapweight.solvers.budget import BudgetTooSmall, find_crossing

SPAN = (1e-6, 1e15)


@pytest.mark.parametrize(
    "gap_at",
    [
        lambda gamma: 1 / (1 + gamma),
        lambda gamma: (2 + math.sin(9 * math.log(gamma))) / (1 + gamma),
        lambda gamma: 1.0 if gamma < 777 else 0.0,
        lambda gamma: gamma / (1 + gamma),
    ],
    ids=["smooth", "wavy", "step", "rising"],
)
def test_the_search_ends_at_a_crossing_on_the_safe_side(gap_at):
    gamma = find_crossing(gap_at, 0.01, 1.0, SPAN, 1e-9)
    assert gap_at(gamma) <= 0.01 < max(gap_at(gamma * (1 - 1e-6)), gap_at(gamma * (1 + 1e-6)))


def test_the_ends_of_the_search():
    assert find_crossing(lambda gamma: 0.0, 0.0, 1.0, SPAN, 1e-9) == SPAN[0]
    with pytest.raises(BudgetTooSmall) as raised:
        find_crossing(lambda gamma: 2 + 1 / gamma, 1.0, 1.0, SPAN, 1e-9)
    assert raised.value.least == pytest.approx(2)


def test_fill_matches_an_lp():
    rng = np.random.default_rng(0)
    for _ in range(100):
        values, floor, cap = (
            rng.integers(0, 3, 6) * 1.0,
            rng.random(6) / 6,
            1 / 6 + rng.random(6) / 4,
        )
        p = fill(values, floor, cap)
        best = linprog(-values, A_eq=np.ones((1, 6)), b_eq=[1], bounds=np.c_[floor, cap])
        assert p @ values == pytest.approx(-best.fun)
        assert p.sum() == pytest.approx(1)
        assert ((floor <= p) & (p <= cap)).all()


def test_a_curve_is_the_single_solves_in_the_order_asked():
    fields = {"model": gapweight.Bandit(means=[0.1, 0.3, 0.2]), "guardrails": {"floor": 0.1}}
    curve = gapweight.analyze(**fields, gammas=[50, 2, 50]).curve
    assert [point.gamma for point in curve] == [50, 2, 50]
    for point in curve:
        decision = gapweight.decide(**fields, gamma=point.gamma)
        assert (point.value, point.expected_gap) == (
            decision.certificate.value,
            decision.expected_gap,
        )


def test_the_best_gamma_balances_the_two_terms_of_regret():
    analysis = gapweight.analyze(
        gapweight.Bandit(means=[0.1, 0.3]), rounds=10**6, estimation_error=4
    )
    assert analysis.best_gamma == pytest.approx(math.sqrt(10**6 / 4 / 4), rel=0.3)
    assert analysis.regret_estimate == pytest.approx(2 * math.sqrt(10**6 / 4 * 4), rel=0.05)


def test_no_curve_promises_negative_regret():
    model = gapweight.Finite(
        family="bernoulli", models=[[0.6, 0.5], [0.5, 0.6]], weights=[0.5, 0.5]
    )
    assert gapweight.analyze(model).curve[-1].value < 0
    for gammas in (None, [1, 1e3, 1e6]):
        analysis = gapweight.analyze(model, gammas=gammas, rounds=10_000, estimation_error=1)
        assert analysis.best_gamma <= analysis.regret_estimate <= 1e3


@pytest.mark.parametrize("rounds", [1, 10**15])
def test_the_default_curve_reaches_the_best_gamma(rounds):
    model = gapweight.Bandit(means=[0.10, 0.12, 0.07])
    best = gapweight.analyze(model, rounds=rounds, estimation_error=500).best_gamma
    assert 0.6 < best / (2 * rounds / (4 * 500)) ** 0.5 < 1.7


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"gammas": [1, 0]}, r"gammas\[1\]"),
        ({"gammas": np.ones(1001)}, "limit of 1,000"),
        ({"rounds": 10}, "estimation_error"),
        ({"estimation_error": 1}, "rounds"),
        ({"radius": 1}, "radius: does not apply"),
    ],
)
def test_analyze_refusals(fields, words):
    with pytest.raises(gapweight.InvalidRequest, match=words):
        gapweight.analyze(gapweight.Bandit(means=[0.1, 0.3]), **fields)
