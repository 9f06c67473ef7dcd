"""Exploration for a Lipschitz bandit: inverse gap weighting on a farthest-point net.

A net of k points starts from the best estimate, and leaves no point over radius_k from it. If the
true means are L-Lipschitz, the net's best is within L·radius_k of the best of all, so weighting
the net with η = 4γ gives, under squared error,

    V(p) <= L·radius_k + (k - 1)/(4γ).

The net used is the one for which this is least.
"""

import math
from typing import NamedTuple

import numpy as np

from gapweight.solvers import igw
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.lipschitz.spaces import Space


class Net(NamedTuple):
    members: Ints
    value: float


class LipschitzBandit:
    """The program for gaps [K], in a space whose merits are -gaps. Every γ shares its order."""

    def __init__(self, space: Space, gaps: Floats, constant: float) -> None:
        self.space, self.gaps, self.constant = space, gaps, constant
        order, radii = space.centres(math.inf)
        self.best, self.widest = order[:1], float(radii[0])
        self.extent = self._loss(self.widest)
        """L·radius_1, the most that greedy play can lose."""

    def solve(self, gamma: float) -> tuple[Floats, float]:
        """p [K], and the bound on V(p)."""
        members, value = self.net(gamma)
        p = np.zeros(len(self.gaps))
        p[members] = igw.weigh(self.gaps[members], 4 * gamma)
        return p, value

    def net(self, gamma: float) -> Net:
        if 4 * gamma * self.extent <= 1:
            return Net(self.best, self.extent)
        price = self.widest / (4 * gamma * self.extent)  # Of a centre, as a distance.
        order, radii = self.space.centres(price)
        last = int(np.argmin(radii + price * np.arange(len(radii))))
        return Net(order[: last + 1], self._loss(radii[last]) + last / (4 * gamma))

    def _loss(self, radius: float) -> float:
        return math.ldexp(self.constant * radius, -self.space.shift)
