"""A reward curve of known shape over points on a line."""

import math
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import (
    Floats,
    Ints,
    NumberOrVector,
    Vector,
    require,
    require_shape,
)
from gapweight.schemas.fields.strict import NonNegative
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import ListedModel, Query

MOST_POINTS = 150

Shape = Literal["concave", "convex", "increasing", "decreasing"]
_OPTIONS = frozenset({"regret_budget", "floor", "cap", "excluded"})


class Shaped(ListedModel):
    """Points on a line, such as prices, whose true means lie on a curve of known shape."""

    kind: Literal["shaped"] = "shaped"
    """Selects this kind of model."""
    points: Vector
    """[K] distinct positions, in any order."""
    means: Vector
    """[K]: the estimated mean at each point."""
    shape: Annotated[list[Shape], Field(max_length=4, fail_fast=True, strict=False)] | None = None
    """What the true curve is known to be. Needed unless there is `lipschitz`."""
    lipschitz: NonNegative | None = None
    """The steepest that the true curve can be."""
    lower: NumberOrVector | None = None
    """The least that the true means can be: one number, or [K]."""
    upper: NumberOrVector | None = None
    """The most that the true means can be: one number, or [K]."""
    project: bool | None = None
    """Replace means that break the shape or the bounds by the nearest curve that keeps to them."""

    strategies: ClassVar = ("dec",)
    budget_solves: ClassVar = 8
    examples: ClassVar = {
        "A price test": {
            "model": {
                "kind": "shaped",
                "points": [10, 20, 30, 40, 50],
                "means": [4.0, 6.5, 7.4, 7.0, 5.1],
                "shape": ["concave"],
            },
            "gamma": 5,
        },
    }

    def size(self) -> int:
        return len(self.means)

    def options(self, strategy: str) -> frozenset[str]:
        return _OPTIONS

    def box(self) -> tuple[Floats, Floats]:
        """`lower` and `upper` for every point, infinite where there is none."""
        lower = -math.inf if self.lower is None else self.lower
        upper = math.inf if self.upper is None else self.upper
        return np.full(self.size(), lower), np.full(self.size(), upper)

    def cost(self, query: Query[Any]) -> Cost:
        size = self.size()
        parts = len(self.shape or ()) + 2 * (self.lipschitz is not None)
        parts += (self.lower is not None) + (self.upper is not None)
        work = 1e7 + (1 + parts / 3) * 1e5 * size**2 + 4e3 * size**3
        return Cost(work, 1e6 + (4e3 + 1e3 * parts) * size**2 + 50 * size**3, 2 * size)

    def check(self, query: Query[Any]) -> None:
        size = self.size()
        if size > MOST_POINTS:
            message = f"holds {size:,} points, over the limit of {MOST_POINTS}; use a coarser grid"
            raise InvalidRequest.at(("model", "means"), message, "limit_exceeded")
        require_shape(self.points, ("model", "points"), "one for each mean", (size,))
        if not self.shape and self.lipschitz is None:
            message = "send a `shape`, a `lipschitz` constant, or both; or use the kind `bandit`"
            raise InvalidRequest.at(("model", "shape"), message, "missing")
        first = np.zeros(size, np.bool_)
        first[np.unique(self.points, return_index=True)[1]] = True
        require(first, ("model", "points"), "repeats an earlier point; points must be distinct")
        for name in ("lower", "upper"):
            if (bound := getattr(self, name)) is not None:
                require_shape(bound, ("model", name), "one for each mean", (), (size,))
        lower, upper = self.box()
        self._require(lower <= upper, "lower", "must be at most `upper`")

    def require_bounded(self, kept: Ints) -> None:
        """Refuse a mean outside its bounds, at the points that are not excluded."""
        (lower, upper), means = self.box(), self.means
        exempt = np.bincount(kept, minlength=self.size()) == 0
        advice = "or send `project: true` for the nearest curve within the bounds"
        self._require(exempt | (lower <= means), "lower", f"must be at most the mean, {advice}")
        self._require(exempt | (upper >= means), "upper", f"must be at least the mean, {advice}")

    def _require(self, holds: Any, bound: str, message: str) -> None:
        require(holds if np.ndim(getattr(self, bound)) else holds.all(), ("model", bound), message)
