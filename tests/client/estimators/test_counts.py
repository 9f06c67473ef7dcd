"""`CountEstimator`."""

import numpy as np
import pytest

from gapweight.client import (
    CountEstimator,
    Learner,
)
from tests.client.estimators.teaching import teach


def test_counts_send_variances_once_a_reward_is_not_a_click():
    estimator, rewards = CountEstimator(2), 1e9 + np.random.default_rng(0).normal(size=50)
    teach(estimator, 0, True)
    assert "variances" not in estimator.request(None, "")["model"]
    for reward in rewards:
        teach(estimator, 1, reward)
    model = estimator.request(None, "")["model"]
    assert model["means"] == pytest.approx([1, rewards.mean()], rel=1e-14)
    assert model["variances"] == pytest.approx([0, rewards.var(ddof=1)], rel=1e-5)


@pytest.mark.parametrize("price", [1, 0.004, 80])
def test_counts_learn_sparse_revenue_in_any_unit(price):
    rates, rng = [0.02, 0.03, 0.1], np.random.default_rng(0)
    learner = Learner(CountEstimator(3), seed=0)
    for _ in range(2000):
        decision = learner.decide()
        learner.update(decision, price * (rng.random() < rates[decision.choice.index]))
    assert learner.estimator.counts[2] > 1300
