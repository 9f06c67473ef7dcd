"""Independent arms, each with an estimated mean."""

from typing import Any, ClassVar, Literal

from gapweight.schemas.arrays import Vector
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import ListedModel
from gapweight.schemas.request import Query

_OPTIONS = frozenset({"regret_budget", "slots", "floor", "cap", "excluded"})


class Bandit(ListedModel):
    """Independent arms, each with an estimated mean."""

    kind: Literal["bandit"] = "bandit"
    """Selects this kind of model."""
    means: Vector
    """[K]: each arm's estimated mean reward."""

    strategies: ClassVar = ("dec", "igw", "squarecb")
    examples: ClassVar = {
        "Three arms": {
            "model": {
                "kind": "bandit",
                "ids": ["control", "blue", "green"],
                "means": [0.1, 0.12, 0.07],
            },
            "gamma": 500,
            "key": "checkout-test/view-8f31",
        },
    }

    def size(self) -> int:
        return len(self.means)

    def options(self, strategy: str) -> frozenset[str]:
        return _OPTIONS

    def cost(self, query: Query[Any]) -> Cost:
        arms = len(self.means)
        return Cost(10_000 + 100 * arms, 64 * arms, arms)
