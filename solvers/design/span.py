"""Coordinates for the span of a set of vectors, in which designs are well conditioned."""

from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, Ints, vector_kernel
from gapweight.solvers.deadline import Deadline

_EPSILON = 2.0**-52
_BLOCK_ROWS = 1024


class Frame(NamedTuple):
    """Vectors in a basis whose axes follow the heaviest of them."""

    points: Floats
    """[K][n]. No entry of √weight·point is above 1 in size."""
    pivots: Ints
    """[n] vectors that span all those with weight."""
    spanned: Bools
    """[K]: whether they span each vector, as they may not if it has no weight."""


def whiten(features: Floats, centred: bool, deadline: Deadline) -> Floats:
    """features [K][d] as [K][r], with orthogonal columns of mean square 1 and the same span.

    With `centred` that is the affine span. Each column is measured against its own round-off, so
    its unit is immaterial, and a direction is dropped only if round-off would explain it.
    """
    size = np.abs(features).max(axis=0)
    if centred:
        exact = (size <= 2.0**53) & (features == np.rint(features)).all(axis=0)
        features = features - features[0]
        size = np.where(exact, np.abs(features).max(axis=0), size)
    scaled = features / np.where(size > 0, size, 1.0)
    if centred:
        scaled -= scaled.mean(axis=0)
    columns = _shortened(scaled, deadline).T.copy()
    noise = 16 * _EPSILON * np.sqrt(len(scaled) * min(scaled.shape))
    ones = np.ones(len(columns))
    pivots = triangulate(columns, ones, noise * ones, deadline)
    triangle = columns[pivots, : len(pivots)] / np.sqrt(len(scaled))
    return scaled.take(pivots, axis=1) @ np.linalg.inv(triangle.T)


def frame(points: Floats, weights: Floats, deadline: Deadline) -> Frame:
    """points [K][n] in a basis where Σ weight·point·pointᵀ is well conditioned.

    The weights may differ by many orders of magnitude: a heavy point is exactly 0 along the axes
    that only lighter points reach, so its round-off cannot drown them.
    """
    rotated = points.copy()
    noise = 1e-13 * np.sqrt(points.shape[1] * np.einsum("ij,ij->i", points, points))
    pivots = triangulate(rotated, weights, noise, deadline)
    rank = len(pivots)
    scale = rotated[pivots, np.arange(rank)] * np.sqrt(weights[pivots])
    return Frame(rotated[:, :rank] / scale, pivots, np.asarray(~rotated[:, rank:].any(axis=1)))


def triangulate(rows: Floats, weights: Floats, noise: Floats, deadline: Deadline) -> Ints:
    """Rotate rows [K][n] in place, so that the j-th pivot is 0 past column j. Return the pivots.

    Each pivot has the largest weight·distance² from the span of those before it. A row that
    comes within its `noise` [K] of that span is put in it.
    """
    left = np.einsum("ij,ij->i", rows, rows)
    noise = noise * noise
    left[left <= noise] = 0.0
    pivots: list[int] = []
    while len(rows) and (scores := weights * left)[pivot := int(scores.argmax())] > 0:
        deadline.check()
        _reflect(rows, len(pivots), pivot, noise, left)
        pivots.append(pivot)
    return np.array(pivots, np.int64)


def _shortened(tall: Floats, deadline: Deadline) -> Floats:
    """A matrix with no more rows than columns, whose columns have the same inner products."""
    short, step = tall[: tall.shape[1]], max(_BLOCK_ROWS, tall.shape[1])
    for start in range(len(short), len(tall), step):
        deadline.check()
        stacked = np.concatenate((short, tall[start : start + step]))
        short = np.asarray(np.linalg.qr(stacked, mode="r"))
    return short


@vector_kernel
def _reflect(rows: Floats, column: int, pivot: int, noise: Floats, left: Floats) -> None:
    """One Householder step. `left` [K] holds each row's squared length past the columns done."""
    normal = rows[pivot, column:].copy()
    length = np.sqrt(left[pivot])
    normal[0] += length if normal[0] > 0 else -length
    scale = 1.0 / (length * abs(normal[0]))
    rest = normal[1:]
    for a in range(len(rows)):
        if left[a] == 0:
            continue
        tail = rows[a, column + 1 :]
        along = rows[a, column] * normal[0]
        for j in range(len(tail)):
            along += tail[j] * rest[j]
        along *= scale
        rows[a, column] -= along * normal[0]
        square = 0.0
        for j in range(len(tail)):
            tail[j] -= along * rest[j]
            square += tail[j] * tail[j]
        if square <= noise[a] or a == pivot:
            square = 0.0
            for j in range(len(tail)):
                tail[j] = 0.0
        left[a] = square
