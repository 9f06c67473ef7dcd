"""`linear_mdp`: spanners from backward induction."""

from collections.abc import Hashable

import numpy as np

from gapweight.kinds.bilinear_class import BilinearProblem
from gapweight.mdp.load import fits_return_range, load_mdp
from gapweight.problem import Fields, Solution
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.linear_mdp import LinearMDP
from gapweight.schemas.model import Query
from gapweight.solvers.compiled import Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.certificate import Guarantee
from gapweight.solvers.design.planner import MDPPlanner
from gapweight.solvers.design.spanner import PlannedPolicies, Spanners
from gapweight.solvers.mdp.planning import plan


class Tabulated(BilinearProblem[LinearMDP, Spanners]):
    def __init__(self, query: Query[LinearMDP], scope: Scope, deadline: Deadline) -> None:
        model, width = query.model, query.model.return_range
        mdp = load_mdp(model, query.sign)
        self.planner = MDPPlanner(mdp, plan(mdp, mdp.rewards, deadline), model.features, deadline)
        misfit = None if width is None else self.planner.misfit(width)
        fits = None if width is None else fits_return_range(model, mdp, deadline)
        policies = PlannedPolicies(self.planner, deadline, misfit)
        guarantee = Guarantee(model.horizon, width or 1.0, any_start=True)
        super().__init__(query, policies, guarantee, model.features.shape[2], fits)

    def solve(self, gamma: float) -> Solution:
        solution, designs = self.solve_designs(gamma)
        solution.choice_fields = lambda i: {"policy": self._tables(designs.policies[i : i + 1])[0]}
        return solution

    def reply_fields(self, designs: Spanners, eta: float) -> Fields:
        best = self.query.sign * self.planner.best.value + 0.0
        fields = {"gaps": designs.gaps, "optimal_value": best}
        if "policies" in self.query.included:
            fields["policies"] = self._tables(designs.policies)
        return fields

    def _tables(self, policies: list[Hashable]) -> Ints:
        return self.planner.tables(policies).astype(np.int64)


prepare = Tabulated
