"""A cloud of contexts for each label: discriminant analysis, which needs few rows to begin.

A cloud is a Student's t. The labels share a covariance S, which leans toward its diagonal. In the
axes where S is the identity and all the rows have variances e, the centres have the prior variance
max(e - 1, 0) + 0.3. So a label that has never been seen may lie wherever the rows do.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from gapweight.solvers.compiled import Floats, Ints

_TAILS = 8  # The t's degrees of freedom.
_LEAST_APART = 0.3


class Clouds(NamedTuple):
    """K clouds in p of the columns. A row x lies at x·whitening - centre in one."""

    columns: Ints
    whitening: Floats
    """[K][p][p]"""
    centres: Floats
    """[K][1][p]"""
    heights: Floats
    """[K]: the log of a label's share, times its density at the centre."""

    def scores(self, rows: Floats) -> Floats:
        """[N][K]: the log of each label's chance, but for a constant in each row."""
        offsets = rows[:, self.columns] @ self.whitening - self.centres
        distances = np.einsum("kni,kni->nk", offsets, offsets)
        scores: Floats = self.heights - (len(self.columns) + _TAILS) / 2 * np.log1p(
            distances / _TAILS
        )
        return scores


def fit_clouds(
    rows: Floats, shares: Floats, columns: Ints, lean: float, pooling: float | None
) -> Clouds:
    """From rows [N][n], and the `shares` [N][K] in which each has each label.

    Args:
        columns: Those to use. Each must vary.
        lean: The diagonal of S weighs as much as 10 rows, and this many more for each column.
        pooling: A cloud has its own shape, in which S weighs this many rows. With None, it has S's.
    """
    mean, size = rows[:, columns].mean(0), len(columns)
    x, labelled = rows[:, columns] - mean, shares.sum(0)
    overall, sums = x.T @ x / len(x), shares.T @ x
    rough = sums / (labelled + 1)[:, None]
    scatter = (x.T * shares.sum(1)) @ x - rough.T @ (sums + rough)
    diagonal = (scatter.diagonal() + 2 * overall.diagonal()) / (labelled.sum() + 2)
    imagined = 10 + lean * size
    shared = (scatter + imagined * np.diag(diagonal)) / (labelled.sum() + imagined)

    variances, axes = eigh(overall, shared, check_finite=False)
    apart = np.maximum(variances - 1, 0) + _LEAST_APART
    doubts = apart / (1 + labelled[:, None] * apart)
    centres, x = sums @ axes * doubts, x @ axes
    if pooling is None:
        inverses = np.eye(size) / np.sqrt(1 + doubts[:, None])
    else:
        own = [((x - c).T * w) @ (x - c) for c, w in zip(centres, shares.T, strict=True)]
        shapes = (own + pooling * np.eye(size)) / (labelled + pooling)[:, None, None]
        inverses = np.linalg.inv(np.linalg.cholesky(shapes + np.eye(size) * doubts[:, None])).mT
    heights = np.log(labelled + 1) + np.log(inverses.diagonal(0, 1, 2)).sum(1)
    return Clouds(columns, axes @ inverses, (centres + mean @ axes)[:, None] @ inverses, heights)
