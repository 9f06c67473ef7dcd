"""`tabular_mdp`: inverse gap weighting of a policy cover, or a box for each step and state."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapweight.mdp.load import by_step, fits_return_range, load_counts, load_mdp
from gapweight.problem import Fields, Problem, Solution, StepwiseSolution, allowed_gamma
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.model import Query
from gapweight.schemas.request import DecideRequest
from gapweight.solvers import igw
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure
from gapweight.solvers.mdp import counts, stepwise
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
        self.seen = None if query.model.counts is None else load_counts(query.model, query.sign)
        self.mdp = counts.estimate(self.seen) if self.seen else load_mdp(query.model, query.sign)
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

    def own_gamma(self) -> float:
        query = self.query
        if (
            self.seen is None
            or not isinstance(query, DecideRequest)
            or query.regret_budget is not None
        ):
            return super().own_gamma()
        return allowed_gamma(self.gamma_per_eta * counts.cover_gamma(self.seen))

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
            choice_fields=lambda index: {table: self._policies(cover, np.array([index]))[0]},
        )

    def _certificate(
        self, gamma: float, cover: PolicyCover, p: Floats
    ) -> tuple[float | None, float]:
        """The bound, and the Γ at which it holds."""
        width = self.model.return_width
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

    def _policies(self, cover: PolicyCover, indices: Ints) -> NDArray[Any]:
        tables, (states, actions) = cover.policies(indices), _idle_actions(self.model)
        randomised = self.model.cost_limit is not None
        tables[:, :, states] = (
            actions[:, None] == np.arange(self.mdp.shape[2]) if randomised else actions
        )
        return tables

    def _reply_fields(self, cover: PolicyCover) -> Fields:
        fields: Fields = {
            "gaps": cover.gaps,
            "optimal_value": self.query.sign * self.solver.value + 0.0,
            "solver": self.model.solver(self.query),
        }
        if "policies" in self.query.included:
            fields["policies"] = self._policies(cover, np.arange(len(cover.gaps)))
        if "cover" in self.query.included:
            fields["cover"] = {"member": cover.member, "occupancy": cover.occupancy()}
        return fields


def solve_stepwise(query: Query[TabularMDP], key: str, deadline: Deadline) -> StepwiseSolution:
    """`stepwise`, with the policy that `key` draws."""
    seen = load_counts(query.model, query.sign)
    p, (states, actions) = stepwise.explore(seen, deadline), _idle_actions(query.model)
    p[:, states, actions] = 1.0
    value, gap = stepwise.assess(seen, p, deadline)
    if not (math.isfinite(gap) and np.abs(p @ np.ones(p.shape[2]) - 1).max() < 1e-9):
        raise SolverFailure("the numbers differ too much in size to solve; rescale them")
    policy = stepwise.draw_policy(key, p, deadline)
    return StepwiseSolution(p, policy, expected_gap=gap, optimal_value=query.sign * value + 0.0)


def _idle_actions(model: TabularMDP) -> tuple[Ints, Ints]:
    """The terminal states, and what a policy names in each: the first `available` action, or 0."""
    states = np.empty(0, np.int64) if model.terminal is None else model.terminal
    return states, 0 * states if model.available is None else model.available[states].argmax(1)


def gamma_per_eta(query: Query[TabularMDP]) -> float:
    """`pc_igw` takes η = γ, and `pc_igw_theory` the η that is certified at γ."""
    if query.chosen_strategy == "pc_igw":
        return 1.0
    return certificate.gamma_per_eta(query.model.horizon, query.model.return_width or 1.0)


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
