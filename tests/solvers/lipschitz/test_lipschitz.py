import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import gapweight
from tests.solvers.checks import assert_budget_is_met, assert_is_distribution, assert_refused, climb


def lipschitz(points, means, constant=1.0):
    return {"kind": "lipschitz", "points": points, "means": means, "lipschitz": constant}


def cone(points):
    return -np.linalg.norm(points - 0.3, axis=1)


def best_cover(points, means, constant, gamma):
    """Every size of the farthest-point order, from the whole distance matrix."""
    distances, order = cdist(points, points), [means.argmax()]
    nearest, totals = distances[order[0]], []
    for size in range(len(points)):
        totals.append(constant * nearest.max() + size / (4 * gamma))
        order.append(nearest.argmax())
        nearest = np.minimum(nearest, distances[order[-1]])
    return sorted(order[: np.argmin(totals) + 1]), min(totals)


def assert_certifies_its_support(points, decision):
    cover = points[decision.probabilities > 0]
    radius = KDTree(cover).query(points)[0].max()
    value = radius + (len(cover) - 1) / (4 * decision.gamma)
    assert decision.certificate.value == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("gamma", [0.01, 5, 300, 3e4, 1e9])
@pytest.mark.parametrize("width", [1, 2, 5, 20])
def test_matches_brute_force(width, gamma):
    rng = np.random.default_rng(width)
    points, means = rng.normal(size=(701, width)), rng.random(701)
    decision = gapweight.decide(lipschitz(points, means, 0.7), gamma=gamma)
    cover, value = best_cover(points, means, 0.7, gamma)
    assert np.flatnonzero(decision.probabilities).tolist() == cover
    assert decision.certificate.value == pytest.approx(value)
    bandit = gapweight.decide({"kind": "bandit", "means": means[cover]}, gamma=gamma)
    np.testing.assert_allclose(decision.probabilities[cover], bandit.probabilities)


@pytest.mark.parametrize("gamma", [0.1, 3, 30, 1e4])
def test_no_lipschitz_model_beats_the_certificate(gamma):
    rng = np.random.default_rng(0)
    points = rng.random((25, 2))
    means, distances = cone(points), 2 * cdist(points, points)
    decision = gapweight.decide(lipschitz(points, means, 2), gamma=gamma)
    p = decision.probabilities

    def payoff(heights):
        truth = (heights - distances).max(axis=1)  # The least 2-Lipschitz function above them.
        return truth.max() - p @ truth - gamma * p @ (truth - means) ** 2

    spikes = [means + height * row for row in np.eye(25) for height in np.geomspace(0.01, 3, 12)]
    found = climb(payoff, max(spikes, key=payoff), rng, 1000)
    assert 0.2 * decision.certificate.value < found <= decision.certificate.value * (1 + 1e-9)


@pytest.mark.parametrize("gamma", [1, 30, 1e3, 1e5])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_proposition_6_4(width, gamma):
    """A cube with a diagonal of 1 has an ε-cover of at most ε^-d points."""
    points = np.random.default_rng(1).random((5000, width)) / np.sqrt(width)
    decision = gapweight.decide(lipschitz(points, cone(points)), gamma=gamma)
    assert decision.certificate.value <= 2 * gamma ** (-1 / (width + 1))


@pytest.mark.parametrize(("width", "gamma"), [(1, 1e6), (2, 1e7), (2, 1e15)])
def test_a_hundred_thousand_points(width, gamma):
    points = np.random.default_rng(2).random((100_000, width))
    decision = gapweight.decide(lipschitz(points, cone(points)), gamma=gamma)
    assert_certifies_its_support(points, decision)


@pytest.mark.parametrize("twins", [0, 100, 1400])
def test_many_dimensions_when_the_cover_takes_all_but_near_twins(twins):
    points = np.random.default_rng(3).random((3000, 12))
    points[:twins] = points[1500 : 1500 + twins] + 1e-9
    decision = gapweight.decide(lipschitz(points, cone(points)), gamma=1e6)
    assert np.count_nonzero(decision.probabilities) == 3000 - twins
    assert_certifies_its_support(points, decision)


def test_of_repeated_points_the_best_estimate_is_played():
    model = lipschitz([0, 0, 1, 1, 1], [0.9, 0.1, 0.2, 0.5, 0.3])
    assert np.flatnonzero(gapweight.decide(model, gamma=1e6).probabilities).tolist() == [0, 3]


@pytest.mark.parametrize(("points", "constant"), [([0, 1, 2], 0), ([4, 4, 4], 1)])
def test_a_flat_class_is_played_greedily(points, constant):
    decision = gapweight.decide(lipschitz(points, [0.1, 0.3, 0.2], constant), gamma=1e9)
    assert decision.probabilities.tolist() == [0, 1, 0]
    assert decision.certificate.value == 0


def test_excluded_points_leave_and_costs_are_minimised():
    decision = gapweight.decide(
        lipschitz([0, 1, 50], [0.4, 0.2, 0.0]),
        gamma=0.1,
        objective="minimize",
        guardrails={"excluded": [2]},
    )
    assert decision.probabilities.tolist() == [0, 1, 0]
    assert decision.certificate.value == 1


@pytest.mark.parametrize("budget", [0.1, 0.01, 1e-6])
def test_regret_budget_finds_the_crossing_that_explores(budget):
    points = np.random.default_rng(4).random((500, 2))
    found = assert_budget_is_met(lipschitz(points, cone(points)), budget)
    assert found.expected_gap > 0.8 * budget


def test_a_budget_of_zero_plays_the_best_point():
    assert assert_budget_is_met(lipschitz([0, 1], [0, 1]), 0).probabilities.tolist() == [0, 1]


def test_a_curve_agrees_with_single_solves():
    points = np.random.default_rng(5).integers(0, 30, (600, 2)) / 30
    model = lipschitz(points, cone(points))
    for point in gapweight.analyze(model).curve:
        decision = gapweight.decide(model, gamma=point.gamma)
        assert point.value == decision.certificate.value
        assert point.expected_gap == decision.expected_gap


def test_tiny_distances_beside_huge_coordinates_are_not_lost():
    decision = gapweight.decide(lipschitz([[1e100, 0], [1e100, 1e-250]], [1, 0], 1e100), gamma=1)
    assert decision.certificate.value == pytest.approx(1e-150, rel=1e-9, abs=0)


def test_extreme_numbers_give_distributions():
    rng = np.random.default_rng(6)
    for _ in range(300):
        count, (a, b, c) = rng.choice([1, 2, 100]), 10 ** rng.uniform(-300, 99, 3)
        model = lipschitz(rng.normal(size=(count, 2)) * a, rng.normal(size=count) * b, c)
        assert_is_distribution(gapweight.decide(model, gamma=10 ** rng.uniform(-100, 100)))


@pytest.mark.parametrize(
    ("fields", "loc", "words"),
    [
        ({"model": lipschitz([0, 1], [0])}, ("model", "means"), "[2]"),
        ({"model": lipschitz([0, 1], [0, 1], -1)}, ("model", "lipschitz"), "at least 0"),
        ({"model": lipschitz([[[0]]], [0])}, ("model", "points"), "1 or 2 axes"),
        ({"guardrails": {"floor": 0.1}}, ("guardrails", "floor"), "does not apply"),
        ({"strategy": "dec"}, ("strategy",), "cover_igw"),
    ],
)
def test_refusals(fields, loc, words):
    assert_refused(loc, words, **{"model": lipschitz([0, 1], [0, 1]), "gamma": 1, **fields})


def measured(distances, means, constant=1.0):
    return {"kind": "lipschitz", "distances": distances, "means": means, "lipschitz": constant}


@pytest.mark.parametrize("gamma", [0.01, 5, 300, 1e9])
def test_euclidean_distances_give_what_their_points_do(gamma):
    rng = np.random.default_rng(9)
    points, means = rng.integers(0, 12, (300, 2)), rng.random(300)
    request = {"gamma": gamma, "guardrails": {"excluded": [3, 70]}, "objective": "minimize"}
    by_points = gapweight.decide(lipschitz(points, means), **request)
    by_matrix = gapweight.decide(measured(cdist(points, points), means), **request)
    assert by_matrix.probabilities == pytest.approx(by_points.probabilities)
    assert by_matrix.certificate.value == pytest.approx(by_points.certificate.value)


@pytest.mark.parametrize("metric", ["hamming", "cityblock", "sqeuclidean"])
def test_the_certificate_holds_for_any_distances_even_without_the_triangle_inequality(metric):
    rng = np.random.default_rng(10)
    points, means = rng.integers(0, 3, (12, 3)), rng.random(12) / 10
    distances = cdist(points, points, metric)
    distances /= distances.max()
    decision = gapweight.decide(measured(distances, means), gamma=3)
    p, f, best = decision.probabilities, cp.Variable(12), cp.Parameter(12)
    payoff = (best - p) @ f - 3 * p @ cp.square(f - means)
    problem, worst = cp.Problem(cp.Maximize(payoff), [f[:, None] - f[None] <= distances]), 0
    for best.value in np.eye(12):
        worst = max(worst, problem.solve(solver=cp.CLARABEL))
    assert 0.5 * decision.certificate.value < worst <= decision.certificate.value + 1e-7


def test_distances_may_carry_round_off_and_meet_a_budget():
    points = np.random.default_rng(11).random((200, 2))
    noise = np.random.default_rng(12).normal(0, 1e-8, (200, 200))
    found = assert_budget_is_met(measured(cdist(points, points) + noise, cone(points)), 0.05)
    assert found.expected_gap > 0.04


def changed(i, j, entry):
    distances = 1 - np.eye(300)
    distances[i, j] = entry
    return measured(distances, np.zeros(300))


@pytest.mark.parametrize(
    ("model", "loc", "words"),
    [
        (changed(1, 2, -1), ("distances", 1, 2), "at least 0"),
        (changed(4, 4, 1), ("distances", 4, 4), "not similarities"),
        (changed(290, 270, 2), ("distances", 270, 290), "is 1, but [290][270] is 2"),
        (measured([[0, 1]], [0, 1]), ("distances",), "[2][2]"),
        (measured([[0]], [0]) | {"points": [0]}, ("distances",), "not both"),
        (measured(None, [0]), ("points",), "`points` or `distances`"),
    ],
)
def test_a_matrix_that_is_no_metric_is_refused_at_its_entry(model, loc, words):
    assert_refused(("model", *loc), words, model=model, gamma=1)


def test_the_size_limit_depends_on_how_large_the_cover_can_be():
    points = np.random.default_rng(7).random((200_000, 30))
    model = lipschitz(points, np.zeros(len(points)))
    assert_refused(("model",), "work limit", model=model, gamma=1e5)
    assert_is_distribution(gapweight.decide(model, gamma=0.1))


def test_a_budget_counts_its_one_traversal_once():
    points = np.random.default_rng(8).random((100_000, 16))
    model = lipschitz(points, cone(points), 1e-3)
    assert gapweight.decide(model, regret_budget=0.01).expected_gap <= 0.01
