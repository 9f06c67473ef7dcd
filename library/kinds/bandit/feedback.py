"""`bandit` with `feedback`: playing one arm may reveal the rewards of others."""

import numpy as np

from gapweight.kinds.bandit.arms import stated_box
from gapweight.kinds.bandit.boxed import Boxed
from gapweight.problem import Solution
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import EVERYTHING, Scope
from gapweight.schemas.kinds.bandit import Bandit
from gapweight.schemas.model import Query
from gapweight.solvers.compiled import Bools, Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.polytope import solver
from gapweight.solvers.polytope.bounds import Decisions, contenders
from gapweight.solvers.polytope.graph import Graph, Reveals


class Feedback(Boxed):
    """The least V(p) over a box of means, with the squared error of every arm revealed."""

    budget_tolerance = 1e-3

    def __init__(self, query: Query[Bandit], scope: Scope, deadline: Deadline) -> None:
        super().__init__(stated_box(query, scope), query.sign, scope)
        self.deadline, graph = deadline, query.model.feedback
        means, lower, upper = self.stated[:3]
        size, (floor, cap) = len(means), scope.floor_and_cap(len(means))
        gaps = (query.sign * means).max() - query.sign * means
        down, up = (means - lower, upper - means)[:: int(query.sign)]
        self.decisions = Decisions(gaps, down, up, floor, cap, contenders(gaps, down, up))
        full = isinstance(graph, str)
        chances = (
            np.ones((size, size)) if full else scope.select(scope.select(np.asarray(graph)), 1)
        )
        self.reveals = Reveals.of(chances)
        unknowable = (self.reveals.under(np.sign(cap)) == 0) & np.isinf(down + up)
        if size > 1 and unknowable.any():
            self.reveals.always[unknowable] = _revealed_by_the_slate(query, scope, unknowable)

    def solve(self, gamma: float) -> Solution:
        floor, _ = self.stated.bounds(self.scope, gamma)
        graph = Graph(self.decisions._replace(floor=floor), self.reveals, gamma)
        p, gap, value, lower = solver.solve(graph, self.deadline)
        return Solution(
            p,
            gap,
            value,
            exact=True,
            divergence="squared",
            lower=lower,
            reply_fields=self.stated.reply_fields,
        )


def _revealed_by_the_slate(query: Query[Bandit], scope: Scope, unknowable: Bools) -> Floats:
    """The chance that the arms of earlier slots reveal each of these, which must not be 0.

    So only the first slot can be refused, and a refusal never depends on the key.
    """
    model, guardrails = query.model, query.guardrails
    first = EVERYTHING if guardrails is None else guardrails.scope(model.size(), model.ids)
    every = np.arange(model.size())
    drawn, needy = np.setdiff1d(first.select(every), scope.select(every)), scope.select(every)
    needy = needy[unknowable]
    chances = np.asarray(model.feedback)[np.ix_(drawn, needy)].max(axis=0, initial=0.0)
    if not chances.all():
        arm = needy[chances.argmin()]
        name = arm if model.ids is None else repr(model.ids[arm])
        message = (
            f"no arm that may be played reveals arm {name}, so the worst case is infinite; "
            "give it a `lower` and an `upper`, or exclude it"
        )
        raise InvalidRequest.at(("model", "feedback"), message)
    return np.asarray(chances)
