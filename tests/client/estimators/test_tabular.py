"""`TabularEstimator`."""

import numpy as np
import pytest

from gapweight.client import (
    TabularEstimator,
)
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
