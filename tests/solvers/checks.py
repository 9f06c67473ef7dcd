"""Assertions that the tests of several kinds share."""

import numpy as np
import pytest

import gapweight


def assert_refused(loc, words, **request):
    with pytest.raises(gapweight.InvalidRequest) as refusal:
        gapweight.decide(**request)
    fault = refusal.value.detail[0]
    assert tuple(fault["loc"][1:]) == loc
    assert words in fault["msg"]


def assert_budget_is_met(model, budget, **fields):
    """The gap keeps to the budget, and sending the γ found gives the same distribution."""
    found = gapweight.decide(model, regret_budget=budget, **fields)
    again = gapweight.decide(model, gamma=found.gamma, **fields)
    assert found.expected_gap <= budget
    assert np.array_equal(found.probabilities, again.probabilities)
    return found


def assert_is_distribution(decision):
    assert decision.probabilities.min() >= 0
    assert decision.probabilities.sum() == pytest.approx(1, abs=1e-12)
    assert decision.certificate.value is None or decision.certificate.value >= 0


def climb(objective, start, rng, steps=300):
    """The largest value that a random search finds, with steps of many sizes."""
    best, value = start, objective(start)
    for _ in range(steps):
        moved = rng.random(best.shape) < rng.choice([0.2, 1.0])
        trial = best + moved * rng.normal(size=best.shape) * 10 ** rng.uniform(-4, 0)
        if (score := objective(trial)) > value:
            best, value = trial, score
    return value
