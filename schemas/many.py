"""The arguments and the result of the array call."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats, Ints, Matrix
from gapweight.schemas.fields.strict import Key, Strict


def _listed(keys: Any) -> Any:
    return np.asarray(keys).tolist() if hasattr(keys, "__array__") else keys


class RowInputs(Strict):
    """What differs between the rows."""

    means: Matrix
    """[N][K] predictions."""
    keys: Annotated[list[Key], Field(fail_fast=True, strict=False), BeforeValidator(_listed)]
    """One key for each row."""

    @model_validator(mode="after")
    def _one_key_a_row(self) -> Self:
        if len(self.keys) != len(self.means):
            message = (
                f"must hold one key for each of the {len(self.means)} rows, not {len(self.keys)}"
            )
            raise InvalidRequest.at(("keys",), message, "shape")
        return self


class Decisions(NamedTuple):
    """One decision for each row."""

    probabilities: Floats
    """[N][K]."""
    choices: Ints
    """[N] indices."""
    propensities: Floats
    """[N]: the probability of each choice."""
