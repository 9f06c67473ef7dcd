"""Arms whose rewards are an affine function of their features."""

from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from gapweight.schemas.costs import design
from gapweight.schemas.designs import check_width
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Matrix, Vector, require_shape
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import ListedModel, Query


class Linear(ListedModel):
    """Arms with features. The truth may differ from the estimate by any affine function."""

    kind: Literal["linear"] = "linear"
    """Selects this kind of model."""
    features: Matrix
    """[K][d]: each arm's features, in any units. An intercept is implied."""
    means: Vector | None = None
    """[K]: each arm's estimated mean reward. Send this or `theta`."""
    theta: Vector | None = None
    """[d]: the estimated coefficients, which give the means features·theta."""

    strategies: ClassVar = ("logdet",)
    budget_solves: ClassVar = 8
    curve_solves: ClassVar = 0.3
    examples: ClassVar = {
        "Six offers with two features": {
            "model": {
                "kind": "linear",
                "features": [[0, 0], [5, 0], [10, 0], [0, 1], [5, 1], [12, 1]],
                "theta": [0.002, -0.01],
            },
            "gamma": 200,
        },
        "Offers with a floor and a cap": {
            "model": {
                "kind": "linear",
                "features": [[0, 0], [5, 0], [10, 0], [0, 1], [5, 1], [12, 1]],
                "means": [0.05, 0.06, 0.07, 0.04, 0.05, 0.064],
            },
            "gamma": 200,
            "guardrails": {"floor": 0.02, "cap": 0.5},
        },
    }

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        arms, width = self.features.shape
        if (self.means is None) == (self.theta is None):
            raise InvalidRequest.at(("means",), "send exactly one of `means` and `theta`")
        if self.means is not None:
            require_shape(self.means, ("means",), "one for each row of `features`", (arms,))
        if self.theta is not None:
            require_shape(self.theta, ("theta",), "one for each column of `features`", (width,))
        check_width(arms, width, "features")
        return self

    def size(self) -> int:
        return len(self.features)

    def options(self, strategy: str) -> frozenset[str]:
        return frozenset({"regret_budget", "floor", "cap", "excluded"})

    def cost(self, query: Query[Any]) -> Cost:
        return design.log_det(*self.features.shape)
