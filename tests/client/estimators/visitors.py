"""An MDP that lies between two random ones, at a point that the visitor's age sets."""

import dataclasses

import numpy as np

from gapweight.client.estimators.contextual_mdp import ContextualMDPEstimator
from gapweight.client.simulation.catalogue import random_mdp


class Visitors:
    def __init__(self, seed, unit=1.0):
        self.young, self.unit = random_mdp(np.random.default_rng(seed), 3, 2, 3, 0.3), unit

    def estimator(self):
        return ContextualMDPEstimator(3, 2, 3)

    def world(self, context):
        """For the oldest visitors, the two actions have changed places."""
        share = (context["age"] / self.unit - 20) / 50
        tables = {name: getattr(self.young, name) for name in ("transitions", "rewards")}
        mixed = {name: (1 - share) * x + share * x[:, :, ::-1] for name, x in tables.items()}
        return dataclasses.replace(self.young, **mixed)

    def play(self, decide, rng):
        context = {"age": self.unit * rng.uniform(20, 70), "day": str(rng.integers(3))}
        return self.world(context).play(lambda: decide(context), rng)
