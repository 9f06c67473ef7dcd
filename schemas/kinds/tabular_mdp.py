"""An episodic MDP with a table of transitions and rewards."""

from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.limits import Cost
from gapweight.schemas.mdp import MDPModel, StepTable
from gapweight.schemas.request import Query
from gapweight.schemas.strict import Number

_OPTIONS = frozenset({"regret_budget", "solver"})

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
    curve_solves: ClassVar = 0.4
    examples: ClassVar = {
        "A two-step funnel": {"model": _FUNNEL, "gamma": 200, "key": "visit-8f31"},
        "Sparse transitions and a regret budget": {
            "model": _CHAIN,
            "regret_budget": 0.05,
            "include": ["policies", "cover"],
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
        return self.loading_cost()

    @model_validator(mode="after")
    def _check_costs(self) -> Self:
        if self.costs is None and self.cost_limit is not None:
            raise InvalidRequest.at(("costs",), "is needed with `cost_limit`", "missing")
        if self.costs is not None:
            if self.cost_limit is None:
                raise InvalidRequest.at(("cost_limit",), "is needed with `costs`", "missing")
            self.require_step_table(self.costs, ("costs",))
        return self
