"""Averages by arm, which do not exist where there is nothing to average.

0/0 is NaN in NumPy and pandas, and null in SQL and in JSON. So is the variance of one reward.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationInfo
from pydantic_core import CoreSchema, core_schema

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import AS_LISTS, Array, Floats
from gapweight.schemas.wire import is_buffer, read_buffer


@dataclass(frozen=True, slots=True)
class Averages(Array):
    """A vector that may have gaps where `counts`, an earlier field, is at most `undefined_at`."""

    undefined_at: float = 0

    def read_beside_counts(self, value: Any, info: ValidationInfo) -> Floats:
        try:
            return self.read(value)
        except InvalidRequest as error:
            counts, fault = info.data.get("counts"), error.detail[0]
            if counts is None or not isinstance(fault["loc"][-1], int):
                raise
        value = read_buffer(value) if is_buffer(value) else value
        items = list(np.atleast_1d(value).tolist() if hasattr(value, "__array__") else value)
        for a in np.flatnonzero(counts[: len(items)] <= self.undefined_at):
            if items[a] is None or (isinstance(items[a], float) and math.isnan(items[a])):
                items[a] = 0.0
        return self.read(items)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            self.read_beside_counts, serialization=AS_LISTS
        )
