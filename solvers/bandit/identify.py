"""The split that finds a winner soonest.

A winner has to be parted from every rival, so traffic goes where that is least done. Let z be an
arm's distance from the leader in standard errors, and c its part of Σ exp(-1.6·z). Each arm gets a
share in proportion to sqrt(c·(1 - c)). Level arms are split evenly. Once one leads, it gets the
Euclidean norm of the others' shares, which is what measures all its contrasts best.
"""

import numpy as np

from gapweight.solvers.allowed import settle
from gapweight.solvers.compiled import Floats

_SHARPNESS = 1.6  # Chosen on the even-numbered Upworthy tests. From 1.2 to 2 does about as well.
_LEAST = 1e-12  # Of the nearest rival's c, so that a cap's surplus always has somewhere to go.


def shares(means: Floats, errors: Floats) -> Floats:
    """[K], from each arm's mean reward and its standard error."""
    if len(means) == 1:
        return np.ones(1)
    leader = int(means.argmax())
    distance = (means[leader] - means) / np.maximum(np.hypot(errors, errors[leader]), 1e-150)
    distance[leader] = np.inf
    nearest = distance.min()
    rivals = np.maximum(np.exp(-_SHARPNESS * (distance - nearest)), _LEAST)
    rivals[leader] = 0.0
    weights = rivals * (1 + np.exp(-_SHARPNESS * nearest) * (rivals.sum() - rivals))
    weights[leader] = rivals.sum()
    return np.asarray(np.sqrt(weights) / np.sqrt(weights).sum())


def within(weights: Floats, floor: Floats, cap: Floats) -> Floats:
    """clip(λ·weights, floor, cap) [K], at the λ that makes the sum 1. The weights are positive."""
    low, high = 0.5 / weights.sum() * max(1 - floor.sum(), 1e-18), 1 / weights.min()
    for _ in range(64):
        middle = np.sqrt(low * high)
        p = np.minimum(np.maximum(middle * weights, floor), cap)
        low, high = (middle, high) if p.sum() < 1 else (low, middle)
    return settle(p, floor, cap)
