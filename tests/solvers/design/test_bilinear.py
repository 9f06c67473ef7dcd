import cvxpy as cp
import numpy as np
import pytest

import gapweight
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.bilinear import ListedPolicies
from tests.solvers.checks import assert_budget_is_met, assert_is_distribution, assert_refused
from tests.solvers.design.episodes import assert_explores

STRATEGIES = ["pc_igw", "pc_igw_theory"]


def bilinear(values, factors, **fields):
    return {"kind": "bilinear", "values": values, "factors": factors, "return_range": 1, **fields}


def problem(seed, count=40, horizon=3, width=4, **fields):
    rng = np.random.default_rng(seed)
    return bilinear(rng.random(count), rng.normal(size=(count, horizon, width)), **fields)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("gamma", [1, 1e4, 1e9])
def test_every_policy_is_explored_as_the_proof_needs(gamma, strategy):
    model = problem(1)
    decision = gapweight.decide(model, gamma=gamma, strategy=strategy)
    gaps = model["values"].max() - model["values"]
    assert assert_explores(decision, model["factors"], model["factors"], gaps) == pytest.approx(4)
    assert decision.expected_gap <= 1 / (2 * decision.eta)
    assert decision.probabilities[gaps.argmin()] >= 0.5


def test_the_design_matches_cvxpy():
    model = problem(2, horizon=1)
    gaps = model["values"].max() - model["values"]
    shrunk = model["factors"][:, 0] / np.sqrt(1 + 20 * gaps)[:, None]
    q = cp.Variable(len(gaps), nonneg=True)
    objective = cp.log_det(shrunk.T @ cp.diag(q) @ shrunk)
    cp.Problem(cp.Maximize(objective), [cp.sum(q) == 1]).solve(cp.CLARABEL)
    designs = ListedPolicies(model["factors"], gaps, Deadline()).design(20.0)
    np.testing.assert_allclose(designs.weights, q.value, atol=1e-3)


def test_one_hot_factors_reproduce_inverse_gap_weighting():
    """Each step's design is uniform, and the H of them share half of q."""
    gaps, factors = np.array([0.3, 0.0, 0.1, 0.6]), np.repeat(np.eye(4)[:, None], 3, axis=1)
    decision = gapweight.decide(bilinear(-gaps, factors), gamma=120)
    assert decision.eta == 120 / (3 * 4)
    lam = (1 / 8 + (gaps == 0) / 2) / decision.probabilities - decision.eta * gaps
    assert lam == pytest.approx(lam[0])
    assert 0.5 <= lam[0] <= 1


def test_theorem_7_2_on_policy():
    decision = gapweight.decide(problem(3, loss_bound=2), gamma=1e6, strategy="pc_igw_theory")
    constant = 3**3 * 2**2 * 4
    assert decision.eta == pytest.approx(1e6 / (3 * constant))
    assert decision.expected_gap < decision.certificate.value < 9 * constant / 1e6
    assert decision.certificate.gamma == 1e6
    assert decision.alpha is None


def test_theorem_7_2_off_policy_has_alpha_in_its_eta():
    decision = gapweight.decide(problem(3, on_policy=False), gamma=1e6, strategy="pc_igw_theory")
    constant = 3**4 * 4
    assert decision.alpha == pytest.approx(np.sqrt(18 * constant / 1e6))
    assert decision.eta == pytest.approx(decision.alpha * 1e6 / (6 * constant))
    assert decision.alpha < decision.certificate.value < np.sqrt(72 * constant / 1e6)


def test_off_policy_under_the_theorems_least_gamma_forces_half_the_episodes():
    decision = gapweight.decide(problem(3, on_policy=False), gamma=1e4, strategy="pc_igw_theory")
    assert decision.alpha == 0.5 < decision.certificate.value <= 1


@pytest.mark.parametrize("on_policy", [True, False])
def test_pc_igw_reports_the_gamma_at_which_the_theorem_plays_the_same(on_policy):
    model = problem(4, on_policy=on_policy)
    plain = gapweight.decide(model, gamma=900)
    theory = gapweight.decide(model, gamma=plain.certificate.gamma, strategy="pc_igw_theory")
    np.testing.assert_allclose(theory.probabilities, plain.probabilities, atol=1e-5)
    assert theory.certificate.value == pytest.approx(plain.certificate.value)


@pytest.mark.parametrize("on_policy", [True, False])
def test_the_unit_of_reward_is_immaterial(on_policy):
    model = problem(5, on_policy=on_policy)
    cents = model | {"values": 100 * model["values"], "return_range": 100}
    one, other = gapweight.decide(model, gamma=900), gapweight.decide(cents, gamma=9)
    np.testing.assert_allclose(other.probabilities, one.probabilities, atol=1e-6)
    assert other.certificate.value == pytest.approx(100 * one.certificate.value)
    assert other.certificate.gamma == pytest.approx(100 * one.certificate.gamma)


def test_only_the_span_of_the_factors_counts():
    model = problem(6)
    wide = (
        model["factors"] @ np.random.default_rng(0).normal(size=(4, 60)) * np.logspace(-90, 90, 60)
    )
    one, other = (
        gapweight.decide(each, gamma=1e6, strategy="pc_igw_theory")
        for each in (model, model | {"factors": wide})
    )
    np.testing.assert_allclose(other.probabilities, one.probabilities, atol=1e-5)
    assert other.certificate.value == pytest.approx(one.certificate.value)


def test_factors_of_zero_give_greedy_play():
    decision = gapweight.decide(bilinear([0.1, 0.4], np.zeros((2, 3, 2))), gamma=10)
    assert decision.probabilities.tolist() == [0, 1]


def test_certificates_need_a_range_that_holds_the_estimate():
    unknown = gapweight.decide(problem(7, return_range=None, on_policy=False), gamma=1200)
    assert unknown.certificate.value is None
    assert unknown.alpha == pytest.approx(0.03)
    assert gapweight.decide(problem(7, return_range=0.1), gamma=1e6).certificate.value == 0.1


def test_excluded_policies_leave_and_costs_are_minimised():
    model = problem(8)
    costs = model | {"values": -model["values"]}
    ours = gapweight.decide(costs, gamma=99, objective="minimize", guardrails={"excluded": [0, 1]})
    rest = gapweight.decide(bilinear(model["values"][2:], model["factors"][2:]), gamma=99)
    assert ours.probabilities.tolist() == [0, 0, *rest.probabilities]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_regret_budget(strategy):
    found = assert_budget_is_met(problem(9), 0.01, strategy=strategy)
    assert found.expected_gap == pytest.approx(0.01, rel=2e-3)


def test_extreme_numbers_give_distributions():
    rng = np.random.default_rng(10)
    for _ in range(300):
        count = rng.choice([1, 2, 12])
        model = bilinear(
            rng.normal(size=count).round() * 10 ** rng.uniform(-300, 99),
            rng.normal(size=(count, 2, 3)).round() * 10 ** rng.uniform(-300, 99, (count, 1, 1)),
            return_range=10 ** rng.uniform(-100, 100),
            loss_bound=10 ** rng.uniform(0, 100),
            on_policy=bool(rng.integers(2)),
        )
        gamma, strategy = 10 ** rng.uniform(-100, 100), STRATEGIES[rng.integers(2)]
        decision = gapweight.decide(model, gamma=gamma, strategy=strategy)
        assert_is_distribution(decision)
        assert 0 < decision.certificate.gamma < np.inf


@pytest.mark.parametrize(
    ("fields", "loc", "words"),
    [
        ({"values": [0.0]}, ("values",), "[40]"),
        ({"factors": [[0.0]]}, ("factors",), "3 axes"),
        ({"loss_bound": 0.5}, ("loss_bound",), "at least 1"),
        ({"on_policy": 0}, ("on_policy",), "boolean"),
        ({"return_range": None}, ("return_range",), "pc_igw_theory"),
        ({"values": np.zeros(1025), "factors": np.zeros((1025, 1, 1025))}, ("factors",), "1,024"),
        ({"values": [0.0], "factors": np.zeros((1, 10**6, 1))}, (), "work limit"),
    ],
)
def test_refusals(fields, loc, words):
    model = problem(0) | fields
    assert_refused(("model", *loc), words, model=model, gamma=1, strategy="pc_igw_theory")


def test_floors_do_not_apply():
    request = {"model": problem(0), "gamma": 1, "guardrails": {"floor": 0.01}}
    assert_refused(("guardrails", "floor"), "does not apply", **request)
