"""Counts for one context, from a linear regression for each state and action.

A visit's outcome y holds a 1 for its next state, and then its reward. With z the context's
features after a leading 1, G = Σ z·zᵀ and B = Σ z·yᵀ, ridge regression predicts Bᵀ·(G + Λ)⁻¹·z.
That is as precise as an average of 1/(zᵀ·(G + Λ)⁻¹·z) visits made in this very context.
"""

import numpy as np

from gapweight.solvers.compiled import Floats

_PENALTY = 4.0  # On each slope, in standard units. The intercept has none.


def local_counts(gram: Floats, moments: Floats, z: Floats, units: Floats) -> tuple[Floats, Floats]:
    """Counts [..., S] and mean rewards [...], from G [..., m, m], B [..., m, S + 1] and z [m].

    Multiplying a feature by its entry of `units` [m] puts it in standard units.
    """
    tried = gram[..., 0, 0] > 0.5
    penalty = np.diag(np.append(0.0, np.full(len(z) - 1, _PENALTY)))
    weights = units * np.linalg.solve(gram[tried] * np.outer(units, units) + penalty, z * units)
    predicted = np.einsum("nm,nmy->ny", weights, moments[tried])
    chances = predicted[:, :-1].clip(0)
    counts, rewards = np.zeros_like(moments[..., 0, :-1]), np.zeros(tried.shape)
    variance = np.maximum(weights @ z, 1 / gram[tried, 0, 0])
    counts[tried] = chances / (chances.sum(1) * variance)[:, None]
    rewards[tried] = predicted[:, -1]
    return counts, rewards
