"""A small problem for each estimator, for the tests that treat them all alike."""

import dataclasses

import numpy as np
from sklearn.linear_model import SGDRegressor
from sklearn.tree import ExtraTreeRegressor

from gapweight.client import Outcome, SklearnEstimator, TabularEstimator
from gapweight.client.simulation.catalogue import deep_sea, river_swim
from gapweight.client.simulation.environments import FixedArms, Logistic, Member

_RATES = np.array([[0.9, 0.1, 0.4], [0.1, 0.9, 0.4], [0.3, 0.2, 0.8], [0.5, 0.5, 0.5]])
_CHANCES = np.stack([_RATES / 2, _RATES / 2, 1 - _RATES], 2)
_CLICKS = Logistic(np.array([[0.0, 1, -1], [0, -1, 1], [-1, 0, 0]]))
_OFFERS = FixedArms(_RATES[0], ids=["a", "b", "c"], features=np.array([[9.0, 1], [1, 0], [4, 1]]))
_RIVER = river_swim(3, 4)


@dataclasses.dataclass
class Case:
    problem: object
    build: object = None

    def estimator(self):
        return (self.build or self.problem.estimator)()


CASES = {
    "rates": Case(FixedArms(_RATES[0], ids=["a", 2, "c"])),
    "revenue": Case(FixedArms(100 * _RATES[0], np.full(3, 30.0))),
    "ridge": Case(_CLICKS),
    "ridge-actions": Case(_OFFERS),
    "sklearn-online": Case(
        _CLICKS, lambda: SklearnEstimator(SGDRegressor(), arms=3, dimension=2, warmup=2)
    ),
    "sklearn-refit": Case(
        _OFFERS, lambda: SklearnEstimator(ExtraTreeRegressor(), dimension=2, warmup=3)
    ),
    "tabular": Case(_RIVER),
    "layered": Case(deep_sea(np.random.default_rng(0), 3)),
    "sampling": Case(_RIVER, lambda: TabularEstimator(3, 2, 4, sampling=True)),
    "vovk": Case(Member({"models": _RATES, "family": "bernoulli", "delta": 0.5}, 0)),
    "vovk-normal": Case(
        Member({"models": _RATES, "family": "gaussian", "sigma": 0.3, "delta": 0.5}, 2)
    ),
    "vovk-outcomes": Case(
        Member({"models": _CHANCES, "family": "categorical", "outcome_rewards": [5, 1, 0]}, 1)
    ),
}


def advance(case, learner, rounds, waiting):
    """Play `rounds`, with rewards that come late, in reversed batches. Returns the decisions.

    `waiting` holds the (key, feedback) pairs that have not yet been reported.
    """
    decisions = []
    for t in rounds:
        played = case.problem.play(learner.decide, np.random.default_rng(t))
        decisions.append(played.decision)
        waiting.append((played.decision.key, played.feedback))
        if len(waiting) == 4:
            learner.update_batch(reversed(waiting[:3]))
            del waiting[:3]
    return decisions


class Recent:
    """The five methods and no more, as in the docs of 0.1.0. The order of its rewards matters."""

    def __init__(self, arms):
        self.means = np.zeros(arms)

    def request(self, context, key):
        return {"model": {"kind": "bandit", "means": self.means}, "gamma": 50}

    def read(self, trial, feedback):
        if not 0 <= feedback <= 1:
            raise ValueError("a reward is from 0 to 1")
        return Outcome(float(feedback))

    def observe(self, trial, outcome):
        self.means[trial.index] += 0.05 * (outcome.reward - self.means[trial.index])

    def state(self):
        return {"means": self.means}

    def restore(self, state):
        self.means = state["means"]


def visitors(learner):
    """How many visitors and conversions of each arm a `CountEstimator` would send."""
    model = learner.estimator.request(None, "")["model"]
    arms = [model["ids"].index(arm) for arm in model["arm"]]
    columns = model["visitors"], model.get("conversions", model.get("total"))
    return [np.bincount(arms, each, len(model["ids"])).tolist() for each in columns]
