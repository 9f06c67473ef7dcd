"""How large a request may be."""

from dataclasses import dataclass
from typing import NamedTuple

from gapweight.schemas.errors import InvalidRequest

MAGNITUDE = 1e100
"""No number is larger than this, and γ is at least its inverse, so products cannot overflow."""

ARRAY_NUMBERS = 100_000_000
"""The most numbers in one array."""

TEXT_LENGTH = 1024
"""The most characters in a key or an id."""


class Cost(NamedTuple):
    """What a request will need, estimated from its sizes alone."""

    work: float
    """Units of about a nanosecond on one core."""
    memory: float
    """Bytes at the peak."""
    reply: float
    """Numbers in the reply."""

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self.work + other.work, self.memory + other.memory, self.reply + other.reply)


@dataclass(frozen=True, slots=True)
class Limits:
    """The most that one request, or one batch, may cost."""

    work: float = 1e11
    memory: float = 2e9
    reply: float = 2e7
    batch_length: int = 10_000

    def enforce(self, cost: Cost, field: str = "model") -> None:
        if cost.work <= self.work and cost.memory <= self.memory and cost.reply <= self.reply:
            return
        smaller = "send a smaller model" if field == "model" else "split the batch"
        for name, unit, advice in (
            ("memory", "bytes of memory", smaller),
            ("work", "units of work", smaller),
            ("reply", "numbers in its reply", f"leave out `include`, or {smaller}"),
        ):
            needed, limit = getattr(cost, name), getattr(self, name)
            if needed > limit:
                raise InvalidRequest.at(
                    (field,),
                    f"this request needs about {needed:.3g} {unit}, over the {name} limit of "
                    f"{limit:.3g}; {advice}",
                    "limit_exceeded",
                )


DEFAULT_LIMITS = Limits()
