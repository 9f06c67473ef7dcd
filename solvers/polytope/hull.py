"""Concavity on points in several dimensions.

f is concave on the points if no f_i is below Σ λ_j·f_j, for any weights λ on the other points whose
mean is point i. There are too many such rows to list, so the simplex method finds the tightest for
each point. It has d + 1 equations, and so the row has at most d + 1 weights.
"""

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, Ints, kernel

_FLAT = 1e-9
"""A point that is this near to a face of the hull, on axes of length 1, is on it."""
_CHAINED = 16
"""Each curve starts from the last one's basis, but for no longer than round-off stays small."""


@kernel
def tightest_means(points: Floats, curves: Floats) -> tuple[Ints, Floats]:
    """For points [d][K] in the unit cube and curves [n][K] of spread 1, the λ with most Σ λ_j·f_j.

    Returns its points and its weights, both [n][K][d + 1]. A corner of the hull has weights of 0.
    """
    width, size = points.shape
    members = np.zeros((len(curves), size, width + 1), np.int64)
    weights = np.zeros((len(curves), size, width + 1))
    offsets, gains = np.empty((width, size)), np.empty(size)
    for i in range(size):
        for k in range(width):
            for j in range(size):
                offsets[k, j] = points[k, j] - points[k, i]
        start, start_inverse, usable = _surround(offsets, i, gains)
        for c in range(len(curves)):
            if c % _CHAINED == 0:
                basis, inverse = start.copy(), start_inverse.copy()
            _climb(offsets, curves[c], usable, basis, inverse, gains)
            for k in range(width + 1):
                counts = basis[k] >= 0 and usable[basis[k]] and inverse[k, 0] > 1e-13
                members[c, i, k] = basis[k] if counts else i
                weights[c, i, k] = inverse[k, 0] if counts else 0.0
    return members, weights


@kernel
def _surround(offsets: Floats, centre: int, gains: Floats) -> tuple[Ints, Floats, Bools]:
    """A first basis with its inverse, and the points that can have weight: those of the same face.

    It starts from stand-ins, marked -1, at the unit vectors and at minus their sum.
    """
    width, size = offsets.shape
    basis, inverse = np.full(width + 1, -1), np.empty((width + 1, width + 1))
    for k in range(width + 1):
        for m in range(width + 1):
            inverse[k, m] = (1.0 if m == 0 else -1.0) / (width + 1) + (m == k > 0)
    usable = np.full(size, True)
    usable[centre] = False
    _climb(offsets, np.ones(size), usable, basis, inverse, gains)
    missing = 0.0
    for k in range(width + 1):
        missing += inverse[k, 0] * (basis[k] < 0)
    for j in range(size):
        usable[j] = usable[j] and missing < 1e-12 and gains[j] > -_FLAT
    return basis, inverse, usable


@kernel
def _climb(
    offsets: Floats, heights: Floats, usable: Bools, basis: Ints, inverse: Floats, gains: Floats
) -> None:
    """Pivot until no usable point is above the plane through the basis. A stand-in's height is 0.

    The weights are the first column of `inverse`. `gains` ends as each height over that plane.
    """
    width, size = offsets.shape
    plane, shares = np.empty(width + 1), np.empty(width + 1)
    for _ in range(100 * width):
        steepest = 1.0
        for m in range(width + 1):
            plane[m] = 0.0
            for k in range(width + 1):
                plane[m] += heights[basis[k]] * inverse[k, m] if basis[k] >= 0 else 0.0
            steepest = max(steepest, abs(plane[m]))
        for j in range(size):
            gains[j] = heights[j] - plane[0]
        for m in range(width):
            slope = plane[m + 1]
            for j in range(size):
                gains[j] -= slope * offsets[m, j]
        entering, most = -1, 1e-13 * steepest
        for j in range(size):
            if gains[j] > most and usable[j]:
                entering, most = j, gains[j]
        if entering < 0:
            return
        leaving, least = 0, np.inf
        for k in range(width + 1):
            shares[k] = inverse[k, 0]
            for m in range(width):
                shares[k] += inverse[k, m + 1] * offsets[m, entering]
            if shares[k] > _FLAT and (max(inverse[k, 0], 0.0) + 1e-15) / shares[k] < least:
                leaving, least = k, (max(inverse[k, 0], 0.0) + 1e-15) / shares[k]
        basis[leaving] = entering
        for m in range(width + 1):
            moved = inverse[leaving, m] / shares[leaving]
            for k in range(width + 1):
                inverse[k, m] -= shares[k] * moved
            inverse[leaving, m] = moved
