"""`lipschitz`."""

from collections.abc import Callable

import numpy as np

from gapweight.problem import Problem, Solution
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.lipschitz import Lipschitz
from gapweight.schemas.model import Query
from gapweight.solvers.budget import find_crossing
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.lipschitz.net import LipschitzBandit
from gapweight.solvers.lipschitz.spaces import Euclidean, Measured, Space


class CoverIGW(Problem[Lipschitz]):
    budget_tolerance = 1e-6

    def __init__(self, query: Query[Lipschitz], scope: Scope, deadline: Deadline) -> None:
        model = query.model
        means = query.sign * scope.select(model.means)
        gaps = means.max() - means
        space: Space
        if model.distances is None:
            space = Euclidean(scope.select(model.coordinates()), -gaps, deadline)
        else:
            kept = ... if scope.kept is None else np.ix_(scope.kept, scope.kept)
            space = Measured(model.distances[kept], -gaps, deadline)
        self.bandit = LipschitzBandit(space, gaps, model.lipschitz)

    def solve(self, gamma: float) -> Solution:
        p, value = self.bandit.solve(gamma)
        return Solution(
            p, float(p @ self.bandit.gaps), value, exact=False, divergence="squared", eta=4 * gamma
        )

    def typical_gamma(self) -> float:
        return 10 / (self.bandit.extent or 1.0)

    def crossing(self, gap_at: Callable[[float], float], budget: float) -> float:
        """Come down from a γ whose certificate, and so its gap, is within the budget.

        At small γ the net is one point, so the gap rises from 0 before it falls. The crossing
        on the way down is the one that explores.
        """
        start, span = self.own_gamma(), self.budget_span()
        while start < span[1] and self.bandit.net(start).value > budget:
            start = min(4 * start, span[1])
        return find_crossing(gap_at, budget, start, span, self.budget_tolerance)


prepare = CoverIGW
