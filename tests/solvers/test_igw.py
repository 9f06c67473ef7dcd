"""Inverse gap weighting, its guardrails, budgets and the array call."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq, minimize

import gapweight

STRATEGIES = ["dec", "igw", "squarecb"]


def decide(means, **fields):
    return gapweight.decide(model={"kind": "bandit", "means": means}, **fields)


def worst_case(means, p, gamma):
    """The adversary's problem, by a general optimiser, for each arm that it could make best."""

    def loss(f, best):
        return -(f[best] - p @ f - gamma * p @ (f - means) ** 2)

    return max(-minimize(loss, means, (best,), tol=1e-12).fun for best in range(len(p)))


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("guardrails", [None, {"floor": 0.1, "cap": 0.5}])
def test_the_certificate_is_the_worst_case(strategy, guardrails):
    rng = np.random.default_rng(0)
    for gamma in (0.5, 8, 60):
        means = rng.normal(size=4)
        decision = decide(means, gamma=gamma, strategy=strategy, guardrails=guardrails)
        p, certificate = decision.probabilities, decision.certificate
        assert certificate.value == pytest.approx(worst_case(means, p, gamma), rel=1e-6)
        assert certificate.lower <= certificate.value
        assert decision.expected_gap == pytest.approx(means.max() - p @ means)


def test_clipped_weights_match_a_root_finder():
    rng = np.random.default_rng(1)
    for _ in range(200):
        means, gamma = rng.normal(size=6).round(1), 10 ** rng.uniform(-1, 3)
        floor, cap = rng.choice([0, 0.02, 0.15], 6), rng.choice([0.2, 0.35, 1], 6)

        weights = 2 * gamma * (means.max() - means)

        def clipped(lam, weights=weights, floor=floor, cap=cap):
            return np.clip(1 / np.maximum(lam + weights, 1e-9), floor, cap)

        lam = brentq(lambda lam: clipped(lam).sum() - 1, -1e5, 1e5)
        decision = decide(
            means, gamma=gamma, strategy="igw", guardrails={"floor": floor, "cap": cap}
        )
        assert decision.probabilities == pytest.approx(clipped(lam), abs=1e-9)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_guardrails_hold_exactly_at_every_scale(strategy):
    rng = np.random.default_rng(2)
    for _ in range(300):
        size = rng.integers(3, 12)
        means = rng.normal(size=size).round(1) * 10.0 ** rng.integers(-100, 99)
        floor, cap = rng.choice([0, 0.3, 1], size) / size, rng.choice([1, 1.5, 3], size) / size
        gamma, guardrails = 10.0 ** rng.integers(-99, 99), {"floor": floor, "cap": cap}
        p = decide(means, gamma=gamma, strategy=strategy, guardrails=guardrails).probabilities
        assert (floor <= p).all()
        assert (p <= cap).all()
        assert abs(math.fsum(p) - 1) <= 1e-12


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_capped_leader_passes_its_traffic_to_the_next_best(strategy):
    decision = decide([3, 2, 1], gamma=1e30, strategy=strategy, guardrails={"cap": 0.6})
    assert decision.probabilities == pytest.approx([0.6, 0.4, 0])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_million_tied_arms_sum_to_one(strategy):
    means = np.zeros(1_000_003)
    means[:3] = 0.1
    assert abs(math.fsum(decide(means, gamma=7, strategy=strategy).probabilities) - 1) <= 1e-12


@pytest.mark.parametrize(
    ("guardrails", "words"),
    [
        ({"floor": 0.4}, "3 floors sum to 1.2"),
        ({"cap": [0.3, 0.3, 0.3]}, "3 caps sum to 0.9"),
        ({"cap": 0.4, "excluded": [0]}, "2 caps sum to 0.8"),
        ({"floor": [0, 0.5, 0], "cap": 0.4}, "floor of 0.5, above its cap of 0.4"),
        ({"floor": 5}, "from 0 to 1"),
        ({"floor": [0.1, 0.1]}, r"\[3\]"),
        ({"excluded": [0, 1, 2]}, "at least one must stay"),
        ({"excluded": ["0"]}, "index from 0 to 2"),
    ],
)
def test_guardrails_that_cannot_hold_are_refused(guardrails, words):
    with pytest.raises(gapweight.InvalidRequest, match=words):
        decide([1, 2, 3], gamma=1, guardrails=guardrails)


def test_an_excluded_arm_is_exempt_from_the_floor():
    decision = decide([1, 2, 9], gamma=50, guardrails={"floor": 0.5, "excluded": [2]})
    assert decision.probabilities.tolist() == [0.5, 0.5, 0]
    assert decision.expected_gap == 0.5


@pytest.mark.parametrize(
    "extra", [{}, {"divergence": "kl"}, {"lower": 0, "upper": 0.9}, {"counts": [9, 30, 12, 5]}]
)
@pytest.mark.parametrize("budget", [1e-7, 0.003, 0.05])
def test_a_budget_is_spent_and_its_gamma_replays(extra, budget):
    model = {"kind": "bandit", "means": [0.2, 0.5, 0.45, 0.1], **extra}
    decision = gapweight.decide(model=model, regret_budget=budget, key="k")
    assert decision.expected_gap <= budget
    assert gapweight.decide(model=model, gamma=decision.gamma, key="k") == decision
    if "counts" not in extra:  # Intervals can keep the gap under the budget at every γ.
        assert decision.expected_gap == pytest.approx(budget, rel=1e-6)


def test_a_budget_that_never_binds_gives_even_traffic():
    assert decide([0.1, 0.2], regret_budget=1).probabilities == pytest.approx([0.5, 0.5], abs=1e-5)


def test_a_budget_under_the_cost_of_the_floor_is_refused_with_that_cost():
    with pytest.raises(gapweight.InvalidRequest, match=r"budget.*possible is 0\.02(00001)?$"):
        decide([0.1, 0.2], regret_budget=0.01, guardrails={"floor": 0.2})


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "fields", [{}, {"objective": "minimize"}, {"guardrails": {"floor": 0.1, "excluded": ["c"]}}]
)
def test_the_array_call_equals_single_calls(strategy, fields):
    means = np.random.default_rng(3).random((60, 5)).round(1)
    keys, ids = np.array([f"view-{row}" for row in range(60)]), list("abcde") if fields else None
    before = means.copy()
    many = gapweight.decide_many(means, keys, gamma=9, strategy=strategy, ids=ids, **fields)
    assert (means == before).all()
    for row, key in enumerate(keys):
        model = gapweight.Bandit(means=means[row], ids=ids)
        one = gapweight.decide(model=model, gamma=9, key=key, strategy=strategy, **fields)
        assert many.probabilities[row].tolist() == one.probabilities.tolist()
        assert (many.choices[row], many.propensities[row]) == (
            one.choice.index,
            one.choice.propensity,
        )


@pytest.mark.parametrize(
    ("means", "keys", "words"),
    [
        ([[1, 2], [3, np.nan]], ["a", "b"], r"means\[1\]\[1\]"),
        ([[1, 2], [3, 4]], ["a"], "each of the 2 rows"),
        ([[1, 2], [3, 4]], ["a", 7], r"keys\[1\]"),
        ([[1, 2], [3, 4]], "ab", "keys"),
    ],
)
def test_the_array_call_names_the_row_at_fault(means, keys, words):
    with pytest.raises(gapweight.InvalidRequest, match=words):
        gapweight.decide_many(means, keys, gamma=1)
