"""`tabular_mdp`: inverse gap weighting of a policy cover."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from gapweight.mdp.load import by_step, fits_return_range, load_mdp
from gapweight.problem import Fields, Problem, Solution
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.model import Query
from gapweight.solvers import igw
from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.cost_limit import Limit, LimitTooLow, restate
from gapweight.solvers.mdp.planning import MDP
from gapweight.solvers.pc_igw import certificate
from gapweight.solvers.pc_igw.budget import BudgetSearch
from gapweight.solvers.pc_igw.cover import CoverSolver, PolicyCover, detours
from gapweight.solvers.pc_igw.dp import DynamicCovers


class PolicyCoverProblem(Problem[TabularMDP]):
    """PC-IGW, by either solver."""

    budget_tolerance = 0.01

    def __init__(self, query: Query[TabularMDP], scope: Scope, deadline: Deadline) -> None:
        self.query, self.model, self.deadline = query, query.model, deadline
        self.mdp = load_mdp(query.model, query.sign)
        self.solver = _solver(query, self.mdp, deadline)
        self.gamma_per_eta = gamma_per_eta(query)

    def solve(self, gamma: float) -> Solution:
        return self._weigh(gamma, self.solver.cover(self._base(gamma)))

    def curve(self, gammas: list[float]) -> Iterator[Solution]:
        return map(self._weigh, gammas, self.solver.covers([self._base(g) for g in gammas]))

    def typical_gamma(self) -> float:
        """The policies, over the gap of one that leaves the greedy policy at half of its steps."""
        spread = float(self._detours.mean()) * self.model.horizon / 2 if self._detours.size else 0.0
        return self.gamma_per_eta * (len(self._detours) + 1) / (spread or 1.0)

    def crossing(self, gap_at: Callable[[float], float], budget: float) -> float:
        product = self.gamma_per_eta * (len(self._detours) + 1)
        search = BudgetSearch(budget, product, self.budget_span(), self.budget_tolerance)
        if not (isinstance(solver := self.solver, DynamicCovers) and solver.can_sketch):
            return search.run(gap_at, None)

        def sketch(gamma: float) -> float:
            gaps = solver.sketch(self._base(gamma))
            return float((igw.weigh(gaps, gamma / self.gamma_per_eta) * gaps).sum())

        return search.run(gap_at, sketch)

    @cached_property
    def _detours(self) -> Floats:
        return detours(self.solver.baseline)

    def _base(self, gamma: float) -> float:
        """2HSA/η, kept clear of overflow."""
        return min(max(2 * self.model.sizes.triples * self.gamma_per_eta / gamma, 1e-300), 1e300)

    def _weigh(self, gamma: float, cover: PolicyCover) -> Solution:
        eta = gamma / self.gamma_per_eta
        p = igw.weigh(cover.gaps, eta)
        value, certified = self._certificate(gamma, cover, p)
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

    def _certificate(
        self, gamma: float, cover: PolicyCover, p: Floats
    ) -> tuple[float | None, float]:
        """The bound, and the Γ at which it holds."""
        width = self.model.return_range
        if width is None or self.model.cost_limit is not None:
            return None, gamma
        scale = certificate.gamma_per_eta(self.model.horizon, width)
        if (certified := gamma * (scale / self.gamma_per_eta)) == math.inf:
            return None, gamma
        if not self._fits_range:
            return width, certified
        eta = gamma / self.gamma_per_eta
        return certificate.worst_case(cover, p, self._base(gamma), eta, width), certified

    @cached_property
    def _fits_range(self) -> bool:
        return fits_return_range(self.model, self.mdp, self.deadline)

    def _reply_fields(self, cover: PolicyCover) -> Fields:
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


def gamma_per_eta(query: Query[TabularMDP]) -> float:
    """`pc_igw` takes η = γ, and `pc_igw_theory` the η that is certified at γ."""
    if query.chosen_strategy == "pc_igw":
        return 1.0
    return certificate.gamma_per_eta(query.model.horizon, query.model.return_range or 1.0)


def _solver(query: Query[TabularMDP], mdp: MDP, deadline: Deadline) -> CoverSolver:
    """Pyomo and HiGHS load only for a request that needs them."""
    if query.model.cost_limit is not None:
        from gapweight.solvers.pc_igw.limited import LimitedCovers

        return LimitedCovers(mdp, load_limit(query.model, mdp, deadline), deadline)
    if query.solver == "lp":
        from gapweight.solvers.pc_igw.lp import LinearCovers

        return LinearCovers(mdp, deadline)
    return DynamicCovers(mdp, deadline)


def load_limit(model: TabularMDP, mdp: MDP, deadline: Deadline) -> Limit:
    """The model's cost limit, which some policy must meet."""
    assert model.costs is not None
    assert model.cost_limit is not None
    try:
        return restate(mdp, by_step(model.costs, mdp.available), model.cost_limit, deadline)
    except LimitTooLow as error:
        message = f"cannot be met: the least expected cost possible is {error.least:.15g}"
        raise InvalidRequest.at(("model", "cost_limit"), message) from None


prepare = PolicyCoverProblem
