"""The Gaussian process, against posteriors written out in full."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, percentileofscore

from gapweight.client import KernelEstimator, Outcome, Trial
from gapweight.solvers.regression import likelihood, process
from gapweight.solvers.regression.cells import Evidence, thin
from gapweight.solvers.regression.likelihood import SHARPNESS, WEIGHTS
from gapweight.solvers.regression.ranks import quantiles, rank
from gapweight.solvers.regression.scaling import standardise
from tests.client.estimators.teaching import teach
from tests.solvers.regression.posteriors import conditioned


def test_the_process_is_exact_on_repeated_points_and_between_fits():
    rng, estimator = np.random.default_rng(0), KernelEstimator(arms=2)
    x, arms = rng.integers(4, size=(150, 2)) * 1.0, rng.integers(2, size=150)
    y = np.sin(x[:, 0] + arms) + 0.3 * rng.normal(size=150)
    for row in zip(arms, y, x, strict=True):
        teach(estimator, *row)
    found, model, arms = estimator.predict([0.5, 1]), estimator.regression, np.r_[arms, 0, 1]
    z = standardise(np.vstack([x, [[0.5, 1]] * 2]), model.scaling)[:, 1:]
    u, ranks = z * model.weights, model.stride * rank(z, model.knots)
    measures = cdist(u, u, "sqeuclidean"), u @ u.T, np.exp(-cdist(ranks, ranks, "cityblock"))
    kernel = likelihood.covariances(model.parameters, 2, np.equal.outer(arms, arms), *measures)
    means, variances = conditioned(kernel, y - y[0] - model.baseline)
    assert len(model.precision) < model.held < len(y)
    assert found.means == pytest.approx(y[0] + model.baseline + means, abs=1e-4)
    assert found.errors == pytest.approx(found.deviation * np.sqrt(variances), rel=1e-3)


def test_the_likelihood_and_its_gradient():
    rng = np.random.default_rng(0)
    z, arms, y = rng.normal(size=(12, 3)), rng.integers(3, size=12), rng.normal(size=12)
    same, alike = np.equal.outer(arms, arms) * 1.0, np.exp(-cdist(z, z, "cityblock"))
    noise = np.cov(rng.normal(size=(12, 30)))

    def misfit(logs):
        return likelihood.misfit(logs, likelihood.Data(z, alike, same, 3, 13, noise, y, 0.0))

    def by_scipy(logs):
        u = z * np.exp(logs[SHARPNESS] + logs[WEIGHTS:])
        measures = cdist(u, u, "sqeuclidean"), u @ u.T, alike
        kernel = likelihood.covariances(logs, 3, same, *measures) + noise
        return -multivariate_normal(cov=kernel * (y @ np.linalg.solve(kernel, y))).logpdf(y)

    first, second = rng.normal(size=(2, WEIGHTS + 3)) / 2
    rise = misfit(first)[0] - misfit(second)[0]
    assert rise == pytest.approx(by_scipy(first) - by_scipy(second), abs=1e-5)
    assert misfit(first)[1] == pytest.approx(approx_fprime(first, by_scipy, 1e-6), abs=1e-4)


def test_ranks_are_percentiles_from_zero_with_ties_halved():
    rng = np.random.default_rng(0)
    z = np.c_[rng.lognormal(0, 2, 999) - 1, rng.integers(3, size=999), rng.random(999) < 0.3]
    for found, column in zip(rank(z, quantiles(z)).T, z.T, strict=True):
        shares = percentileofscore(column, np.append(column, 0), "mean") / 100
        assert found == pytest.approx(shares[:-1] - shares[-1], abs=0.04)


def test_thinning_is_the_regression_on_the_cells_kept():
    rng = np.random.default_rng(0)
    x, y, counts = rng.normal(size=(60, 2)), rng.normal(size=60), rng.integers(1, 9, 60)
    kernel = 5 * np.exp(-cdist(x, x))
    kept, (precision, means) = thin(Evidence(np.diag(counts * 1.0), y), kernel, np.zeros(60), 20)
    basis, among = kernel[kept], kernel[np.ix_(kept, kept)]
    weights = np.linalg.solve(among + basis * counts @ basis.T, basis @ (counts * y))
    assert len(set(kept)) == 20
    assert np.linalg.solve(among + np.linalg.inv(precision), means) == pytest.approx(weights)


def test_thinning_covers_the_points_and_keeps_a_cell_of_each_model():
    rng = np.random.default_rng(0)
    x, models = np.arange(60)[:, None] // 15 * 9 + rng.random((60, 1)), 1.0 * (np.arange(60) == 7)
    evidence = Evidence(np.diag(np.where(models, 1, 1e4)), rng.normal(size=60))
    kept, _ = thin(evidence, np.exp(-cdist(x, x)), models, 5)
    assert set(kept // 15) == {0, 1, 2, 3}
    assert 7 in kept


def test_the_process_goes_on_learning_when_its_cells_are_full(monkeypatch):
    """Averages of rows in six dimensions lie nearer the centre, and so would not do here."""
    monkeypatch.setattr(process, "CELLS", 96)
    rng, estimator, errors = np.random.default_rng(0), KernelEstimator(arms=1), []
    fresh = rng.normal(size=(100, 6))
    for rounds in (250, 3750):
        for x in rng.normal(size=(rounds, 6)):
            teach(estimator, 0, np.linalg.norm(x) + rng.normal(), x)
        found = [estimator.predict(x).means[0] for x in fresh]
        errors.append(np.abs(found - np.linalg.norm(fresh, axis=1)).mean())
    assert len(estimator.regression.cells) == 96
    assert errors[1] < min(0.2, 0.6 * errors[0])


def test_rewards_that_come_after_their_rows_were_handed_on(monkeypatch):
    monkeypatch.setattr(process, "CELLS", 96)
    rng, estimator = np.random.default_rng(0), KernelEstimator(arms=1)
    x = rng.uniform(-2, 2, (2500, 3))
    rates = 0.5 + 0.4 * np.sin(2 * x[:, 0])
    won = rng.random(len(x)) < rates
    for t in range(len(x) + 400):
        if t < len(x):
            estimator.observe(Trial(x[t], 0, None), Outcome(0.0))
        if t >= 400 and won[t - 400]:
            estimator.revise(Trial(x[t - 400], 0, None), Outcome(0.0), Outcome(1.0))
    found = [estimator.predict(row).means[0] for row in x[:200]]
    assert np.abs(found - rates[:200]).mean() < 0.05
