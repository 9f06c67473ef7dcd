from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import gapweight
from fixtures.cvxpy_shaped import through_cvxpy
from gapweight.solvers.polytope import search
from gapweight.solvers.polytope.hull import tightest_rows
from tests.solvers.checks import assert_budget_is_met, assert_is_distribution, assert_refused
from tests.solvers.polytope.adversary import constraints, worst_case

CLASSES = [
    {"shape": ["concave"]},
    {"shape": ["convex"]},
    {"lipschitz": 0.8},
    {"shape": ["concave"], "lipschitz": 1.0, "lower": 0.3, "upper": 0.8},
]


def grid(*sides):
    return np.array(list(product(*(np.linspace(0, 1, side) for side in sides))))


def dome(points, **fields):
    means = 0.8 - ((points - 0.55) ** 2).sum(axis=1) - 0.3 * points[:, 0] * points[:, 1]
    return {"kind": "shaped", "points": points, "means": means, "shape": ["concave"]} | fields


def noisy(rng, points, described):
    means = dome(points)["means"] + rng.normal(0, 0.15, len(points))
    return {"kind": "shaped", "points": points, "means": means, "project": True} | described


@pytest.mark.parametrize("described", CLASSES)
def test_no_surface_of_the_shape_beats_the_certificate(described):
    rng = np.random.default_rng(1)
    for points, gamma, sign, guardrails in (
        (rng.permutation(grid(3, 4)), 30, 1, {}),
        (rng.random((11, 2)), 3, -1, {"floor": 0.02}),
        (grid(2, 3, 2), 300, 1, {"cap": 0.3}),
    ):
        model, objective = noisy(rng, points, described), "maximize" if sign > 0 else "minimize"
        decision = gapweight.decide(model, gamma=gamma, objective=objective, guardrails=guardrails)
        p, certificate = decision.probabilities, decision.certificate
        worst = worst_case(model, decision.projected_means, p, p, gamma, sign)
        assert certificate.exact
        assert (certificate.lower, certificate.value) == pytest.approx([worst] * 2, rel=1e-4)
        assert ((guardrails.get("floor", 0) <= p) & (p <= guardrails.get("cap", 1))).all()


@pytest.mark.parametrize("points", [grid(4, 5), np.random.default_rng(2).random((18, 3))])
@pytest.mark.parametrize("gamma", [1, 50])
def test_the_value_is_that_of_the_whole_program(points, gamma):
    model = dome(points)
    certificate = gapweight.decide(model, gamma=gamma).certificate
    optimum = through_cvxpy(points, model["means"], gamma)
    assert (certificate.lower, certificate.value) == pytest.approx([optimum] * 2, rel=1e-4)


@pytest.mark.parametrize("described", CLASSES)
def test_project_gives_the_nearest_surface_which_can_be_sent_back(described):
    model, f = noisy(np.random.default_rng(3), grid(5, 5), described), cp.Variable(25)
    nearest = cp.Problem(cp.Minimize(cp.sum_squares(f - model["means"])), constraints(model, f))
    nearest.solve(solver=cp.CLARABEL)
    projected = gapweight.decide(model, gamma=10).projected_means
    assert projected == pytest.approx(f.value, abs=1e-4)
    again = gapweight.decide(model | {"means": projected, "project": None}, gamma=10)
    assert again.certificate.exact


@pytest.mark.parametrize("described", [CLASSES[0], CLASSES[2]])
def test_points_along_a_slanted_line_are_a_curve(described):
    along = np.array([0.0, 0.1, 0.3, 0.35, 0.6, 0.8, 1.0])
    model = {"kind": "shaped", "means": -0.5 * (along - 0.4) ** 2} | described
    line = gapweight.decide(model | {"points": along}, gamma=40).certificate.value
    for points in (along[:, None], along[:, None] * [0.6, 0, -0.8]):
        decision = gapweight.decide(model | {"points": points}, gamma=40)
        assert decision.certificate.value == pytest.approx(line, rel=1e-5)


def test_the_units_of_the_axes_do_not_matter_to_concavity():
    model = dome(grid(4, 4))
    moved = model | {"points": model["points"] * [3e6, 3e-4] + [1e7, 0]}
    p, q = (gapweight.decide(each, gamma=50).probabilities for each in (model, moved))
    assert q == pytest.approx(p, abs=1e-3)


def test_a_shape_costs_less_than_independent_arms_and_keeps_a_budget():
    model = dome(grid(6, 6))
    assert gapweight.decide(model, gamma=100).certificate.value < 0.4 * 35 / 400
    assert assert_budget_is_met(dome(grid(3, 3)), 0.02).expected_gap > 0.0199


def test_with_too_many_rows_to_hold_the_answer_is_an_inexact_bound(monkeypatch):
    model = dome(grid(6, 6))
    exact = gapweight.decide(model, gamma=1).certificate
    monkeypatch.setattr(search, "_MOST_ROWS_PER_POINT", 1)
    bound = gapweight.decide(model, gamma=1).certificate
    assert not bound.exact
    assert bound.lower <= exact.lower < exact.value < bound.value


@pytest.mark.parametrize(
    "points", [grid(4, 4), grid(3, 3, 3), np.random.default_rng(4).random((20, 2))]
)
def test_the_tightest_rows_are_those_of_a_linear_program(points):
    curve = np.random.default_rng(5).random(len(points))
    columns, entries = tightest_rows(points.T.copy(), np.tile(curve, (2, 1)))
    for i, point in enumerate(points):
        others = np.arange(len(points)) != i
        equations = np.vstack((np.ones(others.sum()), points[others].T))
        best = linprog(-curve[others], A_eq=equations, b_eq=[1, *point])
        found = entries[len(points) + i] @ curve[columns[len(points) + i]]
        assert found == pytest.approx(-best.fun - curve[i] if best.success else 0, abs=1e-9)


def test_extreme_numbers_give_distributions():
    rng = np.random.default_rng(6)
    for trial in range(30):
        points = rng.integers(0, 9, (rng.choice([1, 2, 8]), 2)) * 10 ** rng.uniform(-300, 98, 2)
        points = np.unique(points, axis=0)
        means = rng.normal(size=len(points)) * 10 ** rng.uniform(-300, 99)
        model = {"kind": "shaped", "points": points, "means": means, "project": True}
        gamma = 10 ** rng.uniform(-100, 100)
        assert_is_distribution(gapweight.decide(model | CLASSES[trial % 3], gamma=gamma))


@pytest.mark.parametrize(
    ("change", "loc", "words"),
    [
        ({"means": [1, 1, 1, 1, 0, 1, 1, 1, 1]}, ("means",), "not concave across the points at"),
        ({"lipschitz": 0.1}, ("means",), "not within `lipschitz`"),
        ({"shape": ["concave", "increasing"]}, ("shape", 1), "needs points on a line"),
        ({"points": grid(3, 3)[[0, 1, 2, 3, 4, 5, 6, 7, 2]]}, ("points", 8), "repeats"),
        ({"points": grid(2, 3)}, ("points",), "[9][2]"),
        ({"points": np.eye(9, 11)}, ("points",), "over the limit of 10"),
        (dome(grid(16, 15)), ("means",), "over the limit of 225 in several dimensions"),
    ],
)
def test_refusals(change, loc, words):
    assert_refused(("model", *loc), words, model=dome(grid(3, 3)) | change, gamma=1)
