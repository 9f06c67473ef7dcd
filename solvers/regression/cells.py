"""Keeping a process's data to a bounded number of cells.

The rewards say that the function's values at the cells are near some means, with a precision
matrix. A cell that leaves hands on what it says: its value is taken to be what the kernel
interpolates from the cells that stay. So every reward goes on counting.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.linalg.lapack import dpotrf, dpotri, dpstrf

from gapweight.solvers.compiled import Floats, Ints

MODEL, REWARD, COLUMNS = range(3)
"""A cell [2 + n] has its model, its mean reward, and its raw columns."""
NUGGET = 1e-8
"""The share of a point's prior variance that counts as noise, to keep a kernel's matrix regular."""
_BLUR = 0.3


class Evidence(NamedTuple):
    """What the rewards say of the values at N cells."""

    precision: Floats
    """[N][N], in units of one reward's."""
    means: Floats


def squared_distances(first: Floats, second: Floats) -> Floats:
    distances = first @ (-2 * second.T)
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return np.maximum(distances, 0, out=distances)


def steady(kernel: Floats) -> Floats:
    """The kernel's matrix, with the nugget added in place."""
    np.fill_diagonal(kernel, kernel.diagonal() * (1 + NUGGET))
    return kernel


def invert(matrix: Floats) -> tuple[Floats, float]:
    """The inverse of a positive definite matrix, and the log of its determinant."""
    root = dpotrf(matrix.T, lower=True)[0]
    log_det = 2 * np.log(root.diagonal()).sum()
    half = dpotri(root, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return inverse, log_det


def join(evidence: Evidence, keys: Floats) -> tuple[Ints, Evidence]:
    """Join cells with the same row of `keys`, which loses nothing. Returns those that stay."""
    _, first, labels = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    kept = np.sort(first)
    gone = np.setdiff1d(np.arange(len(keys)), kept)
    if not len(gone):
        return kept, evidence
    return kept, _hand_on(evidence, kept, gone, 1.0 * (first[labels[gone], None] == kept))


def thin(evidence: Evidence, kernel: Floats, models: Floats, most: int) -> tuple[Ints, Evidence]:
    """Keep at most so many cells, and one of each model. Returns those that stay.

    A pivoted Cholesky factor picks them: next comes the cell that those before explain least,
    weighed by its own precision plus twice the average one, so that a newcomer has a chance.
    Rewards play no part, or the cells' means would be biased.
    """
    weights = evidence.precision.diagonal()
    scales = np.sqrt(weights + 2 * weights.mean())
    ranking = np.argsort(-weights, kind="stable")
    scales[ranking[np.unique(models[ranking], return_index=True)[1]]] *= 1e3
    root, order, rank, _ = dpstrf(kernel * np.outer(scales, scales), tol=0.0, lower=True)
    most, order = min(most, rank), order.astype(np.int64) - 1
    root = root[:, :most] / scales[order, None]
    shares = solve_triangular(root[:most], root[most:].T, trans="T", lower=True).T
    return order[:most], _hand_on(evidence, order[:most], order[most:], shares)


def sway(kernel: Floats, noise: Floats) -> Floats:
    """[N][N]: from a row's kernel with the cells, to how a unit of its reward moves their means.

    The row was handed on under other cells and parameters. So its shares are smoothed by the
    means' `noise`, or a cell that came later would take more than its precision can bear.
    """
    blur = _BLUR * (kernel.diagonal().mean() - kernel.mean())
    return noise @ invert(kernel + blur * noise)[0]


def _hand_on(evidence: Evidence, kept: Ints, gone: Ints, shares: Floats) -> Evidence:
    """The evidence on the cells kept, where the values at those gone are `shares` times theirs."""
    rows = evidence.precision[kept] + shares.T @ evidence.precision[gone]
    precision = rows[:, kept] + rows[:, gone] @ shares
    precision = (precision + precision.T) / 2
    return Evidence(precision, cho_solve(cho_factor(precision), rows @ evidence.means))
