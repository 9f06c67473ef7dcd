import cvxpy as cp
import numpy as np
import pytest

import gapweight
from tests.solvers.checks import assert_budget_is_met, assert_is_distribution, assert_refused, climb


def linear(features, means):
    return {"kind": "linear", "features": features, "means": means}


def problem(seed, arms=30, width=4):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(arms, width))
    return features, features @ rng.normal(size=width) / 4


def leverages(features, p):
    centred = features - p @ features
    return np.einsum("ai,ia->a", centred, np.linalg.solve(centred.T * p @ centred, centred.T))


def worst_case(features, means, p, gamma):
    return (means + leverages(features, p) / (4 * gamma)).max() - p @ means


GUARDRAILS = [{}, {"floor": 0.01}, {"cap": 0.05}, {"floor": 0.005, "cap": 0.3}]


@pytest.mark.parametrize("guardrails", GUARDRAILS)
@pytest.mark.parametrize("gamma", [0.1, 10, 1000])
def test_no_affine_model_beats_the_certificate_and_one_reaches_it(gamma, guardrails):
    features, means = problem(1)
    decision = gapweight.decide(linear(features, means), gamma=gamma, guardrails=guardrails)
    p, certificate = decision.probabilities, decision.certificate
    lifted = np.column_stack((np.ones(len(p)), features))

    def payoff(change):
        errors = lifted @ change
        return (means + errors).max() - p @ (means + errors) - gamma * p @ errors**2

    replies = np.linalg.solve(lifted.T * p @ lifted, (lifted - p @ lifted).T).T / (2 * gamma)
    found = climb(payoff, max(replies, key=payoff), np.random.default_rng(0))
    assert found == pytest.approx(certificate.value, rel=1e-9)
    assert certificate.exact
    assert certificate.lower <= certificate.value
    assert guardrails.get("floor", 0) <= p.min() <= p.max() <= guardrails.get("cap", 1)


@pytest.mark.parametrize("guardrails", GUARDRAILS)
@pytest.mark.parametrize("gamma", [0.5, 30])
def test_matches_cvxpy(gamma, guardrails):
    features, means = problem(2)
    lifted = np.column_stack((np.ones(len(means)), features))
    p = cp.Variable(len(means))
    objective = 4 * gamma * means @ p + cp.log_det(lifted.T @ cp.diag(p) @ lifted)
    bounds = [p >= guardrails.get("floor", 0), p <= guardrails.get("cap", 1), cp.sum(p) == 1]
    best = cp.Problem(cp.Maximize(objective), bounds).solve(cp.CLARABEL)
    theirs = p.value
    decision = gapweight.decide(linear(features, means), gamma=gamma, guardrails=guardrails)
    p.value = decision.probabilities
    assert objective.value == pytest.approx(best, abs=1e-5)
    np.testing.assert_allclose(p.value, theirs, atol=2e-3)


@pytest.mark.parametrize("gamma", [1e-6, 1, 1e3, 1e9, 1e40])
def test_one_hot_features_reproduce_inverse_gap_weighting(gamma):
    means = np.random.default_rng(3).random(12).round(1)
    ours = gapweight.decide(linear(np.eye(12), means), gamma=gamma)
    bandit = gapweight.decide({"kind": "bandit", "means": means}, gamma=gamma)
    np.testing.assert_allclose(ours.probabilities, bandit.probabilities, rtol=1e-5)
    assert ours.certificate.value == pytest.approx(bandit.certificate.value, rel=1e-5)


@pytest.mark.parametrize("gamma", [0.01, 1, 100, 1e6])
@pytest.mark.parametrize(("arms", "width"), [(3, 2), (40, 1), (300, 6), (2000, 12)])
def test_proposition_6_1(arms, width, gamma):
    features, means = problem(4, arms, width)
    decision = gapweight.decide(linear(features, means), gamma=gamma)
    value = worst_case(features, means, decision.probabilities, gamma)
    assert decision.certificate.lower == width / (4 * gamma)
    assert value == pytest.approx(decision.certificate.value, rel=1e-3)
    assert decision.certificate.value <= width / (4 * gamma) * (1 + 1e-5)


def test_centring_repairs_the_counterexample_to_the_printed_program():
    features, means = np.array([[1.0], [-1.0]]), np.array([0.5, -0.5])
    p = gapweight.decide(linear(features, means), gamma=0.1).probabilities
    assert worst_case(features, means, p, 0.1) == pytest.approx(2.5, rel=1e-5)


DISGUISES = {
    "collinear": lambda x, rng: np.column_stack((x, x @ rng.normal(size=(4, 5)), np.ones(len(x)))),
    "badly scaled": lambda x, rng: x * [1e-290, 1e-9, 1e7, 1e95],
    "ill conditioned": lambda x, rng: x[:, :1] + x * [0, 1e-3, 1e-6, 1e-8],
    "far from the origin": lambda x, rng: x + np.array([1e9, -1e6, 0, 1e8]),
    "collinear and far": lambda x, rng: x @ rng.normal(size=(4, 9)) + 1e7,
    "wider than the arms": lambda x, rng: x @ rng.normal(size=(4, 3000)),
}


@pytest.mark.parametrize("gamma", [1, 1e4])
@pytest.mark.parametrize("name", DISGUISES)
def test_only_the_affine_span_matters(name, gamma):
    features, means = problem(5)
    disguised = DISGUISES[name](features, np.random.default_rng(0))
    plain = gapweight.decide(linear(features, means), gamma=gamma)
    decision = gapweight.decide(linear(disguised, means), gamma=gamma)
    np.testing.assert_allclose(decision.probabilities, plain.probabilities, atol=1e-4)
    assert decision.certificate.value == pytest.approx(1 / gamma, rel=1e-5)


def test_timestamps_one_apart_are_a_direction_and_round_off_is_not():
    stamps = gapweight.decide(linear([[1.7e15], [1.7e15 + 1]], [0, 1]), gamma=1)
    assert stamps.certificate.value == pytest.approx(0.25, rel=1e-5)
    noise = gapweight.decide(linear([[0.3], [0.1 + 0.2]], [0, 1]), gamma=1)
    assert noise.probabilities.tolist() == [0, 1]


def test_theta_keeps_its_digits_far_from_the_origin():
    features, theta = np.array([[0.0, 1], [1, 0], [2, 2], [3, 1]]), [1e-3, -2e-3]
    near, far = (
        gapweight.decide({"kind": "linear", "features": x, "theta": theta}, gamma=1e4)
        for x in (features, features + 1e15)
    )
    np.testing.assert_allclose(far.probabilities, near.probabilities, rtol=1e-6)


@pytest.mark.parametrize("gamma", [0.1, 1e3, 1e12])
def test_fine_grids_and_repeated_arms_converge(gamma):
    grid = np.linspace(-1, 1, 3001)
    corners = np.random.default_rng(6).integers(0, 2, (2000, 6)).astype(float)
    for features, means in (np.vander(grid, 7), -((grid - 0.3) ** 2)), (corners, corners[:, 0]):
        certificate = gapweight.decide(linear(features, means), gamma=gamma).certificate
        assert certificate.value == pytest.approx(6 / (4 * gamma), rel=1e-5)


def test_tight_caps_meet_the_optimality_conditions():
    features, means = problem(7, 2000, 6)
    p = gapweight.decide(linear(features, means), gamma=1, guardrails={"cap": 1e-3}).probabilities
    slopes = 4 * means + leverages(features, p)
    assert slopes[p < 1e-3 - 1e-14].max() <= slopes[p > 0].min() + 1e-4


@pytest.mark.parametrize("guardrails", [{"cap": [1, 1, 1, 0]}, {"floor": [0.5, 0.25, 0.25, 0]}])
def test_a_direction_that_guardrails_close_has_no_finite_certificate(guardrails):
    model = linear([[0, 0], [1, 1], [2, 2], [0, 1]], [0.1, 0.2, 0.3, 0.0])
    decision = gapweight.decide(model, gamma=5, guardrails=guardrails)
    assert decision.probabilities[3] == 0
    assert decision.certificate.value is None
    assert not decision.certificate.exact


def test_an_arm_capped_at_zero_still_counts_but_an_excluded_one_does_not():
    features, means = np.array([[0.0], [1.0], [4.0]]), np.array([0.0, 0.1, 0.4])
    capped = gapweight.decide(linear(features, means), gamma=5, guardrails={"cap": [1, 1, 0]})
    value = worst_case(features, means, capped.probabilities, 5)
    assert capped.certificate.value == pytest.approx(value)
    excluded = gapweight.decide(linear(features, means), gamma=5, guardrails={"excluded": [2]})
    assert excluded.probabilities[2] == 0
    assert excluded.certificate.value == pytest.approx(1 / 20, rel=1e-5)


def test_minimize_is_maximize_of_the_negation():
    features, means = problem(8)
    costs = gapweight.decide(linear(features, -means), gamma=9, objective="minimize", key="k")
    assert costs == gapweight.decide(linear(features, means), gamma=9, key="k")


@pytest.mark.parametrize("guardrails", [{}, {"floor": 0.001, "cap": 0.9}])
def test_regret_budget(guardrails):
    found = assert_budget_is_met(linear(*problem(9)), 0.3, guardrails=guardrails)
    assert found.expected_gap == pytest.approx(0.3, rel=1e-5)


def test_a_budget_under_what_the_floor_costs_is_refused():
    model = linear([[0], [1]], [0, 1])
    assert_refused(
        ("regret_budget",), "0.2", model=model, regret_budget=0.1, guardrails={"floor": 0.2}
    )


@pytest.mark.parametrize("guardrails", GUARDRAILS)
@pytest.mark.parametrize("gammas", [None, [1e-9, 1e-3, 2e-3, 5, 1e20]])
def test_a_curve_agrees_with_single_solves(gammas, guardrails):
    model = linear(*problem(10, 60, 5))
    for point in gapweight.analyze(model, gammas=gammas, guardrails=guardrails).curve:
        decision = gapweight.decide(model, gamma=point.gamma, guardrails=guardrails)
        assert point.value == pytest.approx(decision.certificate.value, rel=1e-3)
        assert point.expected_gap == pytest.approx(decision.expected_gap, rel=1e-3)


def test_extreme_numbers_give_distributions_within_their_guardrails():
    rng = np.random.default_rng(11)
    for _ in range(400):
        arms, width = rng.choice([1, 2, 5, 40]), rng.choice([1, 3, 8])
        features = rng.normal(size=(arms, width)).round(rng.choice([0, 9]))
        features *= 10 ** rng.uniform(-300, 99, width)
        means = rng.normal(size=arms).round(rng.choice([0, 9])) * 10 ** rng.uniform(-300, 99)
        floor = rng.choice([0, 1e-300, 0.5, 1]) / arms
        cap = min(rng.choice([1, 1 + 1e-9, 2, 40]) / arms, 1)
        decision = gapweight.decide(
            linear(features, means),
            gamma=10 ** rng.uniform(-100, 100),
            guardrails={"floor": floor, "cap": cap},
        )
        assert_is_distribution(decision)
        assert floor <= decision.probabilities.min() <= decision.probabilities.max() <= cap


@pytest.mark.parametrize(
    ("fields", "loc", "words"),
    [
        ({}, ("means",), "exactly one"),
        ({"means": [0, 1], "theta": [1]}, ("means",), "exactly one"),
        ({"means": [0, 1, 2]}, ("means",), "[2]"),
        ({"theta": [1, 2]}, ("theta",), "[1]"),
        ({"features": [0, 1], "means": [0, 1]}, ("features",), "2 axes"),
        ({"features": [[0], [1e100]], "theta": [1e100]}, ("theta",), "rescale"),
        ({"features": np.zeros((1025, 1025)), "means": np.zeros(1025)}, ("features",), "1,024"),
        ({"features": np.zeros((20_000, 1000)), "means": np.zeros(20_000)}, (), "work limit"),
    ],
)
def test_refusals(fields, loc, words):
    model = {"kind": "linear", "features": [[0], [1]], **fields}
    assert_refused(("model", *loc), words, model=model, gamma=1)


def test_slots_do_not_apply():
    assert_refused(("slots",), "does not apply", model=linear([[0], [1]], [0, 1]), gamma=1, slots=2)


def test_the_widest_features_allowed_are_solved():
    features = np.tile(np.arange(1024.0)[:, None], 1025)
    decision = gapweight.decide(linear(features, np.zeros(1024)), gamma=1)
    assert decision.probabilities[[0, -1]] == pytest.approx(0.5)


@pytest.mark.parametrize("guardrails", [None, {"cap": 0.001}])
def test_a_support_too_wide_to_factor_meets_the_optimality_conditions(guardrails):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2500, 32))
    features /= np.linalg.norm(features, axis=1)[:, None]
    means = features @ rng.normal(0, 0.01, 32)
    model = {"kind": "linear", "features": features, "means": means}
    p = gapweight.decide(model, gamma=10, guardrails=guardrails).probabilities
    centred = features - p @ features
    slopes = 40 * means + np.vecdot(centred @ np.linalg.inv(centred.T * p @ centred), centred)
    assert np.count_nonzero(p) > 1000
    assert slopes[p < (0.001 if guardrails else 1)].max() <= slopes[p > 0].min() + 1e-4
