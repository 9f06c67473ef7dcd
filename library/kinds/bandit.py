"""`bandit`."""

import numpy as np

from gapweight.problem import Problem, Solution
from gapweight.schemas.guardrails import Scope
from gapweight.schemas.kinds.bandit import Bandit
from gapweight.schemas.request import Query
from gapweight.solvers import igw
from gapweight.solvers.deadline import Deadline

ETA_PER_GAMMA = {"dec": 4.0, "igw": 2.0, "squarecb": 1.0}


class Weighted(Problem[Bandit]):
    """Inverse gap weighting, for `means` alone."""

    def __init__(self, query: Query[Bandit], scope: Scope, deadline: Deadline) -> None:
        self.means = query.sign * scope.select(query.model.means)
        self.strategy = query.chosen_strategy

    def solve(self, gamma: float) -> Solution:
        eta, p = ETA_PER_GAMMA[self.strategy] * gamma, np.empty(len(self.means))
        gap, value = igw.solve(self.means, eta, self.strategy == "squarecb", gamma, p)
        return Solution(p, gap, value, True, "squared", (len(p) - 1) / (4 * gamma), eta)

    def typical_gamma(self) -> float:
        return len(self.means) / (float(np.ptp(self.means)) or 1.0)


prepare = Weighted
