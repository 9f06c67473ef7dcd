"""Exploration for a Lipschitz bandit: inverse gap weighting on a farthest-point cover.

A cover of k points starts from the best estimate, and leaves no point over radius_k from it. If
the true means are L-Lipschitz, the cover's best is within L·radius_k of the best of all, so
weighting the cover with η = 4γ gives, under squared error,

    V(p) <= L·radius_k + (k - 1)/(4γ).

The cover used is the one for which this is least.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gapweight.solvers import igw
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.lipschitz.farthest import Traversal, Tree, build_tree

_CENTRES_WITHOUT_TREE = 64
_TOP_EXPONENT = 490  # Squares of differences neither overflow nor, where they matter, underflow.


class Cover(NamedTuple):
    members: Ints
    value: float


class LipschitzBandit:
    """The program for points [K][d] and gaps [K]. Every γ shares one farthest-point order."""

    def __init__(self, points: Floats, gaps: Floats, constant: float, deadline: Deadline) -> None:
        columns = points.T.copy()
        columns[np.ptp(columns, axis=1) == 0] = 0.0
        shift = _TOP_EXPONENT - math.frexp(np.abs(columns).max())[1]
        self.columns = np.ldexp(columns, shift)
        self.constant, self.shift, self.gaps, self.deadline = constant, shift, gaps, deadline
        self.traversal = Traversal(build_tree(self.columns, len(gaps), deadline), -gaps)
        self.traversal.extend(0.0, 1, deadline)
        self.extent = self._loss(self.traversal.radii[0])
        """L·radius_1, the most that greedy play can lose."""

    def solve(self, gamma: float) -> tuple[Floats, float]:
        """p [K], and the bound on V(p)."""
        members, value = self.cover(gamma)
        p = np.zeros(len(self.gaps))
        p[members] = igw.weigh(self.gaps[members], 4 * gamma)
        return p, value

    def cover(self, gamma: float) -> Cover:
        if 4 * gamma * self.extent <= 1:
            return Cover(self.traversal.order[:1], self.extent)
        price = self.traversal.radii[0] / (4 * gamma * self.extent)  # Of a centre, as a distance.
        traversal = self._nearly_all(price) or self._exact(price)
        radii = traversal.radii[: traversal.size]
        last = int(np.argmin(radii + price * np.arange(len(radii))))
        return Cover(traversal.order[: last + 1], self._loss(radii[last]) + last / (4 * gamma))

    def _loss(self, radius: float) -> float:
        return math.ldexp(self.constant * radius, -self.shift)

    @cached_property
    def _tree(self) -> Tree:
        return build_tree(self.columns, min(32 * 2 ** (len(self.columns) // 4), 256), self.deadline)

    def _exact(self, price: float) -> Traversal:
        traversal, count = self.traversal, len(self.gaps)
        if not traversal.extend(price, _CENTRES_WITHOUT_TREE, self.deadline):
            if traversal.tree is not self._tree:
                traversal.move_to(self._tree)
            traversal.extend(price, count, self.deadline)
        return traversal

    def _nearly_all(self, price: float) -> Traversal | None:
        """A short cut for many dimensions, where a tree prunes only among very near points.

        A radius of K·price costs more than taking every point, so points farther than that from
        the centres may be taken in any order. That serves if it takes nine points in ten.
        """
        width, count = self.columns.shape
        ceiling = count * price
        if width < 5 or count <= 2000 or ceiling > self.traversal.radii[0] / 4:
            return None
        ceiling = max(ceiling, 1e-150)
        traversal = Traversal(self._tree, -self.gaps, ceiling)
        traversal.extend(price, count, self.deadline)
        radii = traversal.radii[: traversal.size]
        near = np.count_nonzero((radii > 0) & (radii < radii[0]))
        return traversal if near + np.count_nonzero(traversal.squares()) <= count / 10 else None
