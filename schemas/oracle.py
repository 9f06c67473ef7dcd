"""An estimate that only its planning oracle describes. It is for the library, not for HTTP."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field

from gapweight.schemas.costs import design
from gapweight.schemas.designs import MOST_DIMENSIONS, BilinearClass
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.strict import Count
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import Query

Oracle = Callable[[Floats, float], tuple[Any, Any, Any]]
"""Takes theta [H][d] and a weight >= 0. Returns (policy, value, features [H][d]) for the policy
that maximises Σ_h <theta_h, features_h> + weight·value under the estimate."""


class OracleMDP(BilinearClass):
    """A bilinear class whose policies come from a planning oracle."""

    kind: Literal["linear_mdp"] = "linear_mdp"
    """The kind that it stands in for."""
    oracle: Oracle
    """The planner."""
    horizon: Count
    """H, the number of steps in an episode."""
    dimension: Annotated[Count, Field(le=MOST_DIMENSIONS)]
    """d, the length of a policy's expected feature at one step."""

    def options(self, strategy: str) -> frozenset[str]:
        return frozenset({"regret_budget"})

    def cost(self, query: Query[Any]) -> Cost:
        return design.oracle(self.horizon, self.dimension)
