import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDRegressor

import gapweight
from gapweight.client import (
    CountEstimator,
    Learner,
    RidgeEstimator,
    SklearnEstimator,
    TabularEstimator,
    Trial,
    VovkEstimator,
)
from gapweight.client.catalogue import deep_sea, river_swim
from gapweight.client.problems import Arms, Member
from gapweight.client.simulation import play

CLASS = np.array([[0.9, 0.2], [0.2, 0.9], [0.5, 0.6]])


def teach(estimator, arm, feedback, context=None, p=(0.5, 0.5)):
    trial = Trial(None if context is None else np.array(context, float), arm, np.array(p))
    estimator.observe(trial, estimator.read(trial, feedback))


def regrets(problem, rounds, estimator=None, seed=0):
    learner = Learner(estimator or problem.estimator(), seed=seed)
    rounds = play(problem, learner, rounds, np.random.default_rng(seed))
    return np.array([(each.regret, each.uniform_regret) for each in rounds])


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


@pytest.mark.parametrize("layered", [False, True])
def test_a_tabular_estimate_converges(layered):
    problem, rng = river_swim(3, 5), np.random.default_rng(0)
    estimator = TabularEstimator(3, 2, 5, layered=layered)
    for _ in range(2500):
        teach(estimator, 0, problem.episode((rng.random((5, 3)) < 0.7).astype(int), rng))
    for model in (estimator.estimate(), estimator.sample(rng)):
        assert model["transitions"].ndim == 3 + layered
        assert (
            np.abs(model["transitions"].reshape(-1, 3, 2, 3)[-1] - problem.transitions).max() < 0.1
        )
        assert model["initial"] == pytest.approx([1, 0, 0], abs=1e-5)


def test_a_tabular_estimate_learns_endings_and_the_range():
    estimator = TabularEstimator(3, 1, 3)
    teach(estimator, 0, [(0, 0, 50, 1)])
    teach(estimator, 0, [(0, 0, -2, 2)])
    teach(estimator, 0, [(0, 0, 0, 1), (1, 0, 0, 0), (0, 0, 0, 0)])
    model = estimator.estimate()
    assert (model["terminal"].tolist(), model["return_range"]) == ([2], 156)


@pytest.mark.parametrize(("low", "width"), [(0, 1), (1e9, 20)])
def test_noisy_rewards_keep_an_unlucky_action_in_hope(low, width):
    def hope(rewards):
        estimator = TabularEstimator(1, 2, 1, reward_range=(low, low + width))
        for action, reward in [(1, 0), *((0, reward) for reward in rewards)]:
            teach(estimator, 0, [(0, action, low + width * reward, 0)])
        return (estimator.estimate()["rewards"][0, 1] - low) / width

    assert hope([0.5] * 200) == pytest.approx(1.5 / 2.5)
    assert hope([0, 1] * 10) + 0.02 < hope([0, 1] * 100) == pytest.approx(5.5 / 6.5, abs=0.001)


@pytest.mark.parametrize("sampling", [False, True])
def test_deep_exploration_finds_the_treasure(sampling):
    problem = deep_sea(np.random.default_rng(0), 5)
    assert regrets(problem, 200, problem.estimator(sampling=sampling))[-50:, 0].mean() < 0.25


@pytest.mark.parametrize(
    ("episode", "message"),
    [
        (1.0, "array with 2 axes"),
        ([(0, 0, 1)], "state, action, reward, next_state"),
        ([(0, 0, 1, 0)] * 3, "1 to 2 steps"),
        ([(0, 0, 1, 0), (0, -1, 1, 0)], r"episode\[1\]: its action must be an index"),
        ([(0, 0, 1, 0.5)], "its next_state"),
        ([(0, 0, 1, 1), (0, 0, 1, 0)], r"episode\[1\]: must start"),
        ([(0, 0, 1, 2), (2, 0, 1, 0)], "terminal"),
        ([(0, 0, float("nan"), 1)], "finite"),
    ],
)
def test_a_bad_episode_is_refused(episode, message):
    with pytest.raises(ValueError, match=message):
        teach(TabularEstimator(3, 2, 2, terminal=[2]), 0, episode)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: CountEstimator(0), "arms"),
        (lambda: CountEstimator("abc"), "arms"),
        (lambda: CountEstimator(["a", "a"]), r"arms\[1\]: repeats"),
        (lambda: CountEstimator(10**12), "limit"),
        (lambda: Learner(CountEstimator(2)).decide([1.0]), "context"),
        (lambda: RidgeEstimator(arms=2, dimension=1.5), "dimension"),
        (lambda: RidgeEstimator(arms=2, dimension=10**10), "limit"),
        (lambda: SklearnEstimator(LogisticRegression(), dimension=1), "classifier"),
        (lambda: SklearnEstimator(LinearRegression, dimension=1), "regressor"),
        (lambda: TabularEstimator(10**6, 2, 2), "limit"),
        (lambda: TabularEstimator(2, 2, 2, reward_range=(1, 1)), "reward_range"),
        (lambda: TabularEstimator(2, 2, 2, terminal=[2]), "terminal"),
        (lambda: TabularEstimator(2, 1, 2, available=[[True], [False]]), r"available\[1\]"),
        (lambda: VovkEstimator([[0.5, 1.5]]), "rate"),
        (lambda: VovkEstimator(CLASS, "gaussian"), "sigma"),
        (lambda: VovkEstimator(CLASS, delta=1), "delta"),
        (lambda: teach(VovkEstimator(CLASS), 0, 0.5), "0 or 1"),
        (lambda: teach(VovkEstimator([[0, 1], [0, 0]]), 0, 1), "impossible"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_ridge_returns_to_an_arm_that_had_early_bad_luck():
    estimator = RidgeEstimator(arms=2, dimension=1)
    context, even = np.ones(1), np.full(2, 0.5)
    for arm, reward in [(0, 0.0)] * 6 + [(1, 0.0), (1, 1.0)] * 1000:
        trial = Trial(context, arm, even)
        estimator.observe(trial, estimator.read(trial, reward))
    assert gapweight.decide(**estimator.request(context, "k")).probabilities[0] > 0
