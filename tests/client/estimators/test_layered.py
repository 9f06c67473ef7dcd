"""`LayeredEstimator`, against the exact Hellinger distance between episodes."""

import itertools

import numpy as np
import pytest

import gapweight
from gapweight.client import Learner
from gapweight.client.estimators.tabular import LayeredEstimator
from gapweight.client.simulation.environments import Episodes
from gapweight.client.simulation.run import play


def layered(seed):
    rng = np.random.default_rng(seed)
    moves, rewards = rng.dirichlet([0.3, 0.3], (2, 2, 2)), rng.random((2, 2, 2))
    world = Episodes(2, moves, rewards[..., None], np.array([0.4, 0.6]), np.full((2, 2), True))
    return world, LayeredEstimator(2, rewards, world.initial)


def hellinger(world, moves, policy):
    """Summed over every episode, with the state that it ends in."""
    total = 0.0
    for path in itertools.product(range(2), repeat=3):
        steps = [(h, path[h], policy[h, path[h]], path[h + 1]) for h in range(2)]
        true, estimated = (np.prod([m[step] for step in steps]) for m in (world.transitions, moves))
        total += world.initial[path[0]] * (true**0.5 - estimated**0.5) ** 2
    return total


@pytest.mark.parametrize("seed", range(3))
def test_the_summed_error_keeps_to_its_bound_which_feeds_analyze(seed):
    world, estimator = layered(seed)
    learner, first = Learner(estimator, seed=seed, include=["policies"]), estimator.estimate()
    error = unlearned = regret = 0.0
    for played in play(world, learner, 400, np.random.default_rng(seed)):
        moves, policy = estimator.estimate()["transitions"], played.decision.choice.policy
        error += hellinger(world, moves, policy)
        unlearned += hellinger(world, first["transitions"], policy)
        regret += played.regret
    bound = estimator.error_bound(400)
    assert bound == pytest.approx(8 * (np.log(400) / 2 + np.log(2)) + 2 * np.log(20))
    assert bound / 20 < error <= bound < unlearned
    analysis = gapweight.analyze(estimator.estimate(), rounds=400, estimation_error=bound)
    assert regret <= analysis.regret_estimate


def test_its_gamma_is_near_the_best_that_analyze_finds():
    estimator = layered(0)[1]
    estimator.episodes = rounds = 10**9
    request = estimator.request(None, "k")
    fields = {"rounds": rounds, "estimation_error": estimator.error_bound(rounds)}
    best = gapweight.analyze(request["model"], **fields).regret_estimate
    own = gapweight.analyze(request["model"], gammas=[request["gamma"]], **fields).regret_estimate
    assert own < 1.2 * best


def test_a_restored_learner_decides_alike(tmp_path):
    world, estimator = layered(0)
    learner = Learner(estimator, seed=0)
    list(play(world, learner, 10, np.random.default_rng(0)))
    learner.save(tmp_path / "state")
    assert Learner.load(tmp_path / "state", layered(0)[1]).decide() == learner.decide()


def test_bad_settings_are_refused():
    with pytest.raises(gapweight.InvalidRequest, match="initial: must be the index"):
        LayeredEstimator(2, np.eye(2), 2)
    with pytest.raises(gapweight.InvalidRequest, match="delta: must be above 0"):
        LayeredEstimator(2, np.eye(2), 0).error_bound(10, 0)
