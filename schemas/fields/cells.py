"""An experiment's rows, added up by period and arm."""

from typing import NamedTuple

import numpy as np

from gapweight.schemas.fields.arrays import Floats, Ints

_DENSE = 4  # With at most this many possible cells a row, counting into all of them beats a sort.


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
    visitors = np.bincount(places, rows.visitors)
    kept = np.flatnonzero(visitors)
    totals = np.bincount(places, rows.totals)[kept]
    squares = totals if rows.squares is rows.totals else np.bincount(places, rows.squares)[kept]
    return Cells(*np.divmod(distinct[kept], arms), visitors[kept], totals, squares)
