"""The requests of `/decide` and `/analyze`."""

from typing import Annotated, Generic, Literal

from pydantic import Field

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Vector, require
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.fields.strict import Count, Key, NonNegative, Positive
from gapweight.schemas.limits import MAGNITUDE, Cost
from gapweight.schemas.model import M, Query

CURVE_POINTS = 30
MOST_CURVE_POINTS = 1000


class DecideRequest(Query[M], Generic[M]):
    """A model, and how much to explore."""

    gamma: Positive | None = None
    """The exploration scale γ: the reward that a unit of divergence is worth. Larger exploits."""
    regret_budget: NonNegative | None = None
    """In place of `gamma`: the most that `expected_gap` may be."""
    key: Key | None = None
    """Fixes the draw: the same key and the same probabilities give the same choice."""
    slots: Count | None = None
    """Draw this many distinct decisions, in order (`bandit`)."""
    include: Annotated[list[str], Field(fail_fast=True, strict=False)] | None = None
    """Large optional outputs, by name."""

    @property
    def included(self) -> list[str]:
        return self.include or []

    def check(self) -> Scope:
        scope = Query.check(self)
        if self.regret_budget is not None:
            self._applies("regret_budget")
            if self.gamma is not None:
                raise InvalidRequest.at(("gamma",), "send `gamma` or `regret_budget`, not both")
        elif self.gamma is None and not self.model.sets_gamma():
            budget = "regret_budget" in self.model.options(self.chosen_strategy)
            message = "send `gamma` or `regret_budget`" if budget else "send `gamma`"
            raise InvalidRequest.at(("gamma",), message, "missing")
        if self.slots is not None:
            self._check_slots(self.slots, scope)
        if self.include:
            self._check_include(self.include)
        return scope

    def cost(self) -> Cost:
        cost = self.model.cost(self)
        if self.slots is None and self.regret_budget is None:
            return cost
        trials = 0 if self.regret_budget is None else self.model.budget_solves
        return cost._replace(work=cost.work * ((self.slots or 1) + trials))

    def _check_slots(self, slots: int, scope: Scope) -> None:
        self._applies("slots")
        size = self.model.size() if scope.kept is None else len(scope.kept)
        if slots > size:
            message = f"must be at most {size}, the number of decisions that are not excluded"
            raise InvalidRequest.at(("slots",), message)

    def _check_include(self, include: list[str]) -> None:
        if not self.model.includes:
            self._does_not_apply(("include",))
        for position, name in enumerate(include):
            if name not in self.model.includes:
                message = f"must be one of {', '.join(self.model.includes)}"
                raise InvalidRequest.at(("include", position), message)


class AnalyzeRequest(Query[M], Generic[M]):
    """A model, and the scales at which to solve it."""

    gammas: Vector | None = None
    """Up to 1,000 values of γ. By default 30, from near-uniform to near-greedy play."""
    rounds: Count | None = None
    """T, the number of rounds that the experiment will run."""
    estimation_error: NonNegative | None = None
    """Est, the estimator's divergence summed over those rounds."""
    radius: NonNegative | None = None
    """For `finite`: keep the models whose best value is at most the estimate's plus this."""
    scale: NonNegative | None = None
    """For `finite`: Δ, the least error in a mean that matters. Adds `complexity`."""
    include: Annotated[list[Literal["allocation"]], Field(fail_fast=True, strict=False)] | None = (
        None
    )
    """For `finite`: `allocation` adds how often each decision must be tried."""

    def check(self) -> Scope:
        scope = Query.check(self)
        for name in ("radius", "scale", "include"):
            if getattr(self, name) not in (None, []):
                self._applies(name)
        if self.gammas is not None:
            require(self.gammas >= 1 / MAGNITUDE, ("gammas",), "must be above 0 (at least 1e-100)")
            if len(self.gammas) > MOST_CURVE_POINTS:
                message = f"holds more than the limit of {MOST_CURVE_POINTS:,} values"
                raise InvalidRequest.at(("gammas",), message, "limit_exceeded")
        if self.estimation_error is not None and self.rounds is None:
            raise InvalidRequest.at(("rounds",), "is needed with `estimation_error`", "missing")
        if self.rounds and self.estimation_error is None and not self.model.bounds_regret(self):
            raise InvalidRequest.at(("estimation_error",), "is needed with `rounds`", "missing")
        return scope

    def cost(self) -> Cost:
        cost = self.model.cost(self)
        points = CURVE_POINTS if self.gammas is None else len(self.gammas)
        cost = cost._replace(work=cost.work * (1 + (points - 1) * self.model.curve_solves), reply=0)
        return self.model.analysis_cost(self, cost)
