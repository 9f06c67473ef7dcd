"""`cost_limit`, and the LP written for audit."""

import highspy
import numpy as np
import pytest

import gapweight
from gapweight.kinds.tabular_mdp import load_limit
from gapweight.mdp.load import load_mdp
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.pc_igw.limited import LimitedCovers
from tests.solvers.pc_igw.reference import Tables, check_reply, random_model, ratios

BOTH = ["policies", "cover"]


def spending(model, policies=None):
    tables = Tables(model)
    flows = tables.occupancy(tables.every_policy() if policies is None else policies)
    return (flows * tables.costs).sum((1, 2, 3))


def limited_model(seed, share):
    """The limit lies `share` of the way from the least cost to the greatest."""
    model, rng = random_model(seed, 3, 2 + seed % 2, 2), np.random.default_rng([seed, 1])
    costs = rng.normal(size=model["rewards"].shape)
    model["costs"] = (costs > 0) * 1.0 if seed % 3 == 0 else costs
    spent = spending(model)
    return {**model, "cost_limit": spent.min() + share * np.ptp(spent)}


@pytest.mark.parametrize("seed", range(24))
def test_ratios_are_the_best_over_all_mixtures_within_the_limit(seed):
    model = limited_model(seed, [0, 0.1, 0.4, 1.5][seed // 6])
    gamma = 10.0 ** (seed % 5)
    decision = gapweight.decide(model, gamma=gamma, include=BOTH)
    value, best = Tables(model).best_mixtures(gamma)
    assert (decision.solver, decision.choice.policy) == ("lp", None)
    assert decision.optimal_value == pytest.approx(value)
    np.testing.assert_allclose(ratios(decision), best, rtol=1e-6, atol=1e-10)
    assert spending(model, decision.policies).max() <= model["cost_limit"] + 1e-12
    check_reply(model, decision)


@pytest.mark.parametrize("seed", range(6))
def test_highs_alone_reaches_those_ratios(seed):
    model = limited_model(seed, 0.3)
    typed = gapweight.TabularMDP(**model)
    mdp = load_mdp(typed, 1.0)
    solver = LimitedCovers(mdp, load_limit(typed, mdp, Deadline()), Deadline())
    value, best = Tables(model).best_mixtures(50)
    for triple, flows in solver.simplex_flows(2 * best.size / 50 / solver.unit):
        gap = value - Tables(model).values(flows[None])[0]
        assert flows.item(triple) / (2 * best.size + 50 * gap) == pytest.approx(best.item(triple))


@pytest.mark.parametrize("gamma", [1e-100, 1e12, 1e100])
@pytest.mark.parametrize(("reward", "cost"), [(1, 1), (1e-300, 1e99), (1e99, 1e-300)])
def test_the_limit_holds_at_extreme_scales(gamma, reward, cost):
    for seed in range(4):
        model = limited_model(seed, 0.2)
        for name, unit in ("rewards", reward), ("costs", cost), ("cost_limit", cost):
            model[name] = model[name] * unit
        decision = gapweight.decide(model, gamma=gamma, include=BOTH)
        assert spending(model, decision.policies).max() <= model["cost_limit"] + 1e-12 * cost


def test_a_limit_that_never_binds_changes_nothing():
    model = random_model(6, 4, 4, 3)
    free = gapweight.decide(model, gamma=200)
    loose = gapweight.decide({**model, "costs": np.ones((4, 3)), "cost_limit": 99}, gamma=200)
    np.testing.assert_allclose(loose.probabilities, free.probabilities)


def test_a_limit_too_low_is_refused_with_a_least_cost_that_can_be_sent_back():
    model = limited_model(1, -0.01)
    with pytest.raises(ValueError, match="cost_limit: cannot be met") as refusal:
        gapweight.decide(model, gamma=10)
    least = float(str(refusal.value).split()[-1])
    assert least == pytest.approx(spending(model).min())
    decision = gapweight.decide({**model, "cost_limit": least, "return_range": 50}, gamma=10)
    assert decision.certificate.value is None


@pytest.mark.parametrize("ending", ["lp", "mps"])
@pytest.mark.parametrize("model", [random_model(2), limited_model(1, 0.2)], ids=["free", "limit"])
def test_the_written_program_has_the_covers_ratio_as_its_optimum(tmp_path, ending, model):
    best = ratios(gapweight.decide(model, gamma=70, include=["cover"]))
    path = tmp_path / f"target.{ending}"
    for target in np.argwhere(np.broadcast_to(Tables(model).available, best.shape)):
        gapweight.write_lp(path, model, gamma=70, target=tuple(target))
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.readModel(str(path))
        highs.run()
        assert highs.getObjectiveValue() == pytest.approx(2 * best.size * best[tuple(target)])


@pytest.mark.parametrize("target", [(3, 0, 0), (0, -1, 0), (0, 0), (0.5, 0, 0), (0, 2, 0)])
def test_a_target_that_is_not_in_the_model_is_refused(tmp_path, target):
    model = {**random_model(0), "terminal": [2]}
    with pytest.raises(ValueError, match="target"):
        gapweight.write_lp(tmp_path / "a.lp", model, gamma=1, target=target)
