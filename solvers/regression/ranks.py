"""Columns as ranks, on which a skewed feature or a threshold is as easy to learn as any other."""

import numpy as np

from gapweight.solvers.compiled import Floats, kernel, vector_kernel

KNOTS = 33
"""How many quantiles of a column are kept. Ranks are linear between them."""


def quantiles(z: Floats) -> Floats:
    """[n][KNOTS]: evenly spaced quantiles of the rows [N][n], from least to most."""
    return np.sort(z.T)[:, np.linspace(0, len(z) - 1, KNOTS).round().astype(int)].copy()


def rank(z: Floats, knots: Floats) -> Floats:
    """[K][n]: the share of each column that lies between 0 and z, with ties counted as half."""
    ranks = np.empty(z.shape)
    _rank(np.ascontiguousarray(z), knots, ranks)
    return ranks


def likeness(first: Floats, second: Floats) -> Floats:
    """[K][N]: exp(-Σ|r - r'|), the chance that no random cut along a column parts two rows."""
    out = np.empty((len(first), len(second)))
    _negative_distances(first, second, out)
    return np.exp(out, out=out)


@kernel
def _rank(z: Floats, knots: Floats, ranks: Floats) -> None:
    for j in range(z.shape[1]):
        origin = _share_below(0.0, knots[j])
        for k in range(len(z)):
            ranks[k, j] = _share_below(z[k, j], knots[j]) - origin


@kernel
def _share_below(x: float, knots: Floats) -> float:
    below, through = np.searchsorted(knots, x), np.searchsorted(knots, x, "right")
    place = (below + through - 1) / 2
    if 0 < below == through < KNOTS:
        place = below - 1 + (x - knots[below - 1]) / (knots[below] - knots[below - 1])
    return float(min(max(place / (KNOTS - 1), 0.0), 1.0))


@vector_kernel
def _negative_distances(first: Floats, second: Floats, out: Floats) -> None:
    for k in range(len(first)):
        for i in range(len(second)):
            total = 0.0
            for j in range(first.shape[1]):
                total -= abs(first[k, j] - second[i, j])
            out[k, i] = total
