"""The linear models, against posteriors written out in full."""

import numpy as np
import pytest

from gapweight.client import RidgeEstimator
from gapweight.solvers.regression.scaling import standardise
from tests.client.estimators.teaching import teach
from tests.solvers.regression.posteriors import conditioned


def test_arms_that_share_weights_after_the_window_has_moved_on():
    rng, estimator = np.random.default_rng(0), RidgeEstimator(arms=3)
    x, arms = rng.random((1400, 2)) + np.linspace(0, 1, 1400)[:, None], rng.integers(3, size=1400)
    y = x[:, 0] * arms - x[:, 1] + rng.normal(size=1400)
    for row in zip(arms, y, x, strict=True):
        teach(estimator, *row)
    estimator._fit()
    ridge, arms = estimator.regression, np.r_[arms, 0, 1, 2]
    z = standardise(np.vstack([x, [[1.5, 0.2]] * 3]), ridge.scaling)
    own, shared = (z * variances @ z.T for variances in ridge.variances)
    means, _ = conditioned(own * np.equal.outer(arms, arms) + shared, y - y[0])
    assert ridge.held < len(y)
    assert estimator.predict([1.5, 0.2]).means == pytest.approx(y[0] + means, abs=2e-3)


def test_products_between_fits_and_after_the_window_has_moved_on():
    rng, estimator = np.random.default_rng(0), RidgeEstimator()
    x = rng.random((1400, 2)) + np.linspace(0, 1, 1400)[:, None]
    y = 3 * x[:, 0] * x[:, 1] + rng.normal(size=1400)
    for (visitor, action), reward in zip(x, y, strict=True):
        teach(estimator, 0, reward, [[visitor, action], [visitor, 2 - action]])
    ridge, offer = estimator.regression, [[1.5, 0.2], [1.5, 1.8]]
    z = standardise(np.vstack([x, offer]), ridge.scaling)
    phi = np.c_[z, z[:, 1] * z[:, 2]]
    means, variances = conditioned(phi * ridge.variances[0] @ phi.T, y - y[0])
    found = estimator.predict(offer)
    assert found.means == pytest.approx(y[0] + means, abs=2e-3)
    assert found.errors == pytest.approx(found.deviation * np.sqrt(variances), rel=1e-2)
    assert found.deviation == pytest.approx(1, rel=0.1)
