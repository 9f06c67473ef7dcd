"""`tabular_mdp`: inverse gap weighting of a policy cover."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gapweight.mdp import load_mdp
from gapweight.problem import Fields, Problem, Solution
from gapweight.schemas.guardrails import Scope
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.request import Query
from gapweight.solvers import igw
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp import plan
from gapweight.solvers.pc_igw import Cover
from gapweight.solvers.pc_igw_dp import DynamicCovers


class PolicyCover(Problem[TabularMDP]):
    """PC-IGW, by either solver."""

    budget_tolerance = 1e-3

    def __init__(self, query: Query[TabularMDP], scope: Scope, deadline: Deadline) -> None:
        self.query, self.model, self.deadline = query, query.model, deadline
        self.mdp = load_mdp(query.model, query.sign)
        self.solver = DynamicCovers(self.mdp, deadline)
        self.scale = 21 * (self.model.horizon * (self.model.return_range or 1.0)) ** 2
        """Proposition 5.6 certifies a weight of η at γ = scale·η."""
        self.gamma_per_eta = self.scale if query.chosen_strategy == "pc_igw_theory" else 1.0

    def solve(self, gamma: float) -> Solution:
        return self._weigh(gamma, self.solver.cover(self._base(gamma)))

    def curve(self, gammas: list[float]) -> Iterator[Solution]:
        return map(self._weigh, gammas, self.solver.covers([self._base(g) for g in gammas]))

    def typical_gamma(self) -> float:
        shortfalls = self.solver.shortfalls
        losses = shortfalls[(shortfalls > 0) & (shortfalls < np.inf)]
        spread = float(losses.mean()) if losses.size else 1.0
        return self.gamma_per_eta * shortfalls.size / spread

    def _base(self, gamma: float) -> float:
        """2HSA/η, kept clear of overflow."""
        return min(max(2 * self.model.sizes.triples * self.gamma_per_eta / gamma, 1e-300), 1e300)

    def _weigh(self, gamma: float, cover: Cover) -> Solution:
        eta = gamma / self.gamma_per_eta
        p = igw.weigh(cover.gaps, eta)
        value, certified = self._certificate(gamma)
        table = "policy" if self.model.cost_limit is None else "action_probabilities"
        return Solution(
            probabilities=p,
            expected_gap=float((p * cover.gaps).sum()),
            value=value,
            exact=False,
            divergence="hellinger",
            eta=eta,
            certificate_gamma=certified,
            reply_fields=lambda: self._reply_fields(cover),
            choice_fields=lambda index: {table: cover.policies(np.array([index]))[0]},
        )

    def _certificate(self, gamma: float) -> tuple[float | None, float]:
        """min(R, 95·H³·S·A·R²/Γ), and the Γ = 21·H²·R²·η at which it holds."""
        width, certified = self.model.return_range, gamma * (self.scale / self.gamma_per_eta)
        if width is None or self.model.cost_limit is not None or certified == math.inf:
            return None, gamma
        if not self._fits_range:
            return width, certified
        bound = 95 * self.model.sizes.triples * (self.model.horizon * width) ** 2 / certified
        return min(width, bound), certified

    @cached_property
    def _fits_range(self) -> bool:
        """The proof needs an estimate in the class, so no two of its policies differ by over R."""
        worst = -plan(self.mdp, -self.mdp.rewards, self.deadline).value
        return self.solver.value - worst <= (self.model.return_range or 0.0) * (1 + 1e-9)

    def _reply_fields(self, cover: Cover) -> Fields:
        fields: Fields = {
            "gaps": cover.gaps,
            "optimal_value": self.query.sign * self.solver.value + 0.0,
            "solver": self.model.solver(self.query),
        }
        if "policies" in self.query.included:
            fields["policies"] = cover.policies(np.arange(len(cover.gaps)))
        if "cover" in self.query.included:
            fields["cover"] = {"member": cover.member, "occupancy": cover.occupancy()}
        return fields


prepare = PolicyCover
