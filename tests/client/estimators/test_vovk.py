"""`VovkEstimator`."""

import numpy as np
import pytest
from scipy import stats

from gapweight.client import (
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
