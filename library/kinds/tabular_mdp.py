"""`tabular_mdp`: inverse gap weighting of a policy cover."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gapweight.mdp import by_step, load_mdp
from gapweight.problem import Fields, Problem, Solution, allowed_gamma
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.guardrails import Scope
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.limits import MAGNITUDE
from gapweight.schemas.request import Query
from gapweight.solvers import igw
from gapweight.solvers.compiled import Floats
from gapweight.solvers.crossing import find_crossing
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp import MDP, plan
from gapweight.solvers.mdp_limit import Limit, LimitTooLow, restate
from gapweight.solvers.pc_igw import Cover, Covers, eta_within, rough_gaps
from gapweight.solvers.pc_igw_dp import DynamicCovers

_GUIDED_TRIALS = 4


class PolicyCover(Problem[TabularMDP]):
    """PC-IGW, by either solver."""

    budget_tolerance = 1e-3

    def __init__(self, query: Query[TabularMDP], scope: Scope, deadline: Deadline) -> None:
        self.query, self.model, self.deadline = query, query.model, deadline
        self.mdp = load_mdp(query.model, query.sign)
        self.solver = _solver(query, self.mdp, deadline)
        self.gamma_per_eta = query.model.gamma_per_eta(query.chosen_strategy)

    def solve(self, gamma: float) -> Solution:
        return self._weigh(gamma, self.solver.cover(self._base(gamma)))

    def curve(self, gammas: list[float]) -> Iterator[Solution]:
        return map(self._weigh, gammas, self.solver.covers([self._base(g) for g in gammas]))

    def typical_gamma(self) -> float:
        gaps = rough_gaps(self.solver.land)
        return self.gamma_per_eta * len(gaps) / (float(gaps.mean()) or 1.0)

    def within_budget(self, budget: float, deadline: Deadline) -> tuple[float, Solution]:
        """Each trial's routes, held fixed, say where the next should be. A few trials suffice."""
        gaps, last = {}, {}

        def trial(gamma: float) -> Cover:
            cover = self.solver.cover(self._base(gamma))
            solution = self._weigh(gamma, cover)
            gaps[gamma] = solution.expected_gap
            if solution.expected_gap <= budget:
                last.clear()
                last[gamma] = solution
            return cover

        def gap_at(gamma: float) -> float:
            if gamma not in gaps:
                trial(gamma)
            return gaps[gamma]

        lowest = self.crossing(lambda _: 0.0, budget)
        aim = budget * (1 - self.budget_tolerance / 2)

        def propose(fixed: Floats) -> float:
            return allowed_gamma(max(self.gamma_per_eta * eta_within(fixed, aim), lowest))

        gamma, misses = propose(rough_gaps(self.solver.land)), []
        while len(misses) < _GUIDED_TRIALS and gamma not in gaps and gamma < MAGNITUDE:
            proposed = propose(trial(gamma).gaps)
            close = gaps[gamma] >= budget * (1 - self.budget_tolerance)
            if gamma in last and (close or gamma == lowest):
                return gamma, last[gamma]
            misses.append((gamma, proposed))
            gamma = allowed_gamma(max(_extrapolate(misses), lowest))
        over = [each for each, gap in gaps.items() if gap > budget]
        if over and last:  # The gap jumps over the budget where the cover changes.
            (under,) = last
            span = sorted((under, min(over, key=lambda each: abs(math.log(each / under)))))
            gamma = find_crossing(
                gap_at, budget, span[0], (span[0], span[1]), self.budget_tolerance
            )
        else:
            gamma = self.crossing(gap_at, budget)
        return gamma, last.get(gamma) or self.solve(gamma)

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
        width = self.model.return_range
        certified = gamma * (self.model.gamma_per_eta("pc_igw_theory") / self.gamma_per_eta)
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


def _solver(query: Query[TabularMDP], mdp: MDP, deadline: Deadline) -> Covers:
    """Pyomo and HiGHS load only for a request that needs them."""
    if query.model.cost_limit is not None:
        from gapweight.solvers.pc_igw_limited import LimitedCovers

        return LimitedCovers(mdp, load_limit(query.model, mdp, deadline), deadline)
    if query.solver == "lp":
        from gapweight.solvers.pc_igw_lp import LinearCovers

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


def _extrapolate(misses: list[tuple[float, float]]) -> float:
    """The γ that would propose itself, by a secant in log γ through the last two trials."""
    gamma, proposed = misses[-1]
    if len(misses) < 2:
        return proposed
    slope = math.log(proposed / misses[-2][1]) / (math.log(gamma / misses[-2][0]) or 1.0)
    return float(gamma * (proposed / gamma) ** (1 / (1 - slope))) if -2 < slope < 0.3 else proposed


prepare = PolicyCover
