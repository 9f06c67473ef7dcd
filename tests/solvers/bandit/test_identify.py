"""The strategy `identify`."""

import numpy as np
import pytest
from scipy.optimize import brentq

import gapweight
from fixtures.looks import World, looks
from gapweight.solvers.bandit import identify

MODEL = gapweight.Experiment(
    arm=["best", "close", "far", "hopeless"],
    visitors=[10_000] * 4,
    conversions=[600, 560, 480, 200],
)


def split(model=MODEL, **options):
    return gapweight.decide(model, strategy="identify", **options)


def test_traffic_goes_to_the_leader_and_its_nearest_rivals():
    best, close, far, hopeless = split().probabilities
    assert best > close > 0.4 > 0.1 > far > hopeless > 0
    costs = split(objective="minimize").probabilities
    assert costs[3] > costs[2] > 0.4


def test_level_arms_and_any_two_arms_are_split_evenly():
    assert split(
        {"kind": "experiment", "ids": [1, 2, 3], "arm": []}
    ).probabilities == pytest.approx(1 / 3)
    two = split(guardrails={"excluded": ["close", "far"]}).probabilities
    assert two == pytest.approx([0.5, 0, 0, 0.5])
    assert split(guardrails={"excluded": MODEL.arm.names[1:]}).probabilities[0] == 1


def test_a_clear_leader_gets_the_norm_of_its_rivals_shares():
    shares = identify.shares(np.array([0, 9, 0.3, -0.2]), np.ones(4))
    assert shares[1] == pytest.approx(np.linalg.norm(shares[[0, 2, 3]]), rel=1e-3)


def test_bounds_keep_the_free_shares_in_proportion():
    rng = np.random.default_rng(0)
    for _ in range(50):
        weights = rng.dirichlet(np.full(6, 0.5)) + 1e-6
        floor, cap = rng.uniform(0, 1 / 6, 6) * (rng.random(6) < 0.5), rng.uniform(1 / 6, 0.5, 6)
        scale = brentq(lambda x: np.clip(x * weights, floor, cap).sum() - 1, 0, 1e7)  # noqa: B023
        expected = np.clip(scale * weights, floor, cap)
        assert identify.within(weights, floor, cap) == pytest.approx(expected, abs=1e-9)


def test_guardrails_a_budget_and_slots_hold():
    free = split()
    bounded = split(guardrails={"floor": 0.05, "cap": {"best": 0.3}}, slots=4)
    assert (bounded.probabilities[0], bounded.probabilities[3]) == (0.3, 0.05)
    assert sorted(choice.index for choice in bounded.slate) == [0, 1, 2, 3]
    assert split(regret_budget=1).probabilities.tolist() == free.probabilities.tolist()
    budget = free.expected_gap / 3
    assert budget * 0.999 < split(regret_budget=budget).expected_gap <= budget


def test_the_certificate_is_the_worst_case_of_this_split_over_the_intervals():
    reply = split(include=["intervals"])
    p, means, gamma = reply.probabilities, reply.intervals.means, reply.gamma
    grid = np.linspace(reply.intervals.lower, reply.intervals.upper, 2001)
    loss = -p * grid - gamma * p * (grid - means) ** 2
    worst = max((loss + grid * best).max(axis=0).sum() for best in np.eye(4))
    assert reply.certificate.value == pytest.approx(worst, rel=1e-3)
    assert reply.certificate.lower < reply.certificate.value
    assert reply.expected_gap == pytest.approx(p @ (means.max() - means))
    curve = gapweight.analyze(MODEL, strategy="identify").curve
    gaps = [point.expected_gap for point in curve]
    assert gaps[0] == pytest.approx(reply.expected_gap)
    assert gaps == sorted(gaps, reverse=True)


def test_a_winner_comes_sooner_than_on_an_even_split():
    world = World([0.05, 0.03, 0.03, 0.02, 0.02, 0.06], [8000] * 40)

    def periods(strategy):
        rng = np.random.default_rng(1)
        runs = (map(gapweight.report, looks(world, strategy, rng)) for _ in range(20))
        return np.mean([next(j for j, r in enumerate(run, 1) if r.winner == 5) for run in runs])

    assert periods("identify") < 0.7 * periods(None)
