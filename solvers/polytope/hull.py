"""Concavity on points in several dimensions.

f is concave on the points if no f_i is below Σ λ_j·f_j, for any weights λ on the other points whose
mean is point i. There are too many such rows to list, so the simplex method finds the tightest for
each point. It has d + 1 equations, and so the row has at most d + 1 weights.
"""

import numpy as np

from gapweight.solvers.backends.simd import WIDTH, add_product, load, select, some, splat, store
from gapweight.solvers.compiled import Floats, Ints, inlined_kernel, kernel

_FLAT = 1e-9
"""A point that is this near to a face of the hull, on axes of length 1, is on it."""
_CHAINED = 16
"""Each curve starts from the last one's basis, but for no longer than round-off stays small."""


def tightest_rows(points: Floats, curves: Floats) -> tuple[Ints, Floats]:
    """For points [d][K] in the unit cube and curves [n][K] of spread 1, the λ with most Σ λ_j·f_j.

    Returns the columns and entries, both [n·K][d + 2], of each Σ λ_j·f_j - f_i, with i first. A
    corner of the hull has entries of 0.
    """
    entries = np.zeros((curves.size, len(points) + 2))
    return _tightest_columns(points, curves, entries), entries


@kernel
def _tightest_columns(points: Floats, curves: Floats, entries: Floats) -> Ints:
    width, size = points.shape
    columns = np.empty(entries.shape, np.int64)
    padded = -(-size // WIDTH) * WIDTH
    offsets, heights = np.zeros((width, padded)), np.zeros((len(curves), padded))
    for c in range(len(curves)):
        for j in range(size):
            heights[c, j] = curves[c, j]
    for i in range(size):
        for k in range(width):
            for j in range(size):
                offsets[k, j] = points[k, j] - points[k, i]
        start, start_inverse, barred = _surround(offsets, i, size)
        for first in range(0, len(curves), _CHAINED):
            chain = heights[first : first + _CHAINED]
            bases, shares, _ = _climb(offsets, chain, barred, start.copy(), start_inverse.copy())
            for c in range(len(chain)):
                row = (first + c) * size + i
                columns[row, 0] = i
                for k in range(width + 1):
                    counts = bases[c, k] >= 0 and barred[bases[c, k]] == 0 and shares[c, k] > 1e-13
                    columns[row, k + 1] = bases[c, k] if counts else i
                    entries[row, k + 1] = shares[c, k] if counts else 0.0
                    entries[row, 0] -= entries[row, k + 1]
    return columns


@kernel
def _surround(offsets: Floats, centre: int, size: int) -> tuple[Ints, Floats, Floats]:
    """A first basis with its inverse, and 0 for each point that can have weight, or else infinity.

    Those are the points of the same face. It starts from stand-ins, marked -1, at the unit vectors
    and at minus their sum.
    """
    width, padded = offsets.shape
    basis, inverse = np.full(width + 1, -1), np.empty((width + 1, width + 1))
    for k in range(width + 1):
        for m in range(width + 1):
            inverse[k, m] = (1.0 if m == 0 else -1.0) / (width + 1) + (m == k > 0)
    barred = np.zeros(padded)
    barred[centre] = barred[size:] = np.inf
    gains = _climb(offsets, np.ones((1, padded)), barred, basis, inverse)[2]
    missing = 0.0
    for k in range(width + 1):
        missing += inverse[k, 0] * (basis[k] < 0)
    for j in range(size):
        barred[j] = 0.0 if missing < 1e-12 and gains[j] > -_FLAT else np.inf
    return basis, inverse, barred


@kernel
def _climb(
    offsets: Floats, curves: Floats, barred: Floats, basis: Ints, inverse: Floats
) -> tuple[Ints, Floats, Floats]:
    """For each curve in turn, pivot until no point is above the plane through the basis.

    A stand-in's height is 0, and each point's is less by `barred`. Returns each curve's basis, its
    weights, which are the first column of `inverse`, and the last curve's heights over its plane.
    """
    width, blocks = len(offsets), len(barred) // WIDTH
    bases, weights = (
        np.empty((len(curves), width + 1), np.int64),
        np.empty((len(curves), width + 1)),
    )
    plane, shares, gains = np.empty(width + 1), np.empty(width + 1), np.empty(len(barred))
    highest = np.empty(WIDTH)
    for c in range(len(curves)):
        for _ in range(100 * width):
            steepest = 1.0
            for m in range(width + 1):
                total = 0.0
                for k in range(width + 1):
                    total += curves[c, basis[k]] * inverse[k, m] if basis[k] >= 0 else 0.0
                plane[m], steepest = total, max(steepest, abs(total))
            most = level = splat(1e-13 * steepest)
            for block in range(blocks):
                gain = load(curves, c * blocks + block) - load(barred, block) - splat(plane[0])
                for m in range(width):
                    gain = add_product(gain, -plane[m + 1], load(offsets, m * blocks + block))
                store(gains, block, gain)
                most = select(gain > most, gain, most)
            if not some(most > level):
                break
            store(highest, 0, most)
            entering = _place_of_most(gains, highest)
            _pivot(offsets, entering, basis, inverse, shares)
        for k in range(width + 1):
            bases[c, k], weights[c, k] = basis[k], inverse[k, 0]
    return bases, weights, gains


@inlined_kernel
def _place_of_most(gains: Floats, highest: Floats) -> int:
    """`highest` [WIDTH] has the most in each lane."""
    lane, most = 0, highest[0]
    for a in range(1, WIDTH):
        lane, most = a if highest[a] > most else lane, max(most, highest[a])
    place = lane
    for j in range(lane, len(gains), WIDTH):
        place = j if gains[j] == most else place
    return place


@inlined_kernel
def _pivot(offsets: Floats, entering: int, basis: Ints, inverse: Floats, shares: Floats) -> None:
    width = len(offsets)
    leaving, least = 0, np.inf
    for k in range(width + 1):
        share = inverse[k, 0]
        for m in range(width):
            share += inverse[k, m + 1] * offsets[m, entering]
        ratio = (max(inverse[k, 0], 0.0) + 1e-15) / share if share > _FLAT else np.inf
        shares[k], leaving, least = share, k if ratio < least else leaving, min(ratio, least)
    basis[leaving] = entering
    for m in range(width + 1):
        moved = inverse[leaving, m] / shares[leaving]
        for k in range(width + 1):
            inverse[k, m] -= shares[k] * moved
        inverse[leaving, m] = moved
