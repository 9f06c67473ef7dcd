"""An MDP's moves from state to state, as sparse columns and as counts."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import ValidationError, WrapValidator, model_validator

from gapweight.schemas.fields.arrays import Array, Bools, Floats, Ints, require, require_shape
from gapweight.schemas.fields.strict import Strict, refusal
from gapweight.schemas.wire import is_buffer

_Indices = Annotated[Ints, Array((1,), "integer", may_be_empty=True)]
_Numbers = Annotated[Floats, Array((1,), may_be_empty=True)]
DENSE = Array((3, 4))


class SparseMoves(Strict):
    """Moves as columns of equal length. Repeated entries add up."""

    state: _Indices
    """The state that each entry leaves."""
    action: _Indices
    """The action taken."""
    next: _Indices
    """The state reached."""
    step: _Indices | None = None
    """The step, from 0. Without this column, every step has the same moves."""
    reward: _Numbers | None = None
    """The mean reward of each entry, in place of the model's `rewards`."""

    weights_field: ClassVar[str]

    @property
    def weights(self) -> Floats:
        """Each entry's probability, or its count."""
        weights: Floats = getattr(self, self.weights_field)
        return weights

    @classmethod
    def read(cls, value: Any) -> Self | None:
        """The columns, or None for what is meant as a dense table.

        Picking the form first lets a refusal speak of that form alone.
        """
        if not isinstance(value, dict | SparseMoves) or is_buffer(value):
            return None
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise refusal(error, cls) from None

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        for name, column in vars(self).items():
            if column is not None:
                require_shape(column, (name,), "as long as `state`", self.state.shape)
                if column.dtype == np.int64:
                    require(column >= 0, (name,), "must be an index, from 0")
        return self


class SparseCounts(SparseMoves):
    """Counts as columns of equal length. Repeated entries add up."""

    count: _Numbers
    """How often the move was seen."""

    weights_field: ClassVar = "count"


Counts = Annotated[
    SparseCounts | Annotated[Floats, DENSE],
    WrapValidator(lambda value, _: SparseCounts.read(value) or DENSE.read(value)),
]


def seen_at_most(times: int, counts: SparseCounts | Floats, shape: tuple[int, ...]) -> Bools:
    """The entries of a table [S][A] or [H][S][A] with no more than so many visits.

    There are none where the sizes disagree, which a later check refuses.
    """
    if not isinstance(counts, SparseCounts):
        visits = counts.sum((0, 3) if counts.ndim > len(shape) + 1 else -1)
        return visits <= times if visits.shape == shape else np.zeros(shape, np.bool_)
    places: Any = (counts.step, counts.state, counts.action)[-len(shape) :]
    visits = np.zeros(shape)
    if places[0] is None or any((at >= size).any() for at, size in zip(places, shape, strict=True)):
        return np.zeros(shape, np.bool_)
    np.add.at(visits, places, counts.count)
    return visits <= times
