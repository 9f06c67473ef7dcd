"""What the kinds that solve a design over vectors share: their size limit and their cost."""

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.limits import Cost

MOST_DIMENSIONS = 1024
"""The largest span that a design may have to cover."""


def check_width(vectors: int, width: int, field: str) -> None:
    if min(vectors, width) > MOST_DIMENSIONS:
        message = (
            f"holds {vectors:,} vectors of length {width:,}, and one of those must be within "
            f"the limit of {MOST_DIMENSIONS:,}; project them on to fewer dimensions"
        )
        raise InvalidRequest.at((field,), message, "limit_exceeded")


def design_cost(vectors: int, width: int) -> Cost:
    """One log-det design: finding the span, pricing every vector, and steps on the support."""
    rank = min(vectors, width + 1)
    support = min(vectors, rank * min(rank / 2 + 1, 20))
    passes = vectors * (1000 + width * (50 + rank) + 5 * rank**2)
    steps = 15 * (support - rank / 1.25) * rank**2 + 200 * support**2
    return Cost(2e6 + passes + steps, 8 * (8 * vectors * (width + 3) + 4 * 1500**2), vectors)
