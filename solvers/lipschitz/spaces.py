"""Points in farthest-point order: each centre is the point farthest from those before it.

The first has the most merit, and so has each that is taken from among equally far points.
"""

import math
from functools import cached_property
from typing import Protocol

import numpy as np

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.lipschitz.farthest import Traversal, Tree, build_tree

_CENTRES_WITHOUT_TREE = 64
_TOP_EXPONENT = 490  # Squares of differences neither overflow nor, where they matter, underflow.


class Space(Protocol):
    shift: int
    """Its distances are the caller's times 2 to this power."""

    def centres(self, price: float) -> tuple[Ints, Floats]:
        """The first centres, and after each the farthest that any point is from those so far.

        They reach at least to the size with the least radius + price·size.
        """


class Measured:
    """For distances [K][K]. A radius is always some entry, so no triangle inequality is needed."""

    shift = 0

    def __init__(self, distances: Floats, merits: Floats, deadline: Deadline) -> None:
        ranked = np.argsort(-merits, kind="stable")
        nearest, places, radii = np.full(len(merits), np.inf), [0], list[float]()
        while not radii or radii[-1] > 0:
            deadline.check()
            np.minimum(nearest, distances[ranked[places[-1]]].take(ranked), out=nearest)
            nearest[places[-1]] = 0.0
            places.append(int(nearest.argmax()))
            radii.append(nearest[places[-1]])
        self.order, self.radii = ranked[places[:-1]], np.array(radii)

    def centres(self, price: float) -> tuple[Ints, Floats]:
        return self.order, self.radii


class Euclidean:
    """For points [K][d]. The order is extended only as far as each price needs."""

    def __init__(self, points: Floats, merits: Floats, deadline: Deadline) -> None:
        columns = points.T.copy()
        columns[np.ptp(columns, axis=1) == 0] = 0.0
        self.shift = _TOP_EXPONENT - math.frexp(np.abs(columns).max())[1]
        self.columns, self.merits, self.deadline = np.ldexp(columns, self.shift), merits, deadline
        self.traversal = Traversal(build_tree(self.columns, len(merits), deadline), merits)
        self.traversal.extend(0.0, 1, deadline)

    def centres(self, price: float) -> tuple[Ints, Floats]:
        traversal = self.traversal
        if price < traversal.radii[0]:
            traversal = self._nearly_all(price) or self._exact(price)
        return traversal.order[: traversal.size], traversal.radii[: traversal.size]

    @cached_property
    def _tree(self) -> Tree:
        return build_tree(self.columns, min(32 * 2 ** (len(self.columns) // 4), 256), self.deadline)

    def _exact(self, price: float) -> Traversal:
        traversal, count = self.traversal, len(self.merits)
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
        traversal = Traversal(self._tree, self.merits, ceiling)
        traversal.extend(price, count, self.deadline)
        radii = traversal.radii[: traversal.size]
        near = np.count_nonzero((radii > 0) & (radii < radii[0]))
        return traversal if near + np.count_nonzero(traversal.squares()) <= count / 10 else None
