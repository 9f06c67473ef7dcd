"""`ContextualMDPEstimator`."""

import numpy as np
import pytest

from gapweight.client import Learner, TabularEstimator, Trial
from gapweight.client.estimators.contextual_mdp import ContextualMDPEstimator
from gapweight.client.simulation.run import play
from tests.client.estimators.visitors import Visitors


class Blind(TabularEstimator):
    takes_names = True

    def request(self, context, key):
        return super().request(None, key)


def regret(visitors, learner, rounds):
    return sum(each.regret for each in play(visitors, learner, rounds, np.random.default_rng(0)))


@pytest.mark.parametrize("seed", range(2))
def test_it_beats_the_learner_that_ignores_the_context(seed):
    visitors = Visitors(seed)
    ours = regret(visitors, Learner(visitors.estimator(), seed=0), 700)
    assert ours < 0.5 * regret(visitors, Learner(Blind(3, 2, 3), seed=0), 700)


def test_the_unit_of_a_feature_changes_nothing():
    worlds = Visitors(0), Visitors(0, 2.0**40)
    models = []
    for visitors in worlds:
        estimator = visitors.estimator()
        regret(visitors, Learner(estimator, seed=0), 30)
        models.append(estimator.request({"age": 30.0 * visitors.unit, "day": "1"}, "k")["model"])
    np.testing.assert_allclose(models[0]["counts"], models[1]["counts"], rtol=1e-6)


def test_a_constant_context_gives_the_plain_counts_and_a_new_one_fewer():
    estimator, rng = ContextualMDPEstimator(3, 2, 3), np.random.default_rng(0)
    world, trial = Visitors(0).young, Trial({"age": 1e9, "plan": "free"}, 0, None)
    for _ in range(100):
        steps = world.episode(rng.integers(2, size=(3, 3)), rng)
        estimator.observe(trial, estimator.read(trial, [(0, 0, 1, 0)]))
        estimator.revise(trial, *(estimator.read(trial, x) for x in ([(0, 0, 1, 0)], steps)))
    local, plain = estimator.request(trial.context, "k")["model"], estimator.counts()
    for name in ("counts", "rewards", "variances"):
        np.testing.assert_allclose(local[name], plain[name], atol=1e-8)
    other = estimator.request({"age": None, "plan": "paid"}, "k")["model"]
    assert other["counts"].sum(2).max() < 5


@pytest.mark.parametrize("at", [0, 1, 20])
def test_one_wild_value_does_no_lasting_harm(at):
    estimator, rng = ContextualMDPEstimator(1, 1, 1), np.random.default_rng(0)
    for t, x in enumerate(rng.random(400)):
        trial = Trial({"x": 1e30 if t == at else float(x)}, 0, None)
        estimator.request(trial.context, "k")
        estimator.observe(trial, estimator.read(trial, [(0, 0, x, 0)]))
    assert estimator.request({"x": 0.9}, "k")["model"]["rewards"] == pytest.approx(0.9, abs=0.1)


def test_a_restored_learner_goes_on_exactly(tmp_path):
    visitors = Visitors(0)
    learner = Learner(visitors.estimator(), seed=0)
    regret(visitors, learner, 20)
    learner.save(tmp_path / "state")
    restored = Learner.load(tmp_path / "state", visitors.estimator())
    assert regret(visitors, restored, 20) == regret(visitors, learner, 20)


@pytest.mark.parametrize("context", [None, [[1, 2], [3, 4]], [1, 2, 3]])
def test_a_context_must_be_one_row_of_the_right_length(context):
    learner = Learner(ContextualMDPEstimator(3, 2, 3, dimension=2))
    learner.update(learner.decide([1, 2]), [(0, 0, 1, 0)])
    with pytest.raises(ValueError, match="context: must be"):
        learner.decide(context)
