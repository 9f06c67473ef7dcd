"""Both solvers against brute force, each other, and the policies that they return."""

import numpy as np
import pytest

import gapweight
from gapweight.mdp.load import load_mdp
from gapweight.solvers.backends import spare_core
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.pc_igw import dp
from gapweight.solvers.pc_igw.lp import LinearCovers
from tests.solvers.pc_igw.reference import Tables, as_sparse, check_reply, random_model, ratios

BOTH = ["policies", "cover"]


@pytest.mark.parametrize("solver", ["dp", "lp"])
@pytest.mark.parametrize("seed", range(60))
def test_ratios_are_the_best_over_all_policies(seed, solver):
    model = random_model(seed, *[(3, 3, 2), (4, 2, 3), (2, 4, 3), (5, 2, 2)][seed // 15])
    gamma = 10.0 ** np.random.default_rng(seed).uniform(-2, 6)
    decision = gapweight.decide(model, gamma=gamma, solver=solver, include=BOTH)
    value, best = Tables(model).brute_force(gamma)
    assert decision.solver == solver
    assert decision.optimal_value == pytest.approx(value)
    np.testing.assert_allclose(ratios(decision), best, rtol=1e-9)
    check_reply(model, decision)


@pytest.mark.parametrize("seed", range(12))
def test_highs_alone_reaches_the_ratios_of_dp(seed):
    """Before any verification, on MDPs with more targets than there are lanes."""
    model = random_model(seed, 6, 11, 3)
    solver = LinearCovers(load_mdp(gapweight.TabularMDP(**model), 1.0), Deadline())
    base = 10.0 ** (seed % 4 - 2)
    by_dp = dp.DynamicCovers(solver.mdp, Deadline()).routes(base)
    by_lp = solver.simplex_routes(base)
    np.testing.assert_allclose(by_lp.ratios(base), by_dp.ratios(base), rtol=1e-6)
    check_reply(model, gapweight.decide(model, gamma=400 / base, include=BOTH))


@pytest.mark.parametrize("solver", ["dp", "lp"])
@pytest.mark.parametrize("gamma", [1e-100, 1e-9, 1e13, 1e100])
@pytest.mark.parametrize("unit", [1e-300, 1, 1e99])
def test_extreme_scales_still_cover_every_reachable_triple(solver, gamma, unit):
    for seed in range(6):
        model = random_model(seed)
        reachable = Tables(model).brute_force(1.0)[1] > 0
        model["rewards"] = model["rewards"] * unit
        decision = gapweight.decide(model, gamma=gamma, solver=solver, include=BOTH)
        flows = Tables(model).occupancy(decision.policies)
        np.testing.assert_array_equal(flows.max(0) > 0, reachable)
        np.testing.assert_array_equal(decision.cover.member >= 0, reachable)


@pytest.mark.parametrize("solver", ["dp", "lp"])
@pytest.mark.parametrize("chance", [1e-11, 1e-150])
def test_a_rare_state_gets_its_best_route(solver, chance):
    moves = [[[1, chance], [1, 3 * chance]], [[0, 1], [0, 1]]]
    model = {**random_model(0, 3, 2, 2), "transitions": moves, "rewards": [[0.1, 0], [0, 0.05]]}
    decision = gapweight.decide(model, gamma=10, solver=solver, include=BOTH)
    np.testing.assert_allclose(ratios(decision), Tables(model).brute_force(10)[1], rtol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_sparse_and_dense_give_the_same_reply(seed):
    model = random_model(seed, 4, 6, 3)
    sparse = as_sparse(model, np.random.default_rng(seed))
    fields = {"gamma": 300, "key": "k", "include": BOTH}
    assert gapweight.decide(sparse, **fields) == gapweight.decide(model, **fields)


def test_minimize_mirrors_maximize():
    model = random_model(3, 4, 5, 3)
    gain = gapweight.decide(model, gamma=300, key="k")
    model["rewards"] = -model["rewards"]
    loss = gapweight.decide(model, gamma=300, key="k", objective="minimize")
    assert loss.optimal_value == -gain.optimal_value
    assert loss.choice == gain.choice
    np.testing.assert_array_equal(loss.gaps, gain.gaps)


def test_a_second_thread_changes_no_bit(monkeypatch):
    model = random_model(6, 8, 40, 3)
    monkeypatch.setattr(dp, "_ENTRIES_BETWEEN_CHECKS", 1)
    monkeypatch.setattr(dp, "_BLOCK_STEPS", 3)
    monkeypatch.setattr(dp, "_BLOCK_STATES", 8)
    replies = []
    for free in (False, True):
        monkeypatch.setattr(spare_core, "_core_is_free", lambda free=free: free)
        replies.append(gapweight.decide(model, gamma=1e4, key="k", include=BOTH))
    assert replies[0] == replies[1]
    check_reply(model, replies[1])


def test_an_episode_that_starts_in_a_terminal_state_has_one_policy():
    model = {**random_model(0), "initial": 2, "terminal": [2]}
    limited = {**model, "costs": np.ones((3, 2)), "cost_limit": 0}
    for each, solver in (model, "dp"), (model, "lp"), (limited, "lp"):
        decision = gapweight.decide(each, gamma=5, solver=solver, include=BOTH)
        assert (decision.optimal_value, decision.probabilities.tolist()) == (0, [1])
        assert (decision.cover.member == -1).all()
