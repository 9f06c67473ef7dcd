"""Keeping a regression's data to a bounded number of cells, each the average of some rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapweight.solvers.compiled import Floats, Ints

MODEL, COUNT, REWARD, COLUMNS = range(4)
"""A cell [3 + n] has its model, its number of rows, their mean reward, and their mean columns."""


def squared_distances(first: Floats, second: Floats) -> Floats:
    distances = first @ (-2 * second.T)
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return np.maximum(distances, 0, out=distances)


def thin(cells: Floats, points: Floats, most: int) -> Floats:
    """Join the cells of a model that lie at one of the points [N][n], then the closest, to `most`.

    Closeness is Ward's: the squared distance, times n·n'/(n + n'). Rewards play no part, or the
    cells' means would be biased.
    """
    _, first, labels = np.unique(
        np.c_[cells[:, MODEL], points], axis=0, return_index=True, return_inverse=True
    )
    models, counts, points = (
        cells[first, MODEL],
        np.bincount(labels, cells[:, COUNT]),
        points[first],
    )
    while (excess := len(models) - most) > 0:
        costs = squared_distances(points, points) / np.add.outer(1 / counts, 1 / counts)
        costs[models[:, None] != models] = np.inf
        np.fill_diagonal(costs, np.inf)
        nearest, least, targets = costs.argmin(1).tolist(), costs.min(1), np.arange(len(models))
        taken: set[int] = set()
        for cell in np.argsort(least, kind="stable")[: min(2 * excess, (least < np.inf).sum())]:
            if len(taken) < 2 * excess and taken.isdisjoint(pair := (int(cell), nearest[cell])):
                taken.update(pair)
                targets[cell] = nearest[cell]
        kept, joined = np.unique(targets, return_inverse=True)
        points = _average(points, counts, joined)
        models, counts, labels = models[kept], np.bincount(joined, counts), joined[labels]
    merged = _average(cells, cells[:, COUNT], labels)
    merged[:, MODEL], merged[:, COUNT] = models, counts
    return merged


def _average(values: Floats, weights: NDArray[Any], labels: Ints) -> Floats:
    """The weighted mean of each label's rows, leaving out NaN. Equal values stay as they are."""
    order = np.argsort(labels, kind="stable")
    values, starts = values[order], np.flatnonzero(np.diff(labels[order], prepend=-1))
    least = np.fmin.reduceat(values, starts)
    present = weights[order, None] * ~np.isnan(values)
    sums = np.add.reduceat(present * np.nan_to_num(values - least[labels[order]]), starts)
    return least + sums / np.maximum(np.add.reduceat(present, starts), 1)
