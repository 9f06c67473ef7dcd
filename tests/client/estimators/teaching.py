"""Feeding an estimator directly, and running it on a known problem."""

import numpy as np

from gapweight.client import (
    Learner,
    Trial,
)
from gapweight.client.estimators.contexts import read_context
from gapweight.client.simulation.run import play

CLASS = np.array([[0.9, 0.2], [0.2, 0.9], [0.5, 0.6]])


def teach(estimator, arm, feedback, context=None, p=(0.5, 0.5)):
    trial = Trial(read_context(context), arm, np.array(p))
    estimator.observe(trial, estimator.read(trial, feedback))


def regrets(problem, rounds, estimator=None, seed=0):
    learner = Learner(estimator or problem.estimator(), seed=seed)
    rounds = play(problem, learner, rounds, np.random.default_rng(seed))
    return np.array([(each.regret, each.uniform_regret) for each in rounds])
