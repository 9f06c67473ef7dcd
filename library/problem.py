"""What an adapter gives the rest of the library: a problem that can be solved at any γ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic

from gapweight.schemas.limits import MAGNITUDE
from gapweight.schemas.model import M
from gapweight.solvers.budget import find_crossing
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline

Fields = dict[str, Any]


@dataclass(slots=True)
class Solution:
    """A distribution over the decisions in scope, and its certificate."""

    probabilities: Floats
    expected_gap: float
    value: float | None
    """A bound on V(p). None or infinite where no finite bound is proven."""
    _: KW_ONLY
    exact: bool
    divergence: str
    lower: float | None = None
    eta: float | None = None
    certificate_gamma: float | None = None
    """The γ at which `value` holds, where that is not the γ asked for."""
    reply_fields: Callable[[], Fields] | None = None
    """Builds the kind's own fields of `Decision`. Trials and curves never call it."""
    choice_fields: Callable[[int], Fields] | None = None
    """Builds the kind's own fields of `Choice`, for the index drawn."""


@dataclass(slots=True)
class StepwiseSolution:
    """A distribution over actions for each step and state of an MDP, and a draw from each."""

    action_probabilities: Floats
    policy: Ints
    _: KW_ONLY
    expected_gap: float
    optimal_value: float


class Problem(ABC, Generic[M]):
    """A request's model, restricted to its scope, with what does not depend on γ worked out."""

    budget_tolerance = 1e-9
    """How close to `regret_budget` the search comes, relatively."""

    @abstractmethod
    def solve(self, gamma: float) -> Solution:
        """The answer at γ, which never depends on earlier calls."""

    @abstractmethod
    def typical_gamma(self) -> float:
        """About where play turns from uniform to greedy: the unknowns over the rewards' spread."""

    def own_gamma(self) -> float:
        """Where searches and curves start, and the γ of a model that sets its own."""
        return allowed_gamma(self.typical_gamma())

    def curve(self, gammas: list[float]) -> Iterator[Solution]:
        """An answer for each γ, in rising order. An adapter may reuse work between them."""
        return map(self.solve, gammas)

    def analysis_fields(self, gamma: float) -> Fields:
        """The kind's own fields of `Analysis`. Those that need a distribution take it at γ."""
        return {}

    def under_hellinger(self) -> "Problem[M]":
        """The problem whose DEC gives the lower bound, for a model that `bounds_regret`."""
        return self

    def within_budget(self, budget: float, deadline: Deadline) -> tuple[float, Solution]:
        """A γ where the expected gap crosses `budget`, with exactly what `solve` gives there."""
        within: dict[float, Solution] = {}

        def gap_at(gamma: float) -> float:
            deadline.check()
            solution = self.solve(gamma)
            if solution.expected_gap <= budget:  # The search ends on the last of these.
                within.clear()
                within[gamma] = solution
            return solution.expected_gap

        gamma = self.crossing(gap_at, budget)
        return gamma, within[gamma]

    def crossing(self, gap_at: Callable[[float], float], budget: float) -> float:
        start, span = self.own_gamma(), self.budget_span()
        return find_crossing(gap_at, budget, start, span, self.budget_tolerance)

    def budget_span(self) -> tuple[float, float]:
        """The fifteen decades above the typical γ, and the six below."""
        return allowed_gamma(self.own_gamma() * 1e-6), allowed_gamma(self.own_gamma() * 1e15)


def allowed_gamma(gamma: float) -> float:
    """The nearest γ that a request could send."""
    return min(max(float(gamma), 1 / MAGNITUDE), MAGNITUDE)
