"""A reward curve of known shape over points on a line, or in several dimensions."""

import math
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from gapweight.schemas.costs import polytope as costs
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import (
    Array,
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

MOST_POINTS, MOST_POINTS_IN_SPACE, MOST_AXES = 1200, 225, 10

Shape = Literal["concave", "convex", "increasing", "decreasing"]
_OPTIONS = frozenset({"regret_budget", "floor", "cap", "excluded"})


class Shaped(ListedModel):
    """Points, such as prices or prices and discounts, whose true means have a known shape."""

    kind: Literal["shaped"] = "shaped"
    """Selects this kind of model."""
    points: Annotated[Floats, Array((1, 2))]
    """[K] or [K][d]: distinct positions, in any order."""
    means: Vector
    """[K]: the estimated mean at each point."""
    shape: Annotated[list[Shape], Field(max_length=4, fail_fast=True, strict=False)] | None = None
    """What the true curve is known to be. Needed unless there is `lipschitz`.

    `increasing` and `decreasing` are for points on a line.
    """
    lipschitz: NonNegative | None = None
    """The steepest that the true curve can be, for a unit of Euclidean distance."""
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
        "Price and discount, from measured means": {
            "model": {
                "kind": "shaped",
                "points": [[price, off] for price in (20, 30, 40) for off in (0, 5, 10)],
                "means": [6.1, 6.4, 5.2, 7.0, 6.7, 7.3, 5.4, 6.6, 7.1],
                "shape": ["concave"],
                "project": True,
            },
            "gamma": 5,
        },
    }

    def size(self) -> int:
        return len(self.means)

    def options(self, strategy: str) -> frozenset[str]:
        return _OPTIONS

    def coordinates(self) -> Floats:
        """`points`, as [K][d]."""
        return self.points.reshape(len(self.points), -1)

    def box(self) -> tuple[Floats, Floats]:
        """`lower` and `upper` for every point, infinite where there is none."""
        lower = -math.inf if self.lower is None else self.lower
        upper = math.inf if self.upper is None else self.upper
        return np.full(self.size(), lower), np.full(self.size(), upper)

    def cost(self, query: Query[Any]) -> Cost:
        (size, width), shapes = self.coordinates().shape, set(self.shape or ())
        if width > 1:
            return costs.in_space(size, width)
        rows = len(shapes) + 2 * (self.lipschitz is not None)
        rows += (self.lower is not None) + (self.upper is not None)
        best_at_an_end = shapes - {"concave" if query.sign > 0 else "convex"}
        spacings = np.diff(np.sort(self.points, axis=None))
        rough = bool(self.project and size > 2 and spacings.max() / 2 > spacings.min())
        return costs.on_a_line(size, min(size, 2) if best_at_an_end else size, rows, rough=rough)

    def check(self, query: Query[Any]) -> None:
        size, axes = self.size(), self.points.shape[1:]
        require_shape(self.points, ("model", "points"), "one for each mean", (size, *axes))
        self._check_size(*self.coordinates().shape)
        if not self.shape and self.lipschitz is None:
            message = "send a `shape`, a `lipschitz` constant, or both; or use the kind `bandit`"
            raise InvalidRequest.at(("model", "shape"), message, "missing")
        first = np.zeros(size, np.bool_)
        first[np.unique(self.points, return_index=True, axis=0)[1]] = True
        require(first, ("model", "points"), "repeats an earlier point; points must be distinct")
        for name in ("lower", "upper"):
            if (bound := getattr(self, name)) is not None:
                require_shape(bound, ("model", name), "one for each mean", (), (size,))
        lower, upper = self.box()
        self._require(lower <= upper, "lower", "must be at most `upper`")

    def _check_size(self, size: int, width: int) -> None:
        most = MOST_POINTS if width == 1 else MOST_POINTS_IN_SPACE
        if size > most:
            where = "on a line" if width == 1 else "in several dimensions"
            message = (
                f"holds {size:,} points, over the limit of {most:,} {where}; "
                "use a coarser grid, or the kind `lipschitz`"
            )
            raise InvalidRequest.at(("model", "means"), message, "limit_exceeded")
        if width > MOST_AXES:
            message = f"has {width:,} coordinates for each point, over the limit of {MOST_AXES}"
            raise InvalidRequest.at(("model", "points"), message, "limit_exceeded")
        for place, name in enumerate(self.shape or ()):
            if width > 1 and name in ("increasing", "decreasing"):
                message = f"`{name}` needs points on a line; use `concave`, `convex` or `lipschitz`"
                raise InvalidRequest.at(("model", "shape", place), message, "not_applicable")

    def require_bounded(self, kept: Ints) -> None:
        """Refuse a mean outside its bounds, at the points that are not excluded."""
        (lower, upper), means = self.box(), self.means
        exempt = np.bincount(kept, minlength=self.size()) == 0
        advice = "or send `project: true` for the nearest curve within the bounds"
        self._require(exempt | (lower <= means), "lower", f"must be at most the mean, {advice}")
        self._require(exempt | (upper >= means), "upper", f"must be at least the mean, {advice}")

    def _require(self, holds: Any, bound: str, message: str) -> None:
        require(holds if np.ndim(getattr(self, bound)) else holds.all(), ("model", bound), message)
