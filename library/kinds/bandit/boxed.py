"""The exact DEC of a box, which `bandit` and `experiment` share."""

from copy import copy
from typing import Any

from gapweight.kinds.bandit.arms import Box
from gapweight.problem import Problem, Solution
from gapweight.schemas.fields.guardrails import Scope
from gapweight.solvers.bandit import box
from gapweight.solvers.budget import BudgetTooSmall
from gapweight.solvers.deadline import Deadline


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
