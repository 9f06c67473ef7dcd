"""Units and fences for raw columns, which no wild value moves.

Each numeric column keeps a sample of its distinct values: those with the least hashes. A value
weighs the same however often it comes, so a rare flag is not an outlier, and a code such as -999
is. The core is the shortest interval that holds four fifths of the sample. It is 2 wide in
standard units, and values are clipped three cores beyond it.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, Ints, kernel

SAMPLE = 64
"""How many distinct values a column keeps."""
CENTRE, STRETCH, LOW, HIGH = range(4)
"""The rows of a scaling [4][n]. A value x stands for z = (clip(x, low, high) - centre)·stretch."""
FARTHEST = 14.0
"""The most that z can be in size: the distance between the fences."""

_FENCE = 3.0
_CONSTANT = 1e-100  # A core that is narrower than this has not varied.


@kernel
def note(rows: Floats, numeric: Bools, sample: Floats, sizes: Ints, differs: Bools) -> bool:
    """Add the rows [K][n] to sample [n][SAMPLE], and mark the columns in which they differ.

    Returns whether some column has just shown one of its first few values.
    """
    young = False
    for j in range(rows.shape[1]):
        for x in rows[:, j]:
            differs[j] |= x != rows[0, j] and not (math.isnan(x) and math.isnan(rows[0, j]))
            if not numeric[j] or math.isnan(x):
                continue
            rank, place = _hash(x), sizes[j]
            while place and rank < _hash(sample[j, place - 1]):
                place -= 1
            if place < SAMPLE and not (place and x == sample[j, place - 1]):
                sizes[j] = min(sizes[j] + 1, SAMPLE)
                for later in range(sizes[j] - 1, place, -1):
                    sample[j, later] = sample[j, later - 1]
                sample[j, place] = x
                young |= sizes[j] == 2 or sizes[j] == 3
    return young


@kernel
def _hash(x: float) -> np.uint64:
    word = np.float64(x + 0.0).view(np.uint64)
    for _ in range(2):
        word = (word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return word


def measure(numeric: Bools, sample: Floats, sizes: Ints, rows: Floats, weights: Floats) -> Floats:
    """The scaling [4][n] that centres the rows [N][n]. Columns of categories stay as they are.

    A column with no value yet has a centre of NaN.
    """
    values = np.sort(np.where(np.arange(SAMPLE) < sizes[:, None], sample, np.inf))
    held = np.where(sizes > 2, np.maximum(sizes * 4 // 5, 2), np.maximum(sizes, 1))
    last = np.arange(SAMPLE) + held[:, None] - 1
    ends = np.take_along_axis(values, np.minimum(last, SAMPLE - 1), 1)
    with np.errstate(invalid="ignore"):
        widths = np.where(last < sizes[:, None], ends - values, np.inf)
    start = widths.argmin(1)[:, None]
    least, width = (np.take_along_axis(each, start, 1)[:, 0] for each in (values, widths))
    least, width = np.where(sizes, least, np.nan), np.where(sizes, width, 0.0)
    low, high = least - _FENCE * width, least + (1 + _FENCE) * width
    stretch = 2 * (width > _CONSTANT) / np.maximum(width, _CONSTANT)
    present = weights @ ~np.isnan(rows)
    shift = weights @ np.nan_to_num(np.clip(rows, low, high) - least, copy=False)
    centre = least + np.where(present > 0, shift / np.maximum(present, 1), width / 2)
    return np.where(numeric, [centre, stretch, low, high], unmeasured(np.zeros_like(numeric)))


def unmeasured(numeric: Bools) -> Floats:
    """The scaling of new columns. A number counts for nothing until it is measured."""
    return np.where(numeric, [[np.nan], [0.0], [0.0], [0.0]], [[0.0], [1.0], [0.0], [1.0]])


def standardise(rows: Floats, scaling: Floats) -> Floats:
    """[K][1 + n]: a 1, then z for each column. A missing value is at the centre."""
    z = np.empty((len(rows), 1 + rows.shape[1]))
    _standardise(rows, scaling, z)
    return z


@kernel
def _standardise(rows: Floats, scaling: Floats, z: Floats) -> None:
    for k in range(len(rows)):
        z[k, 0] = 1.0
        for j, x in enumerate(rows[k]):
            known = scaling[STRETCH, j] > 0 and not math.isnan(x)
            clipped = min(max(x, scaling[LOW, j]), scaling[HIGH, j])
            z[k, 1 + j] = (clipped - scaling[CENTRE, j]) * scaling[STRETCH, j] if known else 0.0


def is_wild(rows: Floats, scaling: Floats) -> Bools:
    """[N]: whether a row has a value some twenty cores beyond a fence."""
    margin = np.where(scaling[STRETCH] > 0, 3 * (scaling[HIGH] - scaling[LOW]), np.inf)
    wild: Bools = ((rows < scaling[LOW] - margin) | (rows > scaling[HIGH] + margin)).any(1)
    return wild
