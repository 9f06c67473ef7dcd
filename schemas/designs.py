"""What the kinds that solve a design over vectors share: fields and a size limit."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.strict import Positive
from gapweight.schemas.limits import MAGNITUDE
from gapweight.schemas.model import Model, Query

MOST_DIMENSIONS = 1024
"""The largest span that a design may have to cover."""


class BilinearClass(Model):
    """What the certificate needs to know about a bilinear class."""

    return_range: Positive | None = None
    """The width of the range that an episode's realised return can fall in."""
    loss_bound: Annotated[float, Field(ge=1, le=MAGNITUDE)] | None = None
    """A bound on the size of the estimation functions, in units of `return_range`. By default 1."""
    on_policy: bool | None = None
    """Whether each policy is its own estimation policy (the default). If not, see `alpha`."""

    strategies: ClassVar = ("pc_igw", "pc_igw_theory")

    def check(self, query: Query[Any]) -> None:
        if self.return_range is None and query.chosen_strategy == "pc_igw_theory":
            message = "is needed with `pc_igw_theory`, whose η depends on it"
            raise InvalidRequest.at(("model", "return_range"), message, "missing")


def check_width(vectors: int, width: int, field: str) -> None:
    if min(vectors, width) > MOST_DIMENSIONS:
        message = (
            f"holds {vectors:,} vectors of length {width:,}, and one of those must be within "
            f"the limit of {MOST_DIMENSIONS:,}; project them on to fewer dimensions"
        )
        raise InvalidRequest.at((field,), message, "limit_exceeded")
