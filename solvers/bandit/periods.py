"""Each arm's mean, adjusted to the same periods."""

import numpy as np

from gapweight.solvers.compiled import Floats, Ints


def adjust(period: Ints, arm: Ints, visitors: Floats, totals: Floats, arms: int) -> Floats:
    """[K] means under mean[j, a] = b_j + m_a, by alternating least squares."""
    means, counts = np.zeros(arms), np.maximum(np.bincount(arm, visitors, arms), 1e-300)
    for _ in range(20):
        levels = np.bincount(period, totals - visitors * means[arm])[period]
        levels = levels / np.bincount(period, visitors)[period]
        levels -= levels @ visitors / counts.sum()
        means = np.bincount(arm, totals - visitors * levels, arms) / counts
    return means
