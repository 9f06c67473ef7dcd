"""`bandit`: inverse gap weighting for means alone, and the exact DEC for everything else."""

import numpy as np

from gapweight.kinds.bandit.arms import stated_box
from gapweight.kinds.bandit.boxed import Boxed
from gapweight.problem import Problem, Solution
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.bandit import Bandit
from gapweight.schemas.model import Query
from gapweight.solvers import igw
from gapweight.solvers.allowed import settle
from gapweight.solvers.deadline import Deadline

ETA_PER_GAMMA = {"dec": 4.0, "igw": 2.0, "squarecb": 1.0}


def prepare(query: Query[Bandit], scope: Scope, deadline: Deadline) -> Problem[Bandit]:
    if query.model.has_means_alone() and (scope.bounds is None or query.chosen_strategy != "dec"):
        return Weighted(query, scope, deadline)
    if query.model.feedback is None:
        divergence = query.model.divergence or "squared"
        return Boxed(stated_box(query, scope), query.sign, scope, divergence)
    from gapweight.kinds.bandit.feedback import Feedback  # Only this loads the polytope solver.

    return Feedback(query, scope, deadline)


class Weighted(Problem[Bandit]):
    """p = 1/(λ + η·gap), clipped to any floors and caps."""

    def __init__(self, query: Query[Bandit], scope: Scope, deadline: Deadline) -> None:
        means = scope.select(query.model.means)
        self.means = -means if query.objective == "minimize" else means
        self.strategy, self.bounds = query.chosen_strategy, scope.bounds

    def solve(self, gamma: float) -> Solution:
        eta, squarecb = ETA_PER_GAMMA[self.strategy] * gamma, self.strategy == "squarecb"
        if self.bounds is None:
            p = np.empty(len(self.means))
            gap, value = igw.solve(self.means, eta, squarecb, gamma, p)
        else:
            gaps = self.means.max() - self.means
            raised = igw.squarecb_within(gaps, gamma, *self.bounds) if squarecb else None
            p = igw.weigh_within(gaps, eta, *self.bounds) if raised is None else raised
            p = settle(p, *self.bounds)
            gap, value = igw.certify(self.means, p, gamma)
        return Solution(
            p,
            gap,
            value,
            exact=True,
            divergence="squared",
            lower=(len(p) - 1) / (4 * gamma),
            eta=eta,
        )

    def typical_gamma(self) -> float:
        return len(self.means) / (float(np.ptp(self.means)) or 1.0)
