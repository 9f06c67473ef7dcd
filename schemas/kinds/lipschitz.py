"""Points whose rewards change no faster than a known rate."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from gapweight.schemas.fields.arrays import Array, Floats, Vector, require_shape
from gapweight.schemas.fields.strict import NonNegative
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import ListedModel, Query
from gapweight.schemas.request import DecideRequest


class Lipschitz(ListedModel):
    """Points in space. The true means may be any function with the given Lipschitz constant."""

    kind: Literal["lipschitz"] = "lipschitz"
    """Selects this kind of model."""
    points: Annotated[Floats, Array((1, 2))]
    """[K] or [K][d]: where each decision lies."""
    means: Vector
    """[K]: each point's estimated mean reward."""
    lipschitz: NonNegative
    """L: the true means of two points differ by at most L times their Euclidean distance."""

    strategies: ClassVar = ("cover_igw",)
    budget_solves: ClassVar = 0.5
    curve_solves: ClassVar = 0.05
    examples: ClassVar = {
        "Six bids": {
            "model": {
                "kind": "lipschitz",
                "points": [0.0, 0.2, 0.4, 0.6, 0.8, 1.0],
                "means": [0.1, 0.25, 0.38, 0.42, 0.3, 0.15],
                "lipschitz": 1,
            },
            "gamma": 4,
        },
    }

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        require_shape(self.means, ("means",), "one for each of `points`", self.points.shape[:1])
        return self

    def size(self) -> int:
        return len(self.points)

    def options(self, strategy: str) -> frozenset[str]:
        return frozenset({"regret_budget", "excluded"})

    def cost(self, query: Query[Any]) -> Cost:
        count, numbers = len(self.points), self.points.size
        width, centres = numbers // count, float(count)
        if isinstance(query, DecideRequest) and query.gamma is not None:
            diameter = float(np.ptp(self.points)) * width**0.5
            centres = min(centres, 1 + 4 * query.gamma * self.lipschitz * diameter)
        scan = (width + 4) * count / 4
        pruned = 800 * 1.65 ** min(width, 50)
        tree = 0 if centres <= 64 else 250 * (numbers + 3 * count)
        work = 200_000 + 30 * numbers + 100 * count + min(centres, 64) * 4 * scan + tree
        return Cost(work + centres * min(scan, pruned), 56 * numbers + 200 * count, count)
