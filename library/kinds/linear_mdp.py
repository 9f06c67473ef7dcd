"""`linear_mdp`: spanners from backward induction."""

import math
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from gapweight.kinds.bilinear_class import BilinearProblem
from gapweight.mdp.load import load_mdp
from gapweight.problem import Fields, Solution
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.linear_mdp import LinearMDP
from gapweight.schemas.model import Query
from gapweight.solvers.compiled import Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.bilinear import Guarantee
from gapweight.solvers.design.planner import MDPPlanner
from gapweight.solvers.design.spanner import PlannedPolicies, Spanners
from gapweight.solvers.mdp.planning import plan


class Tabulated(BilinearProblem[LinearMDP, Spanners]):
    def __init__(self, query: Query[LinearMDP], scope: Scope, deadline: Deadline) -> None:
        self.query, self.deadline, model = query, deadline, query.model
        self.mdp = load_mdp(model, query.sign)
        self.best = plan(self.mdp, self.mdp.rewards, deadline)
        self.planner = MDPPlanner(self.mdp, self.best, model.features, deadline)
        self.policies = PlannedPolicies(self.planner, deadline)
        self.guarantee = Guarantee(model.horizon, model.return_range or 1.0)
        self.certified, self.width = model.return_range is not None, model.features.shape[2]

    def solve(self, gamma: float) -> Solution:
        solution, designs = self.solve_designs(gamma)
        solution.choice_fields = lambda index: {"policy": self._table(designs.policies[index])}
        return solution

    def surcharge(self, eta: float, leverage: float) -> float:
        """What a linear truth can gain because the estimate is not linear.

        Its Bellman errors are then linear only to within ε_h. That is paid once along its best
        policy, and once in what p measures, magnified by the root of that policy's leverage.
        """
        horizon, return_range = self.guarantee[:2]
        if self._widest_gap > return_range * (1 + 1e-9):
            return math.inf
        magnified = math.sqrt(2 * horizon * leverage * (1 + eta * self._widest_gap))
        return self.planner.misfit(return_range) * (1 + magnified)

    def reply_fields(self, designs: Spanners, eta: float) -> Fields:
        fields = {"gaps": designs.gaps, "optimal_value": self.query.sign * self.best.value + 0.0}
        if "policies" in self.query.included:
            fields["policies"] = np.array([self._table(policy) for policy in designs.policies])
        return fields

    @cached_property
    def _widest_gap(self) -> float:
        return max(self.best.value + plan(self.mdp, -self.mdp.rewards, self.deadline).value, 0.0)

    def _table(self, policy: Hashable) -> Ints:
        assert isinstance(policy, bytes)
        return np.frombuffer(policy, np.int32).reshape(self.mdp.horizon, -1).astype(np.int64)


prepare = Tabulated
