"""`VovkEstimator`."""

import numpy as np
import pytest
from scipy import stats

from gapweight.client import (
    Learner,
    Trial,
    VovkEstimator,
)
from gapweight.client.simulation.environments import Member
from tests.client.estimators.teaching import CLASS, regrets, teach


def test_vovk_weights_are_the_posterior():
    clicks, normal = VovkEstimator(CLASS), VovkEstimator(CLASS, "gaussian", sigma=[1, 0.5])
    for arm, reward in ((0, 1), (1, 0), (0, 1)):
        teach(clicks, arm, reward)
    teach(normal, 1, 0.3)
    for estimator, likelihood in (
        (clicks, CLASS[:, 0] ** 2 * (1 - CLASS[:, 1])),
        (normal, stats.norm.pdf(0.3, CLASS[:, 1], 0.5)),
    ):
        assert estimator.weights == pytest.approx(likelihood / likelihood.sum())


def test_vovk_adds_up_hellinger_distances_under_the_distribution_played():
    estimator, mixture = VovkEstimator(CLASS, delta=0.1), CLASS.mean(0)
    teach(estimator, 0, 1, p=(0.25, 0.75))
    affinity = np.sqrt(CLASS * mixture) + np.sqrt((1 - CLASS) * (1 - mixture))
    assert estimator.distances == pytest.approx((2 - 2 * affinity) @ [0.25, 0.75])


def test_confidence_sets_close_on_the_truth():
    for truth in range(2):
        problem = Member({"models": CLASS, "family": "bernoulli", "delta": 0.05}, truth)
        estimator = problem.estimator()
        assert regrets(problem, 200, estimator)[-20:, 0].sum() == 0
        assert estimator.kept.tolist() == [truth]


@pytest.mark.filterwarnings("ignore:all .* rewards are above 0")
@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rewards_loses_no_true_model(seed):
    estimator = VovkEstimator([[0.10, 0.15], [0.15, 0.10], [0.50, 0.40]], delta=0.01)
    learner, rng = Learner(estimator, seed=seed), np.random.default_rng(seed)
    decisions = [learner.decide() for _ in range(400)]
    clicks = [rng.random() < [0.10, 0.15][each.choice.index] for each in decisions]
    for position in np.argsort(np.logical_not(clicks), kind="stable"):
        learner.update(decisions[position], clicks[position])
        assert 0 in estimator.kept
    assert 2 not in estimator.kept


def test_a_revised_reward_counts_as_if_it_had_come_first():
    revised, plain = VovkEstimator(CLASS), VovkEstimator(CLASS)
    trial = Trial(None, 0, np.array([0.5, 0.5]))
    revised.observe(trial, revised.read(trial, 0))
    revised.revise(trial, revised.read(trial, 0), revised.read(trial, 1))
    teach(plain, 0, 1)
    assert revised.weights == pytest.approx(plain.weights)


def segment_model(mobile, desktop):
    return lambda context: np.where(
        np.arange(3) == (mobile if context["device"] == "mobile" else desktop), 0.7, 0.3
    )


@pytest.mark.parametrize("seed", range(3))
def test_contexts_keep_the_regret_inequality_and_beat_ignoring_them(seed):
    """Theorem 8.1, round by round. The blind learner has the same class, averaged over devices."""
    models, rng = (
        [segment_model(a, b) for a in range(3) for b in range(3)],
        np.random.default_rng(seed),
    )
    truth, contexts = models[1], [{"device": "mobile"}, {"device": "desktop"}]
    aware = Learner(VovkEstimator(models), seed=seed)
    blind = Learner(
        VovkEstimator([np.mean([m(c) for c in contexts], 0) for m in models]), seed=seed
    )
    lost, lost_blind = 0.0, 0.0
    for context in rng.choice(contexts, 150):
        rates, mixture = truth(context), aware.estimator.weights @ [m(context) for m in models]
        decision, other = aware.decide(context), blind.decide()
        p, certificate = decision.probabilities, decision.certificate
        distance = 2 - 2 * (np.sqrt(rates * mixture) + np.sqrt((1 - rates) * (1 - mixture)))
        assert p @ (0.7 - rates) <= certificate.value + certificate.gamma * (p @ distance) + 1e-9
        lost, lost_blind = (
            lost + p @ (0.7 - rates),
            lost_blind + other.probabilities @ (0.7 - rates),
        )
        aware.update(decision, rng.random() < rates[decision.choice.index])
        blind.update(other, rng.random() < rates[other.choice.index])
    assert lost < lost_blind / 2
