"""`bandit` with `feedback`: playing one arm may reveal the rewards of others."""

import numpy as np

from gapweight.kinds.bandit.arms import arms
from gapweight.problem import Problem, Solution
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.bandit import Bandit
from gapweight.schemas.model import Query
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.polytope.bounds import Polytope, Reveals, contenders
from gapweight.solvers.polytope.solver import ConeSolver


class Feedback(Problem[Bandit]):
    """The least V(p) over a box of means, with the squared error of every arm revealed."""

    budget_tolerance = 1e-3

    def __init__(self, query: Query[Bandit], scope: Scope, deadline: Deadline) -> None:
        self.arms = arms(query, scope)
        means, graph = self.arms.means, query.model.feedback
        size, bounds = len(means), scope.floor_and_cap(len(means))
        if isinstance(graph, str):
            reveals = Reveals(np.ones(size), np.zeros((size, size)))
        else:
            reveals = Reveals.graph(scope.select(scope.select(np.asarray(graph)), 1))
        gaps, down, up = means.max() - means, means - self.arms.lower, self.arms.upper - means
        unknowable = (reveals.under(np.sign(bounds[1])) == 0) & np.isinf(down + up)
        if size > 1 and unknowable.any():
            arm = scope.select(np.arange(query.model.size()))[unknowable.argmax()]
            message = (
                f"no arm that may be played reveals arm {arm}, so the worst case is infinite; "
                "give it a `lower` and an `upper`, or exclude it"
            )
            raise InvalidRequest.at(("model", "feedback"), message)
        no_rows = np.empty((0, size)), np.empty(0)
        polytope = Polytope(gaps, down, up, *no_rows, contenders(gaps, down, up), reveals)
        self.solver = ConeSolver(polytope, bounds, deadline)

    def solve(self, gamma: float) -> Solution:
        p, gap, value, lower = self.solver.solve(gamma)
        return Solution(
            p,
            gap,
            value,
            exact=True,
            divergence="squared",
            lower=lower,
            reply_fields=self.arms.reply_fields,
        )

    def typical_gamma(self) -> float:
        return self.arms.typical_gamma
