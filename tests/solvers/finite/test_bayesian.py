import numpy as np
import pytest

import gapweight
from tests.solvers.finite import reference
from tests.solvers.finite.reference import DIVERGENCES, FAMILIES, random_model, tables

every_class = pytest.mark.parametrize(
    ("family", "divergence"), [(f, d) for f in FAMILIES for d in DIVERGENCES]
)


def play(model, strategy, gamma):
    """The distribution, after checking that its certificate is its worst case over the class."""
    decision = gapweight.decide(model, gamma=gamma, strategy=strategy)
    regrets, divergences, _ = tables(model)
    worst = ((regrets - gamma * divergences) @ decision.probabilities).max()
    assert decision.certificate.value == pytest.approx(worst, abs=1e-8)
    assert decision.worst_case is None
    return decision.probabilities


@every_class
def test_bayes_minimises_the_objective_of_the_merged_posterior(family, divergence):
    rng = np.random.default_rng(1)
    for gamma in (0.1, 1, 3, 10, 100):
        model = random_model(rng, family, divergence, "mixture", decisions=8)
        weights, regrets = model["weights"], tables(model)[0]
        chances, rewards = reference.outcomes(model, model["models"])
        objective, mixture = weights @ regrets, np.tensordot(weights, chances, 1)
        for best in set(regrets.argmin(axis=1)):
            part = weights * (regrets.argmin(axis=1) == best)
            merged = np.tensordot(part / part.sum(), chances, 1)
            information = reference.divergence(divergence, merged, mixture, rewards)
            objective -= gamma * part.sum() * information
        assert play(model, "bayes", gamma)[objective.argmin()] == 1


@every_class
def test_ids_has_the_least_information_ratio(family, divergence):
    rng, shares = np.random.default_rng(2), np.linspace(0, 1, 501)[:, None, None]
    for estimator in ("mixture", "randomized"):
        model = random_model(rng, family, divergence, estimator, models=3, decisions=12)
        regret, information = (model["weights"] @ table for table in tables(model)[:2])
        mixes = [shares * x[:, None] + (1 - shares) * x for x in (regret, information)]
        p = play(model, "ids", 1)
        assert np.count_nonzero(p) <= 2
        assert (p @ regret) ** 2 / (p @ information) <= (mixes[0] ** 2 / mixes[1]).min() + 1e-8


def test_ids_mixes_in_a_decision_that_is_never_best():
    rates = [[0.51, 0.49, 0.0], [0.49, 0.51, 0.4]]
    model = {"kind": "finite", "family": "bernoulli", "divergence": "kl"}
    model |= {"models": np.array(rates), "weights": np.array([0.5, 0.5])}
    regret, information = (model["weights"] @ table for table in tables(model)[:2])
    share = regret[0] / (regret[2] - regret[0]) - 2 * information[0] / np.ptp(information)
    assert 0 < play(model, "ids", 1)[2] == pytest.approx(share)


def test_posterior_sampling_matches_probabilities_and_splits_ties():
    rates = np.array([[0.9, 0.1, 0.1], [0.5, 0.5, 0.1], [0.1, 0.2, 0.3], [0.1, 0.9, 0.1]])
    model = {"kind": "finite", "family": "bernoulli", "divergence": "kl", "models": rates}
    p = play(model | {"weights": np.array([0.5, 0.2, 0.3, 0])}, "posterior_sampling", 2)
    assert p == pytest.approx([0.6, 0.1, 0.3])


@pytest.mark.parametrize("strategy", ["bayes", "ids", "posterior_sampling"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_certain_posterior_plays_its_best_decision(strategy, family):
    model = random_model(np.random.default_rng(3), family, "kl", "mixture")
    model["weights"] = np.eye(12)[4]
    assert play(model, strategy, 10)[tables(model)[0][4].argmin()] == 1
