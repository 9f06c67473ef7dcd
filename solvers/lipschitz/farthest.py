"""The farthest-point order of a set of points, on a k-d tree.

Each new centre is the point farthest from the centres so far. Every node of the tree knows its
farthest point, so a centre visits only the nodes whose box is nearer to it than that.
"""

import math
from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, kernel
from gapweight.solvers.deadline import Deadline

_WORK_BETWEEN_CHECKS = 30_000_000


class Tree(NamedTuple):
    """Node 1 is the root, node i has the children 2i and 2i + 1, and the last half are leaves."""

    members: Ints
    """[leaves][B] indices of points. The first point is repeated to fill the leaves."""
    coordinates: Floats
    """[leaves][d][B]"""
    low: Floats
    """[nodes][d]: one corner of each node's box."""
    high: Floats


def build_tree(columns: Floats, leaf_size: int, deadline: Deadline) -> Tree:
    """Halve the points, columns [d][K], along their widest axis until at most `leaf_size` stay."""
    width, count = columns.shape
    leaves = 2 ** max(math.ceil(math.log2(count / leaf_size)), 0)
    members = np.zeros((1, leaves * math.ceil(count / leaves)), np.int64)
    members[0, :count] = np.arange(count)
    low, high = np.empty((2, 2 * leaves, width))
    while True:
        deadline.check()
        nodes, placed = len(members), columns.take(members, axis=1)
        level = slice(nodes, 2 * nodes)
        low[level], high[level] = placed.min(axis=2).T, placed.max(axis=2).T
        if nodes == leaves:
            return Tree(members, placed.transpose(1, 0, 2).copy(), low, high)
        keys = placed[(high[level] - low[level]).argmax(axis=1), np.arange(nodes)]
        halves = np.argpartition(keys, keys.shape[1] // 2, axis=1)
        members = np.take_along_axis(members, halves, axis=1).reshape(2 * nodes, -1)


class _State(NamedTuple):
    squares: Floats
    """[leaves][B]: each point's squared distance from the centres."""
    merits: Floats
    """[leaves][B]. Of equally far points, the one with most merit is taken."""
    farthest: Ints
    """[nodes]: the flat position of each node's farthest point."""
    reach: Floats
    """[nodes]: that point's squared distance."""
    order: Ints
    radii: Floats


class Traversal:
    """The first `size` centres are order[:size], and no point is over radii[k] from order[:k + 1].

    It starts from the point with most merit. Distances count as at most `ceiling`.
    """

    def __init__(self, tree: Tree, merits: Floats, ceiling: float = math.inf) -> None:
        self.merits, self.size = merits, 0
        self.order, self.radii = np.empty(len(merits), np.int64), np.empty(len(merits))
        self._enter(tree, np.full(len(merits), ceiling * ceiling))

    def move_to(self, tree: Tree) -> None:
        """Go on in another tree of the same points."""
        self._enter(tree, self.squares())

    def squares(self) -> Floats:
        """[K]: each point's squared distance from the centres."""
        squares = np.empty(len(self.merits))
        squares[self.tree.members] = self.state.squares
        return squares

    def extend(self, price: float, limit: int, deadline: Deadline) -> bool:
        """Add centres, up to `limit` in all, while radius + price·(size - 1) may yet fall.

        Returns whether its least value is now among the sizes reached.
        """
        sizes = np.arange(self.size)
        least = (self.radii[: self.size] + price * sizes).min(initial=math.inf)
        while price * self.size < least and self.size < limit:
            deadline.check()
            self.size, least = _extend(self.tree, self.state, self.size, limit, price, least)
        return bool(price * self.size >= least)

    def _enter(self, tree: Tree, squares: Floats) -> None:
        nodes, members = len(tree.low), tree.members
        notes = np.zeros(nodes, np.int64), np.zeros(nodes)
        self.tree = tree
        self.state = _State(squares[members], self.merits[members], *notes, self.order, self.radii)
        _refresh(self.state, np.arange(1, nodes), nodes - 1)


@kernel
def _extend(
    tree: Tree, state: _State, size: int, limit: int, price: float, least: float
) -> tuple[int, float]:
    members, coordinates, low, high = tree
    leaves, width, leaf_size = coordinates.shape
    queue, centre, scratch = np.empty(2 * leaves, np.int64), np.empty(width), np.empty(leaf_size)
    work = 0
    while price * size < least and size < limit and work < _WORK_BETWEEN_CHECKS:
        leaf, place = divmod(state.farthest[1], leaf_size)
        for j in range(width):
            centre[j] = coordinates[leaf, j, place]
        queue[0], seen, queued = 1, 0, 1
        while seen < queued:
            node = queue[seen]
            seen += 1
            if node >= leaves:
                _approach(coordinates[node - leaves], centre, scratch, state.squares[node - leaves])
                work += (width + 4) * leaf_size
                continue
            for child in range(2 * node, 2 * node + 2):
                square = 0.0
                for j in range(width):
                    outside = max(low[child, j] - centre[j], centre[j] - high[child, j], 0.0)
                    square += outside * outside
                if square < state.reach[child]:
                    queue[queued] = child
                    queued += 1
            work += 8 * (width + 4)
        _refresh(state, queue, queued)
        state.order[size], state.radii[size] = members[leaf, place], math.sqrt(state.reach[1])
        least = min(least, state.radii[size] + price * size)
        size += 1
    return size, least


@kernel
def _approach(leaf: Floats, centre: Floats, scratch: Floats, squares: Floats) -> None:
    """Lower squares [B] to the squared distances of leaf [d][B] from a new centre."""
    for i in range(len(squares)):
        scratch[i] = 0.0
    for j in range(len(centre)):
        along = centre[j]
        for i in range(len(squares)):
            scratch[i] += (leaf[j, i] - along) * (leaf[j, i] - along)
    for i in range(len(squares)):
        squares[i] = min(squares[i], scratch[i])


@kernel
def _refresh(state: _State, nodes: Ints, count: int) -> None:
    """Find again the farthest point of nodes[:count], where parents come before children."""
    leaves, leaf_size = state.squares.shape
    squares, merits = state.squares.ravel(), state.merits.ravel()
    farthest, reach = state.farthest, state.reach
    for position in range(count - 1, -1, -1):
        node = nodes[position]
        if node < leaves:
            best, start = farthest[2 * node], farthest[2 * node + 1]
            stop = start + 1
        elif reach[node] > 0 and squares[farthest[node]] == reach[node]:
            continue
        else:
            best = start = (node - leaves) * leaf_size
            stop = start + leaf_size
        for i in range(start, stop):
            if squares[i] > squares[best] or (
                squares[i] == squares[best] and merits[i] > merits[best]
            ):
                best = i
        farthest[node], reach[node] = best, squares[best]
