"""Arms that replace one another, so that each has met only its neighbours in some order."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.sparse import block_array, csr_array, triu
from scipy.sparse.csgraph import dijkstra, reverse_cuthill_mckee

from gapweight.solvers.compiled import Floats, Ints

_WIDEST = 64  # Work is at most this many passes over the cells.


class Chain(NamedTuple):
    edges: Ints
    """[J + 1]: where each period's cells start."""
    arm: Ints
    place: Ints
    """[K]: each arm's position along the chain."""
    width: int
    """The furthest apart that two arms of one period are."""

    def solve(self, weights: Floats, ridge: Floats, score: Floats) -> Floats:
        """As `Meetings.solve`, by a banded Cholesky factor."""
        links, arms = self._links(weights), len(self.place)
        band, ordered = np.zeros((self.width + 1, arms)), np.empty(arms)
        band[links.col - links.row, links.row] = -links.data
        band[0, self.place], ordered[self.place] = ridge, score
        band[0] += (1 + 1e-14) * (links.sum(0) + links.sum(1))  # Round-off can swamp the ridge.
        return np.asarray(solveh_banded(band, ordered, lower=True)[self.place])

    def precisions(self, weights: Floats, leader: int) -> Floats:
        """[K]: of each contrast with the leader, along the one path that has the least variance."""
        links = self._links(weights)
        with np.errstate(divide="ignore", over="ignore"):
            links.data = 1 / links.data
            variances = dijkstra(links, directed=False, indices=self.place[leader])
            return np.asarray(1 / variances[self.place])

    def _links(self, weights: Floats) -> Any:
        """Σ_j w_a·w_c/(the period's weight) for each pair of places, above the diagonal."""
        sizes = np.add.reduceat(weights, self.edges[:-1]).repeat(np.diff(self.edges))
        scaled = weights / np.sqrt(np.maximum(sizes, 1e-300))
        cells = _table(scaled, self.edges, self.place[self.arm], len(self.place))
        return triu(cells.T @ cells, 1, format="coo")


def find(edges: Ints, arm: Ints, arms: int) -> Chain | None:
    """None where the arms cannot be lined up so narrowly."""
    cells = _table(np.ones(len(arm), np.int8), edges, arm, arms)
    order = reverse_cuthill_mckee(block_array([[None, cells.T], [cells, None]], format="csr"), True)
    place = order[order < arms].argsort()
    last, first = (end.reduceat(place[arm], edges[:-1]) for end in (np.maximum, np.minimum))
    width = int((last - first).max())
    return Chain(edges, arm, place, width) if width <= _WIDEST else None


def _table(values: Any, edges: Ints, columns: Ints, arms: int) -> Any:
    return csr_array((values, columns, edges), (len(edges) - 1, arms), copy=True)
