"""Ways to play on one of our contextual estimators, so that it is plain what exploring adds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gapweight.client import Learner, Outcome, Trial

Play = Callable[[Any, Any], int]
"""One round: from a context, and what each arm would pay, to the arm that was played."""
Policy = Callable[[Any, int], Play]
"""From a new estimator and a seed to its rounds."""


def learning(estimator: Any, seed: int) -> Play:
    learner = Learner(estimator, seed=seed)

    def play(context: Any, rewards: Any) -> int:
        decision = learner.decide(context)
        learner.update(decision, rewards[decision.choice.index])
        return decision.choice.index

    return play


def optimistic(width: float) -> Policy:
    """The highest mean + width·√log(t + 3) standard errors. Ties are broken at random."""

    def policy(estimator: Any, seed: int) -> Play:
        rng = np.random.default_rng(seed)

        def play(context: Any, rewards: Any) -> int:
            means, errors, _ = estimator.predict(context)
            scores = means + width * math.sqrt(math.log(estimator.seen + 3)) * errors
            arm = int(np.argmax(scores + 1e-12 * rng.random(len(scores))))
            estimator.observe(Trial(context, arm, np.empty(0)), Outcome(float(rewards[arm])))
            return arm

        return play

    return policy


ON_OUR_MODEL = {"LinUCB on our model": optimistic(0.5), "Greedy on our model": optimistic(0.0)}
