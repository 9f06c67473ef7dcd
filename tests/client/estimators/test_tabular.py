"""`TabularEstimator`."""

import numpy as np
import pytest

import gapweight
from gapweight.client import Learner, TabularEstimator, Trial
from gapweight.client.simulation.catalogue import deep_sea, river_swim
from tests.client.estimators.teaching import regrets, teach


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


@pytest.mark.parametrize("low", [0, 1e9])
def test_it_sends_plain_counts_averages_and_variances(low):
    estimator = TabularEstimator(2, 2, 1, reward_range=(low, low + 20))
    for reward, following in (2, 0), (4, 1), (12, 1):
        teach(estimator, 0, [(0, 1, low + reward, following)])
    request = estimator.request(None, "k")
    model = request.pop("model")
    assert not request
    assert model["counts"].tolist() == [[[0, 0], [1, 2]], [[0, 0], [0, 0]]]
    assert model["rewards"][0, 1] - low == pytest.approx(6)
    assert model["variances"][0, 1] == pytest.approx(np.var([2, 4, 12]))


def test_the_estimate_is_the_one_that_the_counts_are_solved_with():
    problem, rng = river_swim(3, 5), np.random.default_rng(0)
    estimator = TabularEstimator(3, 2, 5)
    for _ in range(5):
        teach(estimator, 0, problem.episode(rng.integers(2, size=(5, 3)), rng))
    sent, stated = (
        gapweight.decide(m, gamma=500) for m in (estimator.counts(), estimator.estimate())
    )
    np.testing.assert_allclose(sent.probabilities, stated.probabilities)
    assert sent.certificate.value == pytest.approx(stated.certificate.value)


def test_a_revised_episode_replaces_the_first():
    first, second = [(0, 0, 0, 1)], [(1, 1, 0.5, 0), (0, 1, 1, 2)]
    revised, direct, trial = (
        TabularEstimator(3, 2, 2),
        TabularEstimator(3, 2, 2),
        Trial(None, 0, None),
    )
    teach(revised, 0, first)
    revised.revise(trial, revised.read(trial, first), revised.read(trial, second))
    teach(direct, 0, second)
    np.testing.assert_equal(revised.state(), direct.state())


@pytest.mark.parametrize("options", [{}, {"strategy": "pc_igw"}])
def test_a_state_that_only_seemed_terminal_gets_an_available_action(options):
    estimator = TabularEstimator(2, 2, 2, available=[[True, True], [False, True]])
    teach(estimator, 0, [(0, 0, 0, 1)])
    assert (Learner(estimator, **options).decide().choice.policy[:, 1] == 1).all()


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
