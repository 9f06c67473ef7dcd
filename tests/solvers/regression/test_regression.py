"""The regressions, against posteriors written out in full."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from gapweight.client import KernelEstimator, RidgeEstimator
from gapweight.solvers.regression import likelihood, process
from gapweight.solvers.regression.cells import COLUMNS, COUNT, MODEL, REWARD, thin
from gapweight.solvers.regression.scaling import standardise
from tests.client.estimators.teaching import teach


def conditioned(kernel, rewards):
    """The means and variances of the last points, given the first points' noisy rewards."""
    n = len(rewards)
    gain = np.linalg.solve(kernel[:n, :n] + np.eye(n), kernel[:n, n:])
    return rewards @ gain, np.diag(kernel[n:, n:] - kernel[n:, :n] @ gain)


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


def test_the_process_is_exact_on_repeated_points_and_between_fits():
    rng, estimator = np.random.default_rng(0), KernelEstimator(arms=2)
    x, arms = rng.integers(4, size=(150, 2)) * 1.0, rng.integers(2, size=150)
    y = np.sin(x[:, 0] + arms) + 0.3 * rng.normal(size=150)
    for row in zip(arms, y, x, strict=True):
        teach(estimator, *row)
    found, model, arms = estimator.predict([0.5, 1]), estimator.regression, np.r_[arms, 0, 1]
    u = standardise(np.vstack([x, [[0.5, 1]] * 2]), model.scaling)[:, 1:] * model.weights
    distances, same = ((u[:, None] - u) ** 2).sum(2), np.equal.outer(arms, arms)
    kernel = likelihood.covariances(model.parameters, 2, same, distances, u @ u.T)
    means, variances = conditioned(kernel, y - y[0] - model.baseline)
    assert model.factored < model.held < len(y)
    assert found.means == pytest.approx(y[0] + model.baseline + means, abs=1e-4)
    assert found.errors == pytest.approx(found.deviation * np.sqrt(variances), rel=1e-3)


def test_the_likelihood_and_its_gradient():
    rng = np.random.default_rng(0)
    z, arms, y = rng.normal(size=(12, 3)), rng.integers(3, size=12), rng.normal(size=12)
    same = np.equal.outer(arms, arms) * 1.0

    def misfit(logs):
        return likelihood.misfit(logs, likelihood.Data(z, same, 3, np.full(12, 13 / 12), y, 0.0))

    def by_scipy(logs):
        u = z * np.exp(logs[5] + logs[6:])
        kernel = likelihood.covariances(logs, 3, same, ((u[:, None] - u) ** 2).sum(2), u @ u.T)
        kernel += np.eye(12) * 12 / 13
        return -multivariate_normal(cov=kernel * (y @ np.linalg.solve(kernel, y))).logpdf(y)

    first, second = rng.normal(size=(2, 9)) / 2
    rise = misfit(first)[0] - misfit(second)[0]
    assert rise == pytest.approx(by_scipy(first) - by_scipy(second), abs=1e-5)
    assert misfit(first)[1] == pytest.approx(approx_fprime(first, by_scipy, 1e-6), abs=1e-4)


def test_thinning_keeps_each_models_totals_and_joins_neighbours():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(90, 1)) * 10 + rng.random((90, 1))
    cells = np.c_[rng.integers(2, size=90), rng.integers(1, 3, size=90), 2 * x, x]
    thinned = thin(cells, x, 12)
    assert len(thinned) == 12
    assert (thinned[:, COLUMNS] % 10 < 1).all()
    assert thinned[:, REWARD] == pytest.approx(2 * thinned[:, COLUMNS])
    for model in (0, 1):
        before, after = (each[each[:, MODEL] == model] for each in (cells, thinned))
        assert after[:, COUNT] @ after[:, REWARD] == pytest.approx(
            before[:, COUNT] @ before[:, REWARD]
        )


def test_the_process_goes_on_learning_when_its_cells_are_full(monkeypatch):
    monkeypatch.setattr(process, "CELLS", 48)
    rng, estimator = np.random.default_rng(0), KernelEstimator(arms=1)
    for x in rng.uniform(-3, 3, 1500):
        teach(estimator, 0, np.sin(2 * x) + 0.5 * rng.normal(), [x])
    assert estimator.regression.cells.shape[0] == 48
    errors = [estimator.predict([x]).means[0] - np.sin(2 * x) for x in np.linspace(-2.5, 2.5, 20)]
    assert np.abs(errors).mean() < 0.07
