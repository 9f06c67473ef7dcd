"""`CountEstimator`."""

import numpy as np
import pytest

from gapweight.client import (
    CountEstimator,
    Learner,
)


@pytest.mark.parametrize("price", [1, 0.004, 80])
def test_counts_learn_sparse_revenue_in_any_unit(price):
    rates, rng = [0.02, 0.03, 0.1], np.random.default_rng(0)
    learner = Learner(CountEstimator(3), seed=0)
    for _ in range(2000):
        decision = learner.decide()
        learner.update(decision, price * (rng.random() < rates[decision.choice.index]))
    assert learner.estimator.counts[2] > 1300
