import numpy as np
import pytest

import gapweight
from tests.solvers.checks import assert_budget_is_met
from tests.solvers.polytope.adversary import worst_case

MEANS = np.array([0.5, 0.45, 0.1, 0.3, 0.45])
ARMS = {"kind": "bandit", "means": MEANS}


@pytest.mark.parametrize("seed", range(8))
def test_no_means_in_the_box_beat_the_certificate(seed):
    rng = np.random.default_rng(seed)
    graph = rng.random((5, 5)) * (rng.random((5, 5)) < 0.4) + 0.0
    graph[rng.integers(5, size=5), range(5)] = 1
    model = ARMS | {"feedback": graph if seed else "full"}
    model |= {"lower": MEANS - rng.random(5) / 3} if seed % 2 else {}
    model |= {"upper": MEANS + rng.random(5) / 3} if seed % 4 > 1 else {}
    guardrails = {"floor": 0.03, "cap": 0.6} if seed % 3 == 1 else {}
    gamma, sign = 10 ** rng.uniform(-0.5, 3), 1 if seed < 6 else -1
    objective = "maximize" if sign > 0 else "minimize"
    decision = gapweight.decide(model, gamma=gamma, guardrails=guardrails, objective=objective)
    p, certificate = decision.probabilities, decision.certificate
    worst = worst_case(model, MEANS, p, p @ graph if seed else np.ones(5), gamma, sign)
    assert certificate.exact
    assert certificate.value == pytest.approx(worst, abs=1e-6)
    assert certificate.lower == pytest.approx(worst, rel=1e-3, abs=1e-6)
    assert ((guardrails.get("floor", 0) <= p) & (p <= guardrails.get("cap", 1))).all()


@pytest.mark.parametrize("gamma", [1e-3, 1, 50, 1e4, 1e9])
def test_the_identity_graph_is_inverse_gap_weighting(gamma):
    graph = gapweight.decide(ARMS | {"feedback": np.eye(5)}, gamma=gamma)
    plain = gapweight.decide(ARMS, gamma=gamma)
    assert graph.probabilities == pytest.approx(plain.probabilities, rel=1e-9, abs=0)
    assert graph.certificate.value == pytest.approx(1 / gamma, rel=1e-4)


@pytest.mark.parametrize(
    "known", [{"lower": MEANS - 0.1, "upper": MEANS + 0.12}, {"counts": [40] * 5}]
)
def test_the_identity_graph_agrees_with_the_box_solver(known):
    request = {"gamma": 20, "guardrails": {"floor": [0, 0, 0, 0.05, 0]}}
    graph = gapweight.decide(ARMS | known | {"feedback": np.eye(5)}, **request)
    plain = gapweight.decide(ARMS | known, **request)
    assert graph.certificate.value == pytest.approx(plain.certificate.value, rel=1e-5)
    assert graph.probabilities[1] == pytest.approx(graph.probabilities[4], abs=1e-9)
    assert graph.probabilities[2] == 0


@pytest.mark.parametrize("gamma", [10, 1e3, 1e6])
def test_a_bad_arm_is_played_when_only_it_reveals_the_others(gamma):
    graph = np.zeros((5, 5))
    graph[2] = 1
    decision = gapweight.decide(ARMS | {"feedback": graph}, gamma=gamma)
    assert decision.probabilities[2] > 1 / gamma
    assert decision.certificate.value <= 1.001 * decision.certificate.lower


def test_an_arm_that_nothing_reveals_needs_bounds_or_excluding():
    model = ARMS | {"feedback": np.diag([1, 1, 1, 0, 1])}
    with pytest.raises(gapweight.InvalidRequest, match=r"feedback: no arm .* reveals arm 3"):
        gapweight.decide(model, gamma=50, guardrails={"excluded": [0]})
    excluded = gapweight.decide(model, gamma=50, guardrails={"excluded": [3]})
    assert excluded.certificate.value == pytest.approx(3 / 200)
    model |= {"lower": 0, "upper": 1}
    decision = gapweight.decide(model, gamma=50)
    p = decision.probabilities
    worst = worst_case(model, MEANS, p, p @ model["feedback"], 50)
    assert decision.certificate.value == pytest.approx(worst, abs=1e-6)
    assert decision.certificate.lower == pytest.approx(worst, rel=1e-3)


def test_a_slate_is_served_for_every_key_when_its_first_slot_is():
    graph = [[1, 1, 0], [0, 0, 0], [0, 0, 1]]
    model = {"kind": "bandit", "means": [0.5, 0.5, 0.5], "feedback": graph}
    slates = [gapweight.decide(model, gamma=5, slots=2, key=str(key)).slate for key in range(30)]
    after_the_revealer = [second for first, second in slates if first.index == 0]
    assert {choice.index for choice in after_the_revealer} == {1, 2}
    seen = {"kind": "bandit", "means": [0.5, 0.5], "feedback": [[1, 0], [1, 1]]}
    p = gapweight.decide(seen, gamma=5).probabilities
    assert all(c.propensity == pytest.approx(p[c.index - 1]) for c in after_the_revealer)


def test_the_arm_that_nothing_reveals_is_named_by_its_id():
    model = ARMS | {"feedback": np.diag([1, 1, 1, 0, 1]), "ids": list("abcde")}
    with pytest.raises(gapweight.InvalidRequest, match="reveals arm 'd'"):
        gapweight.decide(model, gamma=50, slots=2)


@pytest.mark.parametrize("density", [0.02, 0.6])
@pytest.mark.parametrize("gamma", [5, 1e4, 1e8])
def test_large_graphs_sparse_and_dense_are_solved_to_six_digits(density, gamma):
    rng = np.random.default_rng(3)
    means, graph = rng.random(200), np.maximum(np.eye(200), rng.random((200, 200)) < density)
    decision = gapweight.decide({"kind": "bandit", "means": means, "feedback": graph}, gamma=gamma)
    p, certificate = decision.probabilities, decision.certificate
    errors = ((np.eye(200) - p) ** 2 / (4 * gamma * p @ graph)).sum(axis=1)
    assert certificate.value == pytest.approx((means - p @ means + errors).max(), rel=1e-6)
    assert certificate.lower == pytest.approx(certificate.value, rel=2e-6)


def test_counts_keep_the_default_floor_which_yields_to_a_budget():
    model = ARMS | {"counts": [40] * 5}
    graph, plain = (gapweight.decide(model | more) for more in ({"feedback": np.eye(5)}, {}))
    assert graph.probabilities[2] == pytest.approx(plain.probabilities[2], rel=1e-6)
    assert graph.probabilities[2] > 1e-4
    for budget in (0.02, 1e-5):
        assert_budget_is_met(model | {"feedback": np.tri(5)}, budget)


def test_a_budget_is_kept():
    decision = gapweight.decide(ARMS | {"feedback": np.tri(5)}, regret_budget=0.02)
    assert 0.0199 <= decision.expected_gap <= 0.02


def test_extreme_numbers_give_a_distribution():
    rng = np.random.default_rng(9)
    for trial in range(60):
        means = MEANS * 10 ** rng.uniform(-300, 99)
        model = {"kind": "bandit", "means": means, "feedback": 10 ** rng.uniform(-200, 0, (5, 5))}
        model |= {"lower": 0, "upper": 2 * means} if trial % 2 else {}
        decision = gapweight.decide(model, gamma=10 ** rng.uniform(-100, 100))
        assert decision.probabilities.sum() == pytest.approx(1, abs=1e-12)
        assert 0 <= decision.certificate.lower <= (decision.certificate.value or np.inf)
