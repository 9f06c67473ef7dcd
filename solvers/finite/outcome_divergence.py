"""Divergences between laws on finitely many outcomes, as a sum of one term for each outcome.

With a the model's chance of the outcome and b the estimate's, the terms are (√a - √b)² for
squared Hellinger distance, and a·log(a/b) - a + b for KL. No term is negative, so their sum keeps
its digits when the two laws are close.
"""

import math
from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats, kernel

_LEAST = 5e-324


class Reference(NamedTuple):
    """What models are compared with: term(a, centre) + spread, for each of N outcomes."""

    centre: Floats
    spread: Floats


def fixed(estimate: Floats) -> Reference:
    return Reference(estimate, np.zeros(len(estimate)))


def mixed(chances: Floats, weights: Floats) -> Reference:
    """The mixture of chances [M][N] under weights [M]."""
    centre = weights @ chances
    if not centre.all():  # Underflow must not make a possible outcome look impossible.
        centre[(centre == 0) & chances[weights > 0].any(axis=0)] = _LEAST
    return fixed(centre)


def averaged(chances: Floats, weights: Floats, kl: bool) -> Reference:
    """The reference whose term is the mean of the terms against each of chances [M][N].

    Both are Bregman divergences in some coordinate (√b, log b), so that mean is the term against
    the mean in that coordinate, plus the mean term from there to the models.
    """
    chances, weights = chances[weights > 0], weights[weights > 0]
    if not kl:
        centre = (weights @ np.sqrt(chances)) ** 2
        return Reference(centre, weights @ terms(chances, fixed(centre), kl))
    possible = chances.all(axis=0)
    logs = np.log(np.where(possible, chances, 1.0))
    centre = np.where(possible, np.exp(weights @ logs), 0.0)
    return Reference(centre, np.maximum(weights @ (chances - centre), 0.0))


@kernel
def terms(chances: Floats, reference: Reference, kl: bool) -> Floats:
    """[M][N]: the term of each of chances [M][N]."""
    centre, spread = reference
    out = np.empty_like(chances)
    roots = np.sqrt(centre)
    for m in range(len(chances)):
        if kl:
            for n in range(len(centre)):
                out[m, n] = _kl_term(chances[m, n], centre[n]) + spread[n]
        else:
            for n in range(len(centre)):
                step = (chances[m, n] - centre[n]) / (math.sqrt(chances[m, n]) + roots[n] + 1e-300)
                out[m, n] = step * step + spread[n]
    return out


@kernel
def _kl_term(a: float, b: float) -> float:
    if a == 0:
        return b
    x = (a - b) / b
    if abs(x) < 1e-2:  # The series of (1 + x)·log(1 + x) - x.
        tail = 1 / 20 - x * (1 / 30 - x / 42)
        return b * x * x * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x * tail)))
    ratio = a / b
    return a * (math.log(ratio) if ratio < np.inf else math.log(a) - np.log(b)) - (a - b)
