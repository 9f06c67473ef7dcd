"""The published draw, for a caller that holds a distribution and draws without a solve."""

from collections.abc import Sequence
from typing import Self

from numpy.typing import ArrayLike
from pydantic import model_validator

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Vector, require_between
from gapweight.schemas.fields.ids import DistinctIds, Id, id_codes
from gapweight.schemas.fields.labels import aligned
from gapweight.schemas.fields.strict import Key, Strict
from gapweight.solvers import draw as race

_SUM_TOLERANCE = 1e-6


class _Arguments(Strict):
    key: Key
    probabilities: Vector
    ids: DistinctIds | None

    @model_validator(mode="after")
    def _is_a_distribution(self) -> Self:
        p, loc = self.probabilities, ("probabilities",)
        require_between(p, loc, 0, 1, "must be a probability, from 0 to 1")
        if abs(p.sum() - 1) > _SUM_TOLERANCE:
            raise InvalidRequest.at(loc, f"must sum to 1, not {p.sum():.9g}")
        if self.ids is not None and len(self.ids) != len(p):
            message = (
                f"must hold one id for each of the {len(p)} probabilities, not {len(self.ids)}"
            )
            raise InvalidRequest.at(("ids",), message, "shape")
        return self


def draw(key: str, probabilities: ArrayLike, ids: Sequence[Id] | None = None) -> int:
    """The index that `key` draws, exactly as `decide` would draw it.

    Args:
        key: Fixes the draw. Start it with the experiment's name.
        probabilities: One for each decision, summing to 1. The entry drawn is the propensity.
        ids: The reply's `ids`, where it has them. The draw depends on each id, not on their order.
    """
    given = _Arguments(**aligned({"key": key, "probabilities": probabilities, "ids": ids}))
    codes = race.BY_INDEX if given.ids is None else id_codes(given.ids)
    return race.draw(given.key, given.probabilities, codes)
