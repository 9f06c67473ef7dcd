"""Candidate policies of a bilinear class, each with a factor for every step."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import model_validator

from gapweight.schemas.costs import design
from gapweight.schemas.designs import BilinearClass, check_width
from gapweight.schemas.fields.arrays import Array, Floats, Vector, require_shape
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import ListedModel, Query


class Bilinear(BilinearClass, ListedModel):
    """Candidate policies of a bilinear class, each with a factor for every step."""

    kind: Literal["bilinear"] = "bilinear"
    """Selects this kind of model."""
    values: Vector
    """[K]: each candidate policy's value under the estimate."""
    factors: Annotated[Floats, Array((3,))]
    """[K][H][d]: each candidate's factor X_h under the estimate, such as its expected feature."""

    budget_solves: ClassVar = 6
    examples: ClassVar = {
        "Four policies over two steps": {
            "model": {
                "kind": "bilinear",
                "values": [0.62, 0.6, 0.55, 0.58],
                "factors": [
                    [[1, 0], [0.8, 0.2]],
                    [[0.6, 0.9], [0.5, 0.5]],
                    [[0, 1], [0.1, 0.9]],
                    [[0.6, -1], [0.9, 0.1]],
                ],
                "return_range": 1,
            },
            "gamma": 20,
        },
    }

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        count, _, width = self.factors.shape
        require_shape(self.values, ("values",), "one for each policy in `factors`", (count,))
        check_width(count, width, "factors")
        return self

    def size(self) -> int:
        return len(self.values)

    def options(self, strategy: str) -> frozenset[str]:
        return frozenset({"regret_budget", "excluded"})

    def cost(self, query: Query[Any]) -> Cost:
        return design.listed(*self.factors.shape)
