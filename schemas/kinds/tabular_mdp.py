"""An episodic MDP with a table of transitions and rewards."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import WrapValidator, model_validator

from gapweight.schemas.costs import mdp as costs
from gapweight.schemas.costs.mdp import Extent
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, Floats, Vector, require_shape
from gapweight.schemas.fields.strict import Number, Strict
from gapweight.schemas.limits import MAGNITUDE, Cost
from gapweight.schemas.mdp.model import MDPModel, StepTable, Transitions
from gapweight.schemas.mdp.moves import Counts, SparseMoves
from gapweight.schemas.mdp.tables import PairTable
from gapweight.schemas.model import Query
from gapweight.schemas.request import DecideRequest

_OPTIONS = frozenset({"regret_budget", "solver"})
_MOST_WALKED = 5e6
_IMAGINED_DESTINATIONS = 64  # The most that solvers/mdp/counts.py adds to a row.
_VARIANCES = PairTable(Array((2, 3)), 0, undefined_at=1)

_FUNNEL = {
    "kind": "tabular_mdp",
    "horizon": 2,
    "transitions": [
        [[0, 0.3, 0.7], [0, 0.5, 0.5]],
        [[0, 0, 1], [0, 0, 1]],
        [[0, 0, 0], [0, 0, 0]],
    ],
    "rewards": [[0, -0.05], [0.4, 0.3], [0, 0]],
    "initial": 0,
    "terminal": [2],
    "return_range": 0.5,
}
_LOG = {
    "kind": "tabular_mdp",
    "horizon": 2,
    "counts": {
        "state": [0, 0, 0, 0, 1, 1],
        "action": [0, 0, 1, 1, 0, 1],
        "next": [1, 2, 1, 2, 2, 2],
        "count": [300, 700, 130, 370, 280, 150],
    },
    "rewards": [[0, 0], [4.1, 3.6], [0, 0]],
    "reward_range": [0, 40],
    "initial": 0,
    "terminal": [2],
}
_CHAIN = {
    "kind": "tabular_mdp",
    "horizon": 3,
    "transitions": {
        "state": [0, 0, 0, 1, 1],
        "action": [0, 1, 1, 0, 1],
        "next": [0, 0, 1, 0, 1],
        "probability": [1, 0.6, 0.4, 1, 1],
        "reward": [0.1, 0, 0, 0, 1],
    },
    "initial": 0,
}


class _Counted(Strict):
    """Puts `counts` ahead of the averages, which may have gaps where there is no count."""

    counts: Counts | None = None
    """In place of `transitions`, and shaped like them: how often each move was seen."""


class TabularMDP(MDPModel, _Counted):
    """An episodic MDP, as tables of transitions or of counts. The decisions are policies."""

    kind: Literal["tabular_mdp"] = "tabular_mdp"
    """Selects this kind of model."""
    transitions: Transitions | None = None  # type: ignore[assignment]
    """The chance of each next state: [S][A][S], [H][S][A][S], or sparse columns."""
    variances: Annotated[Floats, _VARIANCES.array, WrapValidator(_VARIANCES.read)] | None = None
    """With `counts`, shaped like `rewards`. By default, the most that `reward_range` allows."""
    reward_range: Vector | None = None
    """With `counts`: the least and the most that one step can pay."""
    costs: StepTable | None = None
    """[S][A] or [H][S][A]: what each action spends of `cost_limit`."""
    cost_limit: Number | None = None
    """The most that any policy's expected total cost may be. Policies may then be randomised."""

    strategies: ClassVar = ("pc_igw", "pc_igw_theory", "stepwise")
    includes: ClassVar = ("policies", "cover")
    budget_solves: ClassVar = 3
    curve_solves: ClassVar = 0.7
    examples: ClassVar = {
        "A two-step funnel": {"model": _FUNNEL, "gamma": 200, "key": "visit-8f31"},
        "Sparse transitions and a regret budget": {
            "model": _CHAIN,
            "regret_budget": 0.05,
            "include": ["policies", "cover"],
        },
        "The linear program": {"model": _CHAIN, "gamma": 100, "solver": "lp"},
        "Counts from an event log": {"model": _LOG, "key": "visit-8f31"},
        "A policy cover from counts": {"model": _LOG, "strategy": "pc_igw"},
        "A cost limit": {
            "model": {**_FUNNEL, "costs": [[0, 1], [0, 1], [0, 0]], "cost_limit": 0.5},
            "gamma": 200,
        },
    }

    @property
    def moves(self) -> SparseMoves | Floats:
        moves = self.transitions if self.counts is None else self.counts
        if moves is None or (self.transitions is not None and self.counts is not None):
            message = "send `transitions` or `counts`, but not both"
            fault = "missing" if moves is None else "value_error"
            raise InvalidRequest.at(("transitions",), message, fault)
        return moves

    @property
    def moves_field(self) -> str:
        return "transitions" if self.counts is None else "counts"

    def options(self, strategy: str) -> frozenset[str]:
        return _OPTIONS

    def default_strategy(self, query: Query[Any]) -> str:
        return "pc_igw" if self._bar_to_stepwise(query) else "stepwise"

    def sets_gamma(self) -> bool:
        return self.counts is not None

    def check(self, query: Query[Any]) -> None:
        super().check(query)
        if query.strategy == "stepwise" and (bar := self._bar_to_stepwise(query)):
            message = f"`stepwise` does not apply with {bar}; leave that out, or use `pc_igw`"
            raise InvalidRequest.at(("strategy",), message, "not_applicable")
        if query.solver == "dp" and self.cost_limit is not None:
            message = "`dp` cannot keep to a `cost_limit`; use `lp`, or leave `solver` out"
            raise InvalidRequest.at(("solver",), message, "not_applicable")

    def solver(self, query: Query[Any]) -> str:
        """`dp` or `lp`, with `auto` resolved."""
        return "lp" if query.solver == "lp" or self.cost_limit is not None else "dp"

    @property
    def return_width(self) -> float | None:
        if self.return_range is not None or self.reward_range is None:
            return self.return_range
        low, high = self.reward_range.tolist()
        return float(self.horizon * (max(high, 0) - min(low, 0)))

    def cost(self, query: Query[Any]) -> Cost:
        sizes, loading = self.sizes, self.loading_cost()
        if query.chosen_strategy == "stepwise":
            return costs.together(loading, costs.stepwise(sizes, self._step_seen()))
        step, limited = self._step_estimated(), self.cost_limit is not None
        parts = [loading, costs.cover(sizes, step)]
        if self.counts is not None:
            estimated = sizes._replace(entries=int(step.entries * sizes.layers))
            parts.append(costs.loading(estimated, dense=False))
        if self.solver(query) == "lp":
            held = self._reachable() or Extent(*(sizes.horizon * each for each in step))
            parts += costs.statement(sizes, step), costs.programs(sizes, held, limited)
        if "cover" in query.included:
            parts.append(Cost(0, 0, 2 * sizes.triples))
        if "policies" in query.included:
            parts.append(costs.listing(sizes, step, limited))
        cost = costs.together(*parts)
        if limited and not isinstance(query, DecideRequest):  # Its curves reuse nothing.
            return cost._replace(work=cost.work / self.curve_solves)
        return cost

    def statement_cost(self) -> Cost:
        """Stating the LP in Pyomo, and compiling or writing it."""
        return costs.statement(self.sizes, self._step_estimated())

    def _bar_to_stepwise(self, query: Query[Any]) -> str | None:
        """The first thing in the request that only a policy cover can serve."""
        if self.counts is None:
            return "`transitions`, as it needs `counts`"
        if not isinstance(query, DecideRequest):
            return "a curve across γ"
        given = {
            "gamma": query.gamma,
            "regret_budget": query.regret_budget,
            "solver": query.solver,
            "include": query.include or None,
            "cost_limit": self.cost_limit,
        }
        return next((f"`{name}`" for name, value in given.items() if value is not None), None)

    def _step_seen(self) -> Extent:
        """What one step holds, leaving out the actions that are not available."""
        sizes, moves, available = self.sizes, self.moves, self.available
        if available is None:
            return Extent(sizes.states, sizes.states * sizes.actions, sizes.entries / sizes.layers)
        if isinstance(moves, SparseMoves):
            read = available[moves.state, moves.action]
        else:
            read = (moves != 0) & available[:, :, None]
        pairs, entries = int(np.count_nonzero(available)), int(np.count_nonzero(read))
        return Extent(sizes.states, pairs, entries / sizes.layers)

    def _step_estimated(self) -> Extent:
        """The same with the moves that an estimate from counts imagines."""
        states, pairs, entries = self._step_seen()
        imagined = 0 if self.counts is None else _IMAGINED_DESTINATIONS * pairs
        return Extent(states, pairs, min(entries + imagined, states * pairs))

    def _reachable(self) -> Extent | None:
        """The states, pairs and transitions that the LP holds, summed over the steps.

        It holds only what can be reached. None where finding that out would itself be slow, and
        for counts, whose estimate reaches further than they do.
        """
        horizon, states, actions, layers, entries = self.sizes
        if self.counts is not None or horizon * (entries + states * actions + 1000) > _MOST_WALKED:
            return None
        read, moves = self.read_pairs(), self.moves
        if isinstance(moves, SparseMoves):
            kept = read[moves.state, moves.action] & (moves.weights != 0)
            source, target = moves.state[kept], moves.next[kept]
        else:
            source, _, target = np.nonzero((moves != 0) & read[:, :, None])[-3:]
        leaving = np.bincount(source, minlength=states) / layers
        source, target = np.divmod(np.unique(source * states + target), states)
        here = self.initial > 0 if self.initial.ndim else np.arange(states) == self.initial
        visits = np.zeros(states)
        for _ in range(horizon):
            visits += here
            here = np.bincount(target[here[source]], minlength=states) > 0
        return Extent(*(float(visits @ each) for each in (read.any(1), read.sum(1), leaving)))

    @model_validator(mode="after")
    def _check_costs(self) -> Self:
        if self.costs is None and self.cost_limit is not None:
            raise InvalidRequest.at(("costs",), "is needed with `cost_limit`", "missing")
        if self.costs is not None:
            if self.cost_limit is None:
                raise InvalidRequest.at(("cost_limit",), "is needed with `costs`", "missing")
            self.require_step_table(self.costs, ("costs",))
        return self

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        for name in ("variances", "reward_range"):
            if self.counts is None and getattr(self, name) is not None:
                raise InvalidRequest.at((name,), "applies only with `counts`", "not_applicable")
        if self.counts is None:
            return self
        ends = self.reward_range
        if ends is None or len(ends) != 2 or not ends[1] - ends[0] >= 1 / MAGNITUDE:
            message = "must be [least, most] that one step can pay, with the least below the most"
            fault = "missing" if ends is None else "value_error"
            raise InvalidRequest.at(("reward_range",), message, fault)
        sizes = self.sizes
        shapes = [sizes[1:3], sizes[:3]] if sizes.layers == sizes.horizon else [sizes[1:3]]
        for name in ("rewards", "variances"):
            if (table := getattr(self, name)) is not None:
                require_shape(table, (name,), "like `counts`, less the next state", *shapes)
        return self
