"""The requests of `/decide` and `/analyze`."""

from typing import Annotated, Generic, Literal, NoReturn, TypeVar

from pydantic import Field

from gapweight.schemas.arrays import Vector, require
from gapweight.schemas.errors import InvalidRequest, Location
from gapweight.schemas.guardrails import EVERYTHING, Guardrails, Scope
from gapweight.schemas.limits import MAGNITUDE, Cost
from gapweight.schemas.model import Model
from gapweight.schemas.strict import Count, Key, NonNegative, Positive, Strict

M = TypeVar("M", bound=Model)

CURVE_POINTS = 30
MOST_CURVE_POINTS = 1000


class Query(Strict, Generic[M]):
    """The fields that state the problem, whatever is then asked about it."""

    model: M
    """The estimate. Its `kind` selects its other fields."""
    strategy: Annotated[str, Field(max_length=64)] | None = None
    """How to explore. Each kind has its own strategies, and a default."""
    objective: Literal["maximize", "minimize"] | None = None
    """`maximize` (the default), or `minimize` when the numbers are costs."""
    guardrails: Guardrails | None = None
    """Floors, caps and exclusions."""
    solver: Literal["auto", "dp", "lp"] | None = None
    """For `tabular_mdp`. `auto` (the default) is `lp` with a cost limit and `dp` otherwise."""

    @property
    def chosen_strategy(self) -> str:
        return self.strategy or self.model.strategies[0]

    @property
    def sign(self) -> float:
        """The factor that turns the caller's numbers into rewards, and back."""
        return -1.0 if self.objective == "minimize" else 1.0

    @property
    def included(self) -> list[str]:
        return []

    def check(self) -> Scope:
        """Refuse fields that do not fit together, and return the decisions in play."""
        model, guardrails = self.model, self.guardrails
        if self.strategy is not None and self.strategy not in model.strategies:
            message = f"must be one of {', '.join(model.strategies)} for a `{model.kind}` model"
            raise InvalidRequest.at(("strategy",), message)
        if self.solver is not None:
            self._applies("solver")
        model.check(self)
        ids = model.decision_ids()
        if ids is not None and len(ids) != model.size():
            message = f"must name each of the {model.size()} decisions, not {len(ids)}"
            raise InvalidRequest.at(("model", "ids"), message, "shape")
        given = vars(guardrails).items() if guardrails is not None else ()
        names = [name for name, value in given if value is not None]
        for name in names:
            self._applies("guardrails", name)
        return guardrails.scope(model.size(), ids) if guardrails and names else EVERYTHING

    def cost(self) -> Cost:
        return self.model.cost(self)

    def _applies(self, *loc: str) -> None:
        if loc[-1] not in self.model.options(self.chosen_strategy):
            self._does_not_apply(loc)

    def _does_not_apply(self, loc: Location) -> NoReturn:
        message = (
            f"does not apply to a `{self.model.kind}` model with the strategy "
            f"`{self.chosen_strategy}`; leave it out"
        )
        raise InvalidRequest.at(loc, message, "not_applicable")


class DecideRequest(Query[M], Generic[M]):
    """A model, and how much to explore."""

    gamma: Positive | None = None
    """The exploration scale γ, in units of 1/reward. As a rule, larger exploits more."""
    regret_budget: NonNegative | None = None
    """In place of `gamma`: the most that `expected_gap` may be."""
    key: Key | None = None
    """Fixes the draw: an event's id for a fresh draw, or a user's id to keep their choice."""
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

    def check(self) -> Scope:
        scope = Query.check(self)
        if self.radius is not None:
            self._applies("radius")
        if self.gammas is not None:
            require(self.gammas >= 1 / MAGNITUDE, ("gammas",), "must be above 0 (at least 1e-100)")
            if len(self.gammas) > MOST_CURVE_POINTS:
                message = f"holds more than the limit of {MOST_CURVE_POINTS:,} values"
                raise InvalidRequest.at(("gammas",), message, "limit_exceeded")
        if self.estimation_error is not None and self.rounds is None:
            raise InvalidRequest.at(("rounds",), "is needed with `estimation_error`", "missing")
        if self.rounds and self.estimation_error is None and not self.bounds_regret_below:
            raise InvalidRequest.at(("estimation_error",), "is needed with `rounds`", "missing")
        return scope

    @property
    def bounds_regret_below(self) -> bool:
        """The paper's lower bound needs the exact DEC of a class that can be localised."""
        return self.chosen_strategy == "dec" and "radius" in self.model.options("dec")

    def cost(self) -> Cost:
        cost = self.model.cost(self)
        points = CURVE_POINTS if self.gammas is None else len(self.gammas)
        return cost._replace(work=cost.work * (1 + (points - 1) * self.model.curve_solves), reply=0)
