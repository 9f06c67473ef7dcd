"""The estimators that take a context."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, SGDRegressor

import gapweight
from gapweight.client import (
    Learner,
    RidgeEstimator,
    SklearnEstimator,
    Trial,
)
from gapweight.client.simulation.environments import Arms
from tests.client.estimators.teaching import regrets, teach


def test_ridge_is_ridge_regression_between_fits():
    rng, estimator = np.random.default_rng(0), RidgeEstimator(arms=1, dimension=3)
    x = rng.normal(size=(200, 3))
    y = x @ [1, -2, 0] + 5 + rng.normal(size=200)
    for row, reward in zip(x, y, strict=True):
        teach(estimator, 0, reward, row)
    assert estimator.fitted < estimator.seen
    z = np.c_[np.full(200, 3**-0.5), (x - estimator.origin - estimator.centre) * estimator.stretch]
    penalty = np.linalg.inv(estimator.inverse[0]) - z.T @ z
    assert penalty == pytest.approx(penalty[0, 0] * np.eye(4), abs=1e-8)
    baseline = y[: estimator.fitted].mean()
    theta = np.linalg.solve(z.T @ z + penalty, z.T @ (y - baseline))
    assert estimator.predict(x[7]).means == pytest.approx(baseline + z[7] @ theta)
    assert estimator.predict(x[7]).deviation == pytest.approx(1, rel=0.15)


def test_ridge_errors_are_calibrated():
    scores = []
    for rng in map(np.random.default_rng, range(60)):
        estimator, theta = RidgeEstimator(arms=1, dimension=2), rng.normal(size=2)
        for row in rng.normal(size=(40, 2)):
            teach(estimator, 0, row @ theta + rng.normal(), row)
        means, errors, _ = estimator.predict([1, -1])
        scores.append((means[0] - theta @ [1, -1]) / errors[0])
    assert 0.75 < np.std(scores) < 1.3


def test_ridge_does_not_depend_on_units_or_offsets():
    def predictions(stretch, shift, unit, base):
        rng, estimator = np.random.default_rng(0), RidgeEstimator(arms=2, dimension=3)
        for t, row in enumerate(rng.normal(size=(60, 3))):
            teach(
                estimator, t % 2, base + unit * (row[t % 2] + rng.normal()), shift + stretch * row
            )
        means, errors, _ = estimator.predict(shift + stretch * np.ones(3))
        return np.r_[means - base, errors] / unit

    odd = predictions(np.array([1e-9, 1e4, 1e30]), np.array([0, 1.7e9, 0]), 1e-3, 1e3)
    assert odd == pytest.approx(predictions(1, 0, 1, 0), rel=1e-6)


def test_ridge_takes_up_a_new_feature_at_once():
    rng, estimator = np.random.default_rng(0), RidgeEstimator(arms=1, dimension=2)
    for x in rng.normal(size=1000):
        teach(estimator, 0, x + 0.1 * rng.normal(), [x, 0])
    fitted = estimator.fitted
    for _ in range(5):
        teach(estimator, 0, 3, [0, 1])
    assert estimator.fitted == fitted
    assert estimator.predict([0, 1]).means == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("size", [0, 1e-300, 1e-30, 1e39])
def test_ridge_survives_extreme_numbers(size):
    rng, learner = np.random.default_rng(0), Learner(RidgeEstimator(dimension=3), seed=0)
    for t in range(60):
        features = size * rng.normal(size=(1 + t % 4, 1)) * [1, 1, 0]
        decision = learner.decide(features)
        assert decision.probabilities.sum() == pytest.approx(1)
        learner.update(decision, features[decision.choice.index, 0])


@pytest.mark.parametrize(
    "build", [RidgeEstimator, lambda dimension: SklearnEstimator(LinearRegression(), dimension=2)]
)
def test_action_features_are_learned_across_arms(build):
    features = np.random.default_rng(1).normal(size=(50, 2))
    problem = Arms(features @ [1, -1], np.full(50, 0.5), features=features)
    ours, uniform = regrets(problem, 150, build(dimension=2))[100:].sum(0)
    assert ours < 0.15 * uniform


def test_a_regressor_is_refitted_when_its_data_double():
    estimator, fitted = SklearnEstimator(DummyRegressor(), arms=2, dimension=1, warmup=3), []
    for reward in range(1, 14):
        teach(estimator, 0, reward, [0])
        fitted.append(2 * estimator.predict([0])[0] - 1)  # The mean of 1..n gives n.
    assert fitted[2:] == [3] * 3 + [6] * 6 + [12] * 2
    assert estimator.predict([0]).tolist() == [6.5, 6.5]


def test_partial_fit_takes_every_reward():
    regressor = SGDRegressor()
    estimator = SklearnEstimator(regressor, arms=1, dimension=1)
    for _ in range(21):
        teach(estimator, 0, 1, [1])
    assert estimator.models[0].t_ == 22
    assert not hasattr(regressor, "t_")


def test_ridge_returns_to_an_arm_that_had_early_bad_luck():
    estimator = RidgeEstimator(arms=2, dimension=1)
    context, even = np.ones(1), np.full(2, 0.5)
    for arm, reward in [(0, 0.0)] * 6 + [(1, 0.0), (1, 1.0)] * 1000:
        trial = Trial(context, arm, even)
        estimator.observe(trial, estimator.read(trial, reward))
    assert gapweight.decide(**estimator.request(context, "k")).probabilities[0] > 0
