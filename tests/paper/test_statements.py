"""The paper's statements, computed."""

import itertools

import numpy as np
import pytest

import gapweight
from examples.scaling_laws import dec, tree_class
from gapweight.solvers.finite.posterior import information_directed
from tests.solvers.finite.reference import game_value, random_model, tables


def categorical(laws, estimate, rewards):
    model = {"kind": "finite", "family": "categorical", "outcome_rewards": rewards}
    return model | {"models": laws, "estimate": estimate}


@pytest.mark.parametrize("arms", [2, 5, 40])
@pytest.mark.parametrize("scale", [1 / 3, 4, 1000])
def test_proposition_5_3_bounds_the_localised_bandit_below(arms, scale):
    gamma, radius = scale * arms, 1 / (12 * scale)
    rates = 0.5 + np.vstack((radius * np.eye(arms), 1.5 * radius * np.eye(arms)))
    model = {"kind": "finite", "family": "bernoulli", "models": rates, "estimate": [0.5] * arms}
    (point,) = gapweight.analyze(model, gammas=[gamma], radius=radius).curve
    assert 2**-6 * arms / gamma <= point.value <= radius


@pytest.mark.parametrize(("depth", "actions", "horizon"), [(1, 2, 2), (2, 3, 4), (3, 2, 6)])
@pytest.mark.parametrize("scale", [1 / 24, 10])
def test_proposition_5_8_bounds_the_tree_mdps_below(depth, actions, horizon, scale):
    """The policies are one for each exit. Any other mixes those with waiting, which earns 0."""
    size = horizon * 2 ** (depth + 1) * actions
    gamma, bonus = scale * size, 1 / (96 * scale)
    model = tree_class(depth, actions, horizon, [bonus])
    assert model["models"] == pytest.approx(0.5 + bonus * np.eye(len(model["models"])))
    assert 2**-9 * size / gamma <= gapweight.decide(model, gamma=gamma).certificate.lower <= bonus


@pytest.mark.parametrize("seed", range(10))
def test_proposition_5_1_bounds_posterior_sampling_on_average(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, "bernoulli", "squared", "mixture", 30, 4)
    p = gapweight.decide(model, gamma=1, strategy="posterior_sampling").probabilities
    for estimate in (model["weights"] @ model["models"], rng.random(4)):
        regrets, divergences, _ = tables(model | {"estimate": estimate})
        for gamma in (1, 10, 100):
            assert model["weights"] @ (regrets - gamma * divergences) @ p <= 4 / gamma


@pytest.mark.parametrize("gamma", [0.1, 10, 1e4])
def test_proposition_5_2_bounds_inverse_gap_weighting(gamma):
    rng = np.random.default_rng(0)
    means = rng.random(6)
    decision = gapweight.decide({"kind": "bandit", "means": means}, gamma=gamma, strategy="igw")
    p = decision.probabilities
    hardest = means + (np.eye(6) - p) / (2 * gamma * p)
    models = np.vstack((hardest, rng.normal(np.tile(hardest, (200, 1)), 0.1)))
    worst = (models.max(axis=1) - models @ p - gamma * (models - means) ** 2 @ p).max()
    assert worst == pytest.approx(decision.certificate.value)
    assert worst <= 6 / gamma
    listed = {"kind": "finite", "family": "gaussian", "sigma": 1, "divergence": "squared"}
    assert dec(listed | {"models": models, "estimate": means}, gamma) <= 5 / (4 * gamma) + 1e-9


@pytest.mark.parametrize(("dimension", "side"), [(1, 500), (2, 40)])
@pytest.mark.parametrize("gamma", [10, 100, 1e4])
def test_proposition_6_4_bounds_lipschitz_bandits(dimension, side, gamma):
    points = np.array(list(itertools.product(np.linspace(0, 1, side), repeat=dimension)))
    for means in (np.zeros(len(points)), -np.linalg.norm(points - 0.3, axis=1) / 2):
        model = {"kind": "lipschitz", "points": points, "means": means, "lipschitz": 1}
        assert dec(model, gamma) <= 2 * gamma ** (-1 / (dimension + 1))


def test_the_exact_lipschitz_dec_is_below_the_covers_bound():
    points = np.linspace(0, 1, 20)
    model = {"points": points, "means": np.sin(3 * points) / 4, "lipschitz": 1}
    assert 0 < dec(model | {"kind": "shaped"}, 30) <= dec(model | {"kind": "lipschitz"}, 30)


@pytest.mark.parametrize("gamma", [0.1, 2, 50])
def test_proposition_4_2_the_primal_equals_the_dual(gamma):
    model = random_model(np.random.default_rng(1), "categorical", "hellinger", "estimate", 40, 7)
    regrets, divergences, _ = tables(model)
    payoffs, decision = regrets - gamma * divergences, gapweight.decide(model, gamma=gamma)
    dual = -game_value(-payoffs.T)
    assert decision.certificate.value == pytest.approx(dual)
    assert (decision.worst_case @ payoffs).min() == pytest.approx(dual)


@pytest.mark.parametrize("arms", [2, 20, 200])
def test_example_3_2_full_information_does_not_grow_with_the_arms(arms):
    model = {"kind": "bandit", "feedback": "full"}
    assert dec(model | {"means": np.zeros(arms)}, 10) == pytest.approx((1 - 1 / arms) / 40)
    assert dec(model | {"means": np.random.default_rng(2).random(arms)}, 10) <= 1 / 40


@pytest.mark.parametrize("gamma", [0.3, 5])
def test_example_3_5_irrelevant_observations_change_nothing(gamma):
    rng = np.random.default_rng(3)
    laws, noise = rng.dirichlet([3] * 3, (8, 4)), rng.dirichlet([3] * 2, (5, 4))
    joint = np.einsum("mko,nkq->mnkoq", laws, noise).reshape(40, 4, 6)
    plain = categorical(laws[1:], laws[0], [0, 0.5, 1])
    noisy = categorical(joint[5:], joint[0], np.repeat([0, 0.5, 1], 2))
    assert dec(noisy, gamma) == pytest.approx(dec(plain, gamma))


@pytest.mark.parametrize("gamma", [0.3, 5])
def test_example_3_6_processing_observations_never_lowers_the_dec(gamma):
    laws = np.random.default_rng(4).dirichlet([3] * 8, (9, 4)).reshape(9, 4, 2, 4)
    decs = []
    for kept in (4, 2, 1):  # Each step merges pairs of observations, and keeps the reward.
        merged = laws.reshape(9, 4, 2 * kept, -1).sum(axis=-1)
        decs.append(dec(categorical(merged[1:], merged[0], np.repeat([0, 1], kept)), gamma))
    assert decs[0] < decs[1] < decs[2]


@pytest.mark.parametrize("gamma", [0.5, 2, 5])
def test_proposition_9_1_the_information_ratio_bounds_the_dec(gamma):
    """At the least favourable prior, whose least ratio is at most the worst-case one."""
    rng = np.random.default_rng(5)
    model = {"kind": "finite", "family": "bernoulli", "divergence": "kl"}
    model |= {"models": rng.uniform(0.4, 0.6, (20, 4)), "estimate": np.full(4, 0.5)}
    decision = gapweight.decide(model, gamma=gamma)
    regret, information = (decision.worst_case @ table for table in tables(model)[:2])
    p = information_directed(regret, information)
    assert 0 < decision.certificate.value <= (p @ regret) ** 2 / (p @ information) / (4 * gamma)
