import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import linprog
from scipy.special import logsumexp

import gapweight
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.finite.families import Gaussian
from gapweight.solvers.finite.game import GameSolver
from tests.solvers.finite.reference import DIVERGENCES, FAMILIES, game_value, random_model, tables


@pytest.mark.parametrize("estimator", ["estimate", "mixture", "randomized"])
@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize("family", FAMILIES)
def test_no_model_beats_the_certificate_and_no_distribution_betters_it(
    family, divergence, estimator
):
    rng = np.random.default_rng(1)
    for gamma, objective, sign in ((0.3, "maximize", 1), (5, "minimize", -1), (400, None, 1)):
        model = random_model(rng, family, divergence, estimator)
        regrets, divergences, gaps = tables(model, sign)
        payoffs = regrets - gamma * divergences
        decision = gapweight.decide(model, gamma=gamma, objective=objective)
        certificate = decision.certificate
        assert certificate.exact
        assert certificate.divergence == divergence
        assert certificate.value == pytest.approx(
            (payoffs @ decision.probabilities).max(), abs=1e-8
        )
        assert certificate.value == pytest.approx(game_value(payoffs), abs=1e-6)
        assert certificate.lower == pytest.approx((decision.worst_case @ payoffs).min(), abs=1e-8)
        assert certificate.lower == pytest.approx(certificate.value, abs=1e-8)
        assert decision.expected_gap == pytest.approx(decision.probabilities @ gaps, abs=1e-10)


@pytest.mark.parametrize(
    ("models", "decisions"), [(600, 20), (15, 700), (120, 120), (1, 9), (9, 1)]
)
def test_generation_matches_the_whole_lp_within_guardrails(models, decisions):
    rng = np.random.default_rng(2)
    model = random_model(rng, "bernoulli", "hellinger", "estimate", models, decisions)
    regrets, divergences, _ = tables(model)
    floor = rng.random(decisions) * (rng.random(decisions) < 0.5) / decisions
    cap = np.minimum(rng.uniform(1, 3, decisions) / decisions, 1)
    for bounds in ({}, {"floor": floor}, {"cap": cap}, {"floor": floor, "cap": cap}):
        decision = gapweight.decide(model, gamma=3, guardrails=bounds)
        p, best = decision.probabilities, game_value(regrets - 3 * divergences, **bounds)
        assert ((bounds.get("floor", 0) <= p) & (p <= bounds.get("cap", 1))).all()
        assert (decision.certificate.lower, decision.certificate.value) == pytest.approx(
            (best, best)
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_an_excluded_decision_leaves_the_problem(family):
    model = random_model(np.random.default_rng(3), family, "kl", "mixture")
    smaller = model | {"models": model["models"][:, 1:]}
    smaller |= {name: model[name][1:] for name in ("sigma", "outcome_rewards") if name in model}
    decision = gapweight.decide(model, gamma=2, guardrails={"excluded": [0]})
    assert decision.probabilities == pytest.approx(
        [0, *gapweight.decide(smaller, gamma=2).probabilities]
    )


@pytest.mark.parametrize("shape", [(300, 12), (10, 200), (40, 40)])
@pytest.mark.parametrize("bounded", [False, True])
def test_a_curve_equals_single_solves_and_starts_afresh_only_once(shape, bounded, monkeypatch):
    model = random_model(np.random.default_rng(4), "bernoulli", "kl", "mixture", *shape)
    guardrails = {"floor": 0.2 / shape[1], "cap": 2.5 / shape[1]} if bounded else None
    solve, fresh = GameSolver.solve, []
    monkeypatch.setattr(GameSolver, "solve", lambda *args: fresh.append(1) or solve(*args))
    curve = gapweight.analyze(model, guardrails=guardrails).curve
    assert len(fresh) <= 2
    for point in curve[::4]:
        single = gapweight.decide(model, gamma=point.gamma, guardrails=guardrails)
        assert point.value == pytest.approx(single.certificate.value, rel=1e-8, abs=1e-8)
        assert point.expected_gap == pytest.approx(single.expected_gap, abs=1e-6)


def test_radius_keeps_the_models_whose_best_value_is_near():
    rates = np.array([[0.6, 0.5], [0.5, 0.6], [0.9, 0.5], [0.5, 0.9]])
    model = {"kind": "finite", "family": "bernoulli", "models": rates, "estimate": [0.5, 0.5]}
    near = gapweight.analyze(model, gammas=[0.5, 2], radius=0.1, rounds=10)
    assert near == gapweight.analyze(model | {"models": rates[:2]}, gammas=[0.5, 2], rounds=10)
    assert near.curve[0].value < gapweight.analyze(model, gammas=[0.5]).curve[0].value
    assert near.lower_bound.value == pytest.approx(10 * near.curve[0].value)
    with pytest.raises(gapweight.InvalidRequest, match=r"radius: keeps no model.* 0\.1"):
        gapweight.analyze(model, radius=0.05)


def test_an_infinite_kl_gives_a_bound_that_is_not_exact():
    model = {"kind": "finite", "family": "bernoulli", "divergence": "kl", "estimate": [0.5, 0]}
    decision = gapweight.decide(model | {"models": [[0.5, 0], [0.5, 0.9]]}, gamma=1)
    assert 0 < decision.probabilities[1] < 1e-5
    assert 0 <= decision.certificate.value < 1e-5
    assert not decision.certificate.exact
    assert decision.certificate.lower is None


@pytest.mark.parametrize("divergence", ["hellinger", "kl"])
@pytest.mark.parametrize("family", ["bernoulli", "gaussian"])
def test_close_models_keep_their_digits(family, divergence):
    """Two models 2^-30 from their mixture have KL δ²/(2σ²), and half that Hellinger distance."""
    model = {"kind": "finite", "family": family, "divergence": divergence, "weights": [0.5, 0.5]}
    model |= {"models": [[0.5 - 2**-30], [0.5 + 2**-30]]}
    model |= {"sigma": 0.5} if family == "gaussian" else {}
    value = gapweight.decide(model, gamma=2**60).certificate.value
    assert value == pytest.approx(-2 if divergence == "kl" else -1, rel=1e-5)


@pytest.mark.parametrize("apart", [0.5, 3, 5, 7, 12, 40, 300])
def test_a_gaussian_mixture_matches_adaptive_quadrature(apart):
    """The middle model has no weight, which is the hardest case for a fixed grid."""
    means, weights = np.array([-apart, 0.3, apart]), np.array([0.3, 0, 0.7])

    def integrand(x):
        logs = -((x - means) ** 2) / 2 - np.log(2 * np.pi) / 2
        return np.exp(logs[1]) * (logs[1] - logsumexp(logs, b=weights))

    kl = quad(integrand, -12, 12, points=[-0.1, 0, 0.1], limit=200, epsabs=1e-12, epsrel=1e-12)[0]
    ours = Gaussian(means[:, None], np.ones(1), True, Deadline()).from_mixture(weights)[1, 0]
    assert kl * (1 - (1e-9 if apart <= 5 else 1e-3)) <= ours <= kl * (1 + 1e-7)


def test_extreme_numbers_give_a_distribution_and_ordered_bounds():
    rng = np.random.default_rng(5)
    for trial in range(300):
        family, divergence = FAMILIES[trial % 2], DIVERGENCES[trial % 3]
        model = random_model(rng, family, divergence, ["estimate", "mixture"][trial % 5 % 2])
        model["models"] = 10 ** rng.uniform(-rng.choice([3, 300]), 0, model["models"].shape)
        if family == "gaussian":
            model["models"] *= 10 ** rng.uniform(-100, 100)
            model["sigma"] = 10 ** rng.uniform(-100, 100)
        decision = gapweight.decide(model, gamma=10 ** rng.uniform(-100, 100))
        assert decision.probabilities.sum() == pytest.approx(1, abs=1e-12)
        assert decision.worst_case.sum() == pytest.approx(1)
        assert (decision.certificate.lower or -np.inf) <= decision.certificate.value


RATES = {"kind": "finite", "family": "bernoulli", "models": [[0.1, 0.2]], "estimate": [0.1, 0.1]}
TABLE = {"family": "table", "divergences": [[0, 1]]}
OUTCOMES = {"family": "categorical", "models": [[[0.5, 0.5]]], "estimate": [[0.5, 0.5]]}
OUTCOMES |= {"outcome_rewards": [0, 1]}


@pytest.mark.parametrize(
    ("change", "fields", "message"),
    [
        ({"models": [[0.1, 20]]}, {}, r"models\[0\]\[1\]: must be a rate"),
        ({"estimate": [0.1]}, {}, r"estimate: must be \[2\]"),
        ({"estimate": None}, {}, "exactly one of"),
        ({"weights": [1]}, {}, "exactly one of"),
        ({"estimate": None, "weights": [0.7]}, {}, "weights: sums to 0.7"),
        ({"estimate": None, "weights": [0.5, 0.5]}, {}, r"weights: must be \[1\]"),
        ({"randomized": True}, {}, "randomized: applies only"),
        ({"sigma": 1}, {}, "sigma: applies only"),
        ({"family": "gaussian"}, {}, "sigma: is needed"),
        ({"family": "gaussian", "sigma": 0}, {}, "sigma: must be above 0"),
        (TABLE | {"divergences": [[0, -1]]}, {}, r"divergences\[0\]\[1\]"),
        (TABLE | {"estimate": None, "weights": [1]}, {}, "weights: does not apply"),
        (OUTCOMES | {"models": [[[0.5, 0.6]]]}, {}, r"models\[0\]\[0\]: sums to 1.1"),
        (OUTCOMES | {"models": [[0.5, 0.5]]}, {}, r"\[M\]\[K\]\[O\]"),
        (OUTCOMES | {"outcome_rewards": [1]}, {}, "outcome_rewards: must be"),
        ({}, {"strategy": "ids"}, "needs `weights`"),
        ({}, {"gamma": None, "regret_budget": 0.1}, "regret_budget: does not apply"),
        (
            {"estimate": None, "weights": [1]},
            {"strategy": "bayes", "guardrails": {"floor": 0.1}},
            "floor: does not apply",
        ),
    ],
)
def test_refusals(change, fields, message):
    with pytest.raises(gapweight.InvalidRequest, match=message):
        gapweight.decide(RATES | change, **{"gamma": 1} | fields)


def test_a_table_without_an_estimate_is_not_told_to_send_weights():
    model = {"kind": "finite", "family": "table", "models": [[0, 1]], "divergences": [[0, 1]]}
    with pytest.raises(gapweight.InvalidRequest, match="estimate: is needed for the family"):
        gapweight.decide(model, gamma=1)


@pytest.mark.parametrize(("models", "cap", "floor"), [(3, 2, 0), (8, 1.1, 0.3), (60, 3, 0)])
def test_caps_that_fill_thousands_of_decisions(models, cap, floor):
    rng, size = np.random.default_rng(models), 3000
    means, divergences = rng.random((2, models, size))
    model = {"kind": "finite", "family": "table", "models": means, "divergences": divergences}
    bounds = {"floor": floor * rng.random(size) / size, "cap": cap / size}
    decision = gapweight.decide(model | {"estimate": means[0]}, gamma=0.5, guardrails=bounds)
    payoffs, p = means.max(axis=1)[:, None] - means - 0.5 * divergences, decision.probabilities
    assert (bounds["floor"] <= p).all()
    assert p.max() <= bounds["cap"]
    limits = np.column_stack((bounds["floor"], np.full(size, bounds["cap"])))
    reply = linprog(decision.worst_case @ payoffs, A_eq=[np.ones(size)], b_eq=[1], bounds=limits)
    assert (payoffs @ p).max() == pytest.approx(reply.fun, abs=1e-8)
    assert decision.certificate.value == pytest.approx(decision.certificate.lower, abs=1e-8)
