"""`regret_budget` and curves, which reuse work, against plain solves."""

import numpy as np
import pytest

import gapweight
from gapweight.solvers.pc_igw.dp import DynamicCovers
from tests.solvers.pc_igw.reference import random_model


def variant(seed):
    """By turns: `dp` twice, `lp`, and a cost limit."""
    model = random_model(seed, 4, 4, 3)
    if seed % 4 == 3:
        model |= {"costs": np.tile([0.0, 1, 2], (4, 1)), "cost_limit": 7.0}
    return {"model": model, "solver": "lp" if seed % 4 > 1 else "dp"}


@pytest.mark.parametrize("seed", range(32))
def test_the_budget_is_crossed_and_its_gamma_gives_the_same_reply(seed):
    request = variant(seed)
    budget = gapweight.decide(**request, gamma=1e-3).expected_gap * 0.8 / 2 ** (seed % 9)
    decision = gapweight.decide(**request, regret_budget=budget, key="k")
    assert decision == gapweight.decide(**request, gamma=decision.gamma, key="k")
    assert decision.expected_gap <= budget
    if decision.expected_gap < 0.99 * budget:
        nearby = decision.gamma * np.geomspace(0.989, 1.011, 7)
        assert max(gapweight.decide(**request, gamma=g).expected_gap for g in nearby) > budget


def test_a_budget_takes_few_solves(monkeypatch):
    bases, cover = [], DynamicCovers.cover
    monkeypatch.setattr(DynamicCovers, "cover", lambda *args: bases.append(0) or cover(*args))
    for seed in range(12):
        gapweight.decide(random_model(seed, 10, 20, 4), regret_budget=10.0 ** -(seed % 4) / 2)
    assert len(bases) <= 3.5 * 12


@pytest.mark.parametrize("seed", range(6))
def test_a_search_that_starts_from_a_sample_of_targets_keeps_the_same_promises(seed):
    model = random_model(6 * seed, 16, 48, 3)
    budget = gapweight.decide(model, gamma=1).expected_gap * 0.7 / 4**seed
    decision = gapweight.decide(model, regret_budget=budget, key="k")
    assert 0.99 * budget <= decision.expected_gap <= budget
    assert decision == gapweight.decide(model, gamma=decision.gamma, key="k")


def test_a_budget_that_never_binds_gives_uniform_play():
    decision = gapweight.decide(random_model(0), regret_budget=1e3)
    np.testing.assert_allclose(decision.probabilities, 1 / len(decision.gaps), rtol=1e-4)


def test_a_budget_of_zero_is_met_only_where_all_policies_tie():
    model = random_model(0)
    with pytest.raises(ValueError, match="least expected gap"):
        gapweight.decide(model, regret_budget=0)
    model["rewards"] = np.zeros((3, 2))
    assert gapweight.decide(model, regret_budget=0).expected_gap == 0


@pytest.mark.parametrize("seed", range(16))
def test_each_point_of_a_curve_is_what_decide_gives(seed):
    request = variant(seed)
    if request["solver"] == "dp":
        request["model"] = random_model(seed, 7, 12, 3)
    request["model"]["return_range"] = 100
    for point in gapweight.analyze(**request, gammas=np.geomspace(0.1, 1e6, 12)).curve:
        decision = gapweight.decide(**request, gamma=point.gamma)
        assert point.expected_gap == pytest.approx(decision.expected_gap, rel=1e-7)
        assert point.value == pytest.approx(decision.certificate.value)
