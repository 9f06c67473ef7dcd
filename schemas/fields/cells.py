"""An experiment's columns of counts, and its rows added up by period and arm."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapweight.schemas.fields.arrays import Array, Floats, Ints
from gapweight.schemas.fields.coded import whole_numbers
from gapweight.schemas.wire import is_buffer, read_buffer

_DENSE = 4  # With at most this many possible cells a row, counting into all of them beats a sort.


@dataclass(frozen=True, slots=True)
class Tally(Array):
    """A column of counts, which as a rule are whole."""

    flags: bool = False
    """Whether true and false are read as 1 and 0, for a row to each visitor."""

    def read(self, value: Any) -> NDArray[Any]:
        if (whole := whole_numbers(value, self.flags)) is not None:
            return whole.astype(np.float64)
        if self.flags and _holds_flags(value):
            return Array((1,), "boolean", may_be_empty=True).read(value).astype(np.float64)
        return Array.read(self, value)


def _holds_flags(value: Any) -> bool:
    value = read_buffer(value) if is_buffer(value) else value
    if hasattr(value, "__array__"):
        value = np.ravel(np.asarray(value))[:1].tolist()
    return isinstance(value, list | tuple) and len(value) > 0 and type(value[0]) in (bool, np.bool_)


class Cells(NamedTuple):
    """One entry for each period and arm that had visitors, sorted by period and then by arm."""

    period: Ints
    """Codes from 0, whose order means nothing. Some may be unused."""
    arm: Ints
    """Positions among the experiment's ids."""
    visitors: Floats
    totals: Floats
    squares: Floats
    """For conversions, the same as `totals`."""


def add_up(rows: Cells, arms: int) -> Cells:
    """The cells of `rows`, which may come in any order, repeat, or have no visitors."""
    places = rows.period * arms + rows.arm
    if (places[1:] > places[:-1]).all() and rows.visitors.all():
        return rows
    if places.max() < _DENSE * len(places):
        distinct = np.arange(places.max() + 1)
    else:
        distinct, places = np.unique(places, return_inverse=True)
    kept = np.flatnonzero(visitors := np.bincount(places, rows.visitors))
    totals = np.bincount(places, rows.totals)[kept]
    squares = totals if rows.squares is rows.totals else np.bincount(places, rows.squares)[kept]
    return Cells._make((*np.divmod(distinct[kept], arms), visitors[kept], totals, squares))
