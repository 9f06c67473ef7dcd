"""Points whose rewards change no faster than a known rate."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from gapweight.schemas.costs import lipschitz as costs
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import (
    Array,
    Floats,
    Matrix,
    Vector,
    require_between,
    require_shape,
)
from gapweight.schemas.fields.strict import NonNegative
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import ListedModel, Query
from gapweight.schemas.request import DecideRequest

_ROUND_OFF = 1e-6  # As a share of the largest distance. Single precision leaves less.
_BLOCK = 256


class Lipschitz(ListedModel):
    """Points in space. The true means may be any function with the given Lipschitz constant."""

    kind: Literal["lipschitz"] = "lipschitz"
    """Selects this kind of model."""
    points: Annotated[Floats, Array((1, 2))] | None = None
    """[K] or [K][d]: where each decision lies. Distances are then Euclidean."""
    distances: Matrix | None = None
    """[K][K], in place of `points`: the distance between each two decisions, in any metric."""
    means: Vector
    """[K]: each point's estimated mean reward."""
    lipschitz: NonNegative
    """L: the true means of two points differ by at most L times their distance."""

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
        "Four layouts, by how many elements differ": {
            "model": {
                "kind": "lipschitz",
                "distances": [[0, 1, 3, 4], [1, 0, 2, 3], [3, 2, 0, 1], [4, 3, 1, 0]],
                "means": [0.12, 0.11, 0.1, 0.09],
                "lipschitz": 0.01,
            },
            "gamma": 20,
        },
    }

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.points is not None and self.distances is not None:
            raise InvalidRequest.at(("distances",), "send `points` or `distances`, not both")
        if self.points is not None:
            require_shape(self.means, ("means",), "one for each of `points`", self.points.shape[:1])
        elif self.distances is not None:
            size = len(self.means)
            require_shape(self.distances, ("distances",), "from each mean to each", (size, size))
            _check_distances(self.distances)
        else:
            raise InvalidRequest.at(("points",), "send `points` or `distances`", "missing")
        return self

    def size(self) -> int:
        return len(self.means)

    def options(self, strategy: str) -> frozenset[str]:
        return frozenset({"regret_budget", "excluded"})

    def coordinates(self) -> Floats:
        """`points`, as [K][d]."""
        return np.asarray(self.points).reshape(len(self.means), -1)

    def cost(self, query: Query[Any]) -> Cost:
        if self.points is None:
            return costs.from_distances(len(self.means))
        count, width = self.coordinates().shape
        centres = float(count)
        if isinstance(query, DecideRequest) and query.gamma is not None:
            diameter = float(np.ptp(self.points)) * width**0.5
            centres = min(centres, 1 + 4 * query.gamma * self.lipschitz * diameter)
        return costs.from_points(count, width, centres)


def _check_distances(distances: Floats) -> None:
    """The triangle inequality is left unchecked, as the certificate holds without it."""
    loc, round_off = ("distances",), _ROUND_OFF * max(float(distances.max()), 0.0)
    require_between(distances, loc, -round_off, np.inf, "must be at least 0")
    if (own := np.flatnonzero(distances.diagonal() > round_off)).size:
        message = "must be 0, the distance from a point to itself; send distances, not similarities"
        raise InvalidRequest.at((*loc, int(own[0]), int(own[0])), message)
    for first in range(0, len(distances), _BLOCK):
        rows = slice(first, first + _BLOCK)
        differs = np.abs(distances[rows, first:] - distances[first:, rows].T) > round_off
        if differs.any():
            i, j = (first + int(k) for k in np.argwhere(differs)[0])
            message = (
                f"is {distances[i, j]:.12g}, but [{j}][{i}] is {distances[j, i]:.12g}; "
                "a distance must be the same both ways"
            )
            raise InvalidRequest.at((*loc, i, j), message)
