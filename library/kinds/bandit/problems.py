"""`bandit`: inverse gap weighting for means alone, and the exact DEC for everything else."""

from copy import copy
from typing import Any

import numpy as np

from gapweight.kinds.bandit.arms import Box, stated_box
from gapweight.problem import Problem, Solution
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.bandit import Bandit
from gapweight.schemas.model import Query
from gapweight.solvers import igw
from gapweight.solvers.allowed import settle
from gapweight.solvers.bandit import box
from gapweight.solvers.budget import BudgetTooSmall
from gapweight.solvers.deadline import Deadline

ETA_PER_GAMMA = {"dec": 4.0, "igw": 2.0, "squarecb": 1.0}


def prepare(query: Query[Bandit], scope: Scope, deadline: Deadline) -> Problem[Bandit]:
    if query.model.has_means_alone() and (scope.bounds is None or query.chosen_strategy != "dec"):
        return Weighted(query, scope, deadline)
    if query.model.feedback is None:
        divergence = query.model.divergence or "squared"
        return Boxed(stated_box(query, scope), query.sign, scope, divergence)
    from gapweight.kinds.bandit.feedback import Feedback  # Only this loads the cone solver.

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


class Boxed(Problem[Any]):
    """The least V(p) over a box of means, under any divergence, floors and caps."""

    def __init__(self, stated: Box, sign: float, scope: Scope, divergence: str = "squared") -> None:
        self.stated, self.scope, self.divergence = stated, scope, divergence
        self.arms = box.describe(stated.means, stated.lower, stated.upper, sign)

    def solve(self, gamma: float) -> Solution:
        floor, cap = self.stated.bounds(self.scope, gamma)
        p, gap, value, lower = box.solve(self.arms, self.divergence, gamma, floor, cap)
        return Solution(
            p,
            gap,
            value,
            exact=True,
            divergence=self.divergence,
            lower=lower,
            reply_fields=self.stated.reply_fields,
        )

    def typical_gamma(self) -> float:
        return self.stated.typical_gamma

    def within_budget(self, budget: float, deadline: Deadline) -> tuple[float, Solution]:
        """The default floor gives way to a budget that cannot pay for it."""
        try:
            return super().within_budget(budget, deadline)
        except BudgetTooSmall:
            if self.stated.reserved is None:
                raise
        bare = copy(self)
        bare.stated = self.stated._replace(reserved=None)
        return bare.within_budget(budget, deadline)
