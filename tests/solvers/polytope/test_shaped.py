import signal

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import isotonic_regression

import gapweight
from fixtures.cvxpy_shaped import through_cvxpy
from tests.solvers.polytope.adversary import constraints, worst_case

CLASSES = [
    {"shape": ["concave"]},
    {"shape": ["convex"]},
    {"shape": ["increasing"], "lower": 0.0},
    {"shape": ["concave", "decreasing"]},
    {"shape": ["concave", "convex"]},
    {"lipschitz": 1.5},
    {"shape": ["concave"], "lipschitz": 2.0, "lower": 0.1, "upper": np.linspace(0.7, 1, 7)},
]


def noisy(rng, described):
    points = rng.permutation(np.linspace(0, 1, 7) + rng.uniform(0, 0.1, 7))
    means = 0.8 - 2 * (points - 0.5) ** 2 + rng.normal(0, 0.1, 7)
    return {"kind": "shaped", "points": points, "means": means, "project": True} | described


def parabola(size=30, **fields):
    points = np.linspace(0, 1, size)
    means = 0.8 - 2 * (points - 0.6) ** 2
    return {"kind": "shaped", "points": points, "means": means, "shape": ["concave"]} | fields


@pytest.mark.parametrize("described", CLASSES)
def test_no_curve_of_the_shape_beats_the_certificate(described):
    rng = np.random.default_rng(1)
    for gamma, sign, guardrails in (
        (2, 1, {}),
        (30, -1, {"floor": 0.02}),
        (300, 1, {"cap": rng.uniform(0.2, 0.4, 7)}),
    ):
        model, objective = noisy(rng, described), "maximize" if sign > 0 else "minimize"
        decision = gapweight.decide(model, gamma=gamma, objective=objective, guardrails=guardrails)
        p, means, certificate = (
            decision.probabilities,
            decision.projected_means,
            decision.certificate,
        )
        worst = worst_case(model, means, p, p, gamma, sign)
        assert certificate.lower - 1e-6 <= worst <= certificate.value + 1e-6
        assert certificate.value <= certificate.lower * 1.00001 + 1e-9
        assert ((guardrails.get("floor", 0) <= p) & (p <= guardrails.get("cap", 1))).all()
        assert decision.expected_gap == pytest.approx((sign * means).max() - sign * means @ p)


@pytest.mark.parametrize("described", CLASSES)
def test_project_gives_the_nearest_curve_which_can_be_sent_back(described):
    model, f = noisy(np.random.default_rng(2), described), cp.Variable(7)
    nearest = cp.Problem(cp.Minimize(cp.sum_squares(f - model["means"])), constraints(model, f))
    nearest.solve(solver=cp.CLARABEL)
    projected = gapweight.decide(model, gamma=10).projected_means
    assert projected == pytest.approx(f.value, abs=1e-4)
    again = gapweight.decide(model | {"means": projected, "project": None}, gamma=10)
    assert again.projected_means is None


@pytest.mark.parametrize("gamma", [1e-6, 1, 1e2, 1e4, 1e6, 1e12])
def test_the_value_is_near_the_optimum_at_every_scale(gamma):
    model = parabola()
    certificate = gapweight.decide(model, gamma=gamma).certificate
    assert certificate.lower <= certificate.value <= 1.000001 * certificate.lower
    assert certificate.exact
    if gamma in (1, 1e2):  # Beyond these, the unscaled program loses its accuracy.
        optimum = through_cvxpy(model["points"], model["means"], gamma)
        assert (certificate.lower, certificate.value) == pytest.approx([optimum] * 2, rel=1e-4)


def test_a_loose_constant_gives_inverse_gap_weighting():
    model = parabola(8, shape=None, lipschitz=1e6)
    plain = gapweight.decide({"kind": "bandit", "means": model["means"]}, gamma=40)
    assert gapweight.decide(model, gamma=40).probabilities == pytest.approx(plain.probabilities)


def test_a_monotone_curve_needs_no_exploring():
    model = {"kind": "shaped", "points": [3, 1, 2], "means": [5, 1, 5], "shape": ["increasing"]}
    decision = gapweight.decide(model, gamma=1)
    assert decision.probabilities.tolist() == [1, 0, 0]
    assert (decision.certificate.value, decision.certificate.exact) == (0, True)


def test_units_and_order_do_not_change_the_answer():
    model, order = parabola(9), np.random.default_rng(3).permutation(9)
    moved = {
        "points": 1e9 + 1e3 * model["points"][order],
        "means": 5e6 + 1e5 * model["means"][order],
    }
    p = gapweight.decide(model, gamma=50).probabilities
    q = gapweight.decide(model | moved, gamma=50e-5).probabilities
    assert q == pytest.approx(p[order], abs=1e-4)


def test_an_excluded_point_leaves_the_problem_and_may_break_the_shape():
    model = parabola(6)
    rest = model | {"points": model["points"][1:], "means": model["means"][1:]}
    model["means"] = np.append(9.0, rest["means"])
    decision = gapweight.decide(model, gamma=20, guardrails={"excluded": [0]})
    assert decision.probabilities.tolist() == [0, *gapweight.decide(rest, gamma=20).probabilities]


def test_a_point_capped_at_zero_is_learnt_from_its_neighbours():
    model, cap = parabola(8), np.array([1, 1, 1, 1, 0, 1, 1, 0])
    decision = gapweight.decide(model, gamma=20, guardrails={"cap": cap})
    p = decision.probabilities
    assert not p[cap == 0].any()
    worst = worst_case(model, model["means"], p, p, 20)
    assert decision.certificate.value == pytest.approx(worst, rel=1e-4)


def test_a_budget_is_kept_and_its_gamma_repeats_the_distribution():
    found = gapweight.decide(parabola(8), regret_budget=0.01)
    assert 0.0099 <= found.expected_gap <= 0.01
    repeated = gapweight.decide(parabola(8), gamma=found.gamma)
    assert (repeated.probabilities == found.probabilities).all()


def test_a_long_solve_stops_at_its_deadline():
    with pytest.raises(gapweight.DeadlineExceeded):
        gapweight.decide(parabola(1000), gamma=100, timeout=0.05)


def test_ctrl_c_in_a_solve_is_raised():
    gapweight.decide(parabola(5), gamma=100)  # So that the signal does not find the compiler.
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.15)
    try:
        with pytest.raises(KeyboardInterrupt):
            gapweight.decide(parabola(500), gamma=100)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def test_a_finer_grid_is_solved_as_exactly_and_is_a_little_harder():
    coarse, fine = (gapweight.decide(parabola(size), gamma=100).certificate for size in (26, 251))
    assert fine.exact
    assert coarse.lower < fine.value < 1.2 * coarse.value


def test_points_that_nearly_coincide_cost_no_accuracy():
    rng = np.random.default_rng(0)
    points = np.sort(np.append(rng.random(60), 0.3 + 1e-6 * rng.random(3)))
    model = parabola(points=points, means=rng.normal(-((points - 0.5) ** 2), 0.05), project=True)
    assert gapweight.decide(model, gamma=100).certificate.exact


def test_a_long_noisy_curve_is_projected_as_by_isotonic_regression():
    means = np.linspace(0, 1, 1000) + np.random.default_rng(5).normal(0, 0.3, 1000)
    model = parabola(1000, means=means, shape=["increasing"], project=True)
    projected = gapweight.decide(model, gamma=1).projected_means
    assert projected == pytest.approx(isotonic_regression(means).x, abs=1e-8)


def test_guardrails_that_leave_one_distribution_give_it_with_its_worst_case():
    model, fixed = parabola(5), np.array([0.1, 0.2, 0.4, 0.2, 0.1])
    for name in ("floor", "cap"):
        decision = gapweight.decide(model, gamma=20, guardrails={name: fixed})
        assert decision.probabilities == pytest.approx(fixed, abs=1e-12)
        worst = worst_case(model, model["means"], fixed, fixed, 20)
        assert decision.certificate.value == pytest.approx(worst, rel=1e-5)


def test_extreme_numbers_give_a_distribution_no_worse_than_ignoring_the_shape():
    rng = np.random.default_rng(4)
    for trial in range(60):
        model, gamma = noisy(rng, CLASSES[trial % 6]), 10 ** rng.uniform(-100, 100)
        model["means"] *= 10 ** rng.uniform(-300 if trial % 2 else -3, 99)
        model["points"] *= 10 ** rng.uniform(-300, 99)
        decision = gapweight.decide(model, gamma=gamma)
        assert decision.probabilities.sum() == pytest.approx(1, abs=1e-12)
        assert 0 <= decision.certificate.lower <= decision.certificate.value
        if gamma * np.ptp(decision.projected_means) < 1e9:
            assert decision.certificate.value <= 6 / (4 * gamma) * 1.001


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"means": [1, 3, 0.5]}, "means: are not concave .* indices 0, 2, 1; send `project"),
        ({"shape": ["increasing"]}, "not increasing .* indices 2, 1"),
        ({"lipschitz": 0.1}, "not within `lipschitz`"),
        ({"shape": []}, "send a `shape`"),
        ({"shape": ["round"]}, r"shape\[0\]"),
        ({"points": [1, 2, 1]}, r"points\[2\]: repeats"),
        ({"points": [1, 2]}, r"points: must be \[3\]"),
        ({"lower": 1.5}, "lower: must be at most the mean"),
        ({"upper": [5, 0, 5]}, r"upper\[1\]: must be at least the mean"),
        ({"lower": 2, "upper": 1, "project": True}, "lower: must be at most `upper`"),
        ({"lower": [1, 1, -9], "upper": [5, 5, 0], "project": True}, "no curve has this shape"),
        (parabola(1201), "1,201 points, over the limit of 1,200 on a line"),
    ],
)
def test_refusals(change, message):
    model = {"kind": "shaped", "points": [1, 3, 2], "means": [1, 1, 2], "shape": ["concave"]}
    with pytest.raises(gapweight.InvalidRequest, match=message):
        gapweight.decide(model | change, gamma=1)


@pytest.mark.parametrize(
    "described",
    [
        {"lipschitz": 0},
        {"lipschitz": 1e-6},
        {"shape": ["increasing"]},
        {"shape": ["increasing", "decreasing"], "upper": 0},
        {"shape": ["concave"], "lower": -20},
    ],
)
def test_a_projected_curve_is_accepted_when_sent_back(described):
    rng = np.random.default_rng(0)
    for _ in range(10):
        means = np.sort(rng.normal(0, 30, 8))[::-1]
        model = {"kind": "shaped", "points": np.arange(8), "means": means - means.mean()}
        request = {"gamma": 1, "guardrails": {"excluded": [7]}}
        first = gapweight.decide(model | described | {"project": True}, **request)
        again = gapweight.decide(model | described | {"means": first.projected_means}, **request)
        np.testing.assert_allclose(again.probabilities, first.probabilities, atol=1e-6)


def test_single_precision_does_not_break_a_straight_line():
    points = np.linspace(5, 50, 20, dtype=np.float32)
    model = {"kind": "shaped", "points": points, "means": 3 + 0.01 * points, "shape": ["concave"]}
    certificate = gapweight.decide(model, gamma=100).certificate
    assert certificate.value == pytest.approx(certificate.lower, rel=0.01)
    model["means"][7] -= 1e-4
    with pytest.raises(gapweight.InvalidRequest, match="not concave"):
        gapweight.decide(model, gamma=100)


def test_projecting_on_uneven_points_counts_as_more_work():
    def work(points):
        model = {"kind": "shaped", "points": points, "means": points, "shape": ["concave"]}
        with pytest.raises(gapweight.InvalidRequest, match="units of work") as refusal:
            gapweight.analyze(model | {"project": True})
        return float(str(refusal.value).split("needs about ")[1].split()[0])

    even = np.linspace(0, 1, 1000)
    assert work(even**2) == pytest.approx(2 * work(even), rel=0.1)
