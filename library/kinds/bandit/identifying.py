"""The strategy `identify`: the split that finds a winner soonest, with the box's certificate."""

from dataclasses import replace

from gapweight.kinds.bandit.arms import Box
from gapweight.kinds.bandit.boxed import Boxed
from gapweight.problem import Solution
from gapweight.schemas.fields.guardrails import Scope
from gapweight.solvers.allowed import fill, settle
from gapweight.solvers.bandit import box, identify
from gapweight.solvers.bandit.standings import Beliefs

_NONE = 1e-12  # A share below this is 0, so that a budget of 0 can be met.


class Identifying(Boxed):
    """Past the data's own γ, only own/γ of the traffic identifies. The rest goes to the leader."""

    def __init__(self, stated: Box, sign: float, scope: Scope, beliefs: Beliefs) -> None:
        super().__init__(stated, sign, scope)
        means, errors = map(scope.select, beliefs)
        self.weights = identify.shares(sign * means, errors)

    def solve(self, gamma: float) -> Solution:
        bounds = self.stated.bounds(self.scope, gamma)
        p = identify.within(self.weights, *bounds)
        if (share := self.own_gamma() / gamma) < 1:
            greedy = fill(-self.arms[:, 0], *bounds)
            p = settle(greedy + share * (p - greedy), *bounds) if share > _NONE else greedy
        gap, value = box.certify(self.arms, self.divergence, gamma, p)
        return replace(super().solve(gamma), probabilities=p, expected_gap=gap, value=value)

    def budget_span(self) -> tuple[float, float]:
        return self.own_gamma(), super().budget_span()[1]
