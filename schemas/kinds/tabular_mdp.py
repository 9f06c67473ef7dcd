"""An episodic MDP with a table of transitions and rewards."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.strict import Number
from gapweight.schemas.limits import Cost
from gapweight.schemas.mdp.model import MDPModel, SparseTransitions, StepTable
from gapweight.schemas.model import Query
from gapweight.schemas.request import DecideRequest

_OPTIONS = frozenset({"regret_budget", "solver"})
_MOST_WALKED = 5e6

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
    "return_range": 1.05,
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


class TabularMDP(MDPModel):
    """An episodic MDP with a table of transitions and rewards. The decisions are policies."""

    kind: Literal["tabular_mdp"] = "tabular_mdp"
    """Selects this kind of model."""
    costs: StepTable | None = None
    """[S][A] or [H][S][A]: what each action spends of `cost_limit`."""
    cost_limit: Number | None = None
    """The most that any policy's expected total cost may be. Policies may then be randomised."""

    strategies: ClassVar = ("pc_igw", "pc_igw_theory")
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
        "A cost limit": {
            "model": {**_FUNNEL, "costs": [[0, 1], [0, 1], [0, 0]], "cost_limit": 0.5},
            "gamma": 200,
        },
    }

    def options(self, strategy: str) -> frozenset[str]:
        return _OPTIONS

    def check(self, query: Query[Any]) -> None:
        super().check(query)
        if query.solver == "dp" and self.cost_limit is not None:
            message = "`dp` cannot keep to a `cost_limit`; use `lp`, or leave `solver` out"
            raise InvalidRequest.at(("solver",), message, "not_applicable")

    def solver(self, query: Query[Any]) -> str:
        """`dp` or `lp`, with `auto` resolved."""
        return "lp" if query.solver == "lp" or self.cost_limit is not None else "dp"

    def cost(self, query: Query[Any]) -> Cost:
        """Routes are costed with nothing pruned, which slow mixing or tied actions can cause."""
        horizon, states, actions = self.sizes[:3]
        pairs, entries = self._in_play()
        targets = table = horizon * states
        sweep = (targets + 32) * horizon * (0.33 * entries + 1.5 * pairs + 1.5 * states)
        work, memory, reply = self.loading_cost()
        work += 150_000 + 60 * self.sizes.triples + sweep
        memory += 12 * self.sizes.entries + 120 * self.sizes.triples + 900 * targets
        memory += 256 * states * actions
        policies = horizon * pairs + 1
        if self.solver(query) == "lp":
            statement = self.statement_cost()
            rows, columns, terms = self._reachable() or (targets, policies, horizon * entries)
            programs = rows if self.cost_limit is None else 3 * columns
            solves = programs * (300_000 + (10 + rows / 2) * (2 * terms + 30 * columns))
            work += statement.work + solves
            memory += statement.memory + 8 * programs * table
        if self.cost_limit is not None:
            table *= actions
            work *= 1 if isinstance(query, DecideRequest) else 1 / self.curve_solves
        reply = 2 * policies + table
        if "cover" in query.included:
            reply += 2 * self.sizes.triples
        if "policies" in query.included:
            reply += policies * table
            work += actions * sweep / 2 + 10 * policies * table
            memory += 24 * policies * table
        return Cost(work, memory, reply)

    def statement_cost(self) -> Cost:
        """Stating the LP in Pyomo, and compiling or writing it."""
        pairs, entries = self._in_play()
        terms = self.horizon * (entries + 10 * pairs + 10 * self.sizes.states + 300)
        return Cost(5e6 + 5000 * terms, 1e7 + 400 * terms, 0)

    def _in_play(self) -> tuple[int, float]:
        """The available pairs of state and action, and their transitions in one step."""
        sizes, moves, available = self.sizes, self.transitions, self.available
        if available is None:
            return sizes.states * sizes.actions, sizes.entries / sizes.layers
        if isinstance(moves, SparseTransitions):
            read = available[moves.state, moves.action]
        else:
            read = (moves != 0) & available[:, :, None]
        return int(np.count_nonzero(available)), int(np.count_nonzero(read)) / sizes.layers

    def _reachable(self) -> list[float] | None:
        """The states, pairs and transitions that the LP holds, summed over the steps.

        It holds only what can be reached. None where finding that out would itself be slow.
        """
        horizon, states, actions, layers, entries = self.sizes
        if horizon * (entries + states * actions + 1000) > _MOST_WALKED:
            return None
        read, moves = self.read_pairs(), self.transitions
        if isinstance(moves, SparseTransitions):
            kept = read[moves.state, moves.action] & (moves.probability != 0)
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
        return [float(visits @ each) for each in (read.any(1), read.sum(1), leaving)]

    @model_validator(mode="after")
    def _check_costs(self) -> Self:
        if self.costs is None and self.cost_limit is not None:
            raise InvalidRequest.at(("costs",), "is needed with `cost_limit`", "missing")
        if self.costs is not None:
            if self.cost_limit is None:
                raise InvalidRequest.at(("cost_limit",), "is needed with `costs`", "missing")
            self.require_step_table(self.costs, ("costs",))
        return self
