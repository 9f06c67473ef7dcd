"""The policy cover by dynamic programming: the `dp` solver."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from gapweight.solvers.backends.simd import WIDTH
from gapweight.solvers.backends.spare_core import share
from gapweight.solvers.compiled import Floats, Ints, kernel
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.planning import MDP, States
from gapweight.solvers.pc_igw import sweep
from gapweight.solvers.pc_igw.cover import (
    Baseline,
    PolicyCover,
    Routes,
    cover_of,
    find_baseline,
    greedy_routes,
)

_SAMPLE = 2 * WIDTH
_BLOCK_STEPS, _BLOCK_STATES = 64, 64
_ENTRIES_BETWEEN_CHECKS = 20_000_000


class DynamicCovers:
    """The covers of one MDP."""

    def __init__(self, mdp: MDP, deadline: Deadline) -> None:
        self.mdp, self.deadline = mdp, deadline
        self.baseline = baseline = find_baseline(mdp, deadline)
        self.value, self.inputs = baseline.best.value, _sweep_inputs(mdp, baseline)
        self.targets = baseline.reachable[1:].reshape(-1).nonzero()[0] + len(mdp.initial)
        """Those with a route to find: no choice is made before step 0."""
        self.rounds = max(_ENTRIES_BETWEEN_CHECKS // (mdp.horizon * mdp.step_work), 1)
        """How many go between two checks of the deadline."""

    def cover(self, base: float) -> PolicyCover:
        return self.assemble(self.routes(base))

    def covers(self, bases: list[float]) -> Iterator[PolicyCover]:
        """A route that is best at two bases is best between them.

        So solve at the ends, then halve the list, and look again only at the targets whose routes
        differ on the two sides.
        """

        def between(low: int, left: Routes, high: int, right: Routes) -> Iterator[Routes]:
            if high - low > 1:
                middle = (low + high) // 2
                base = bases[middle]
                routes = left.where(left.ratios(base) >= right.ratios(base), right)
                unsure = (left.fingerprint != right.fingerprint).nonzero()[0]
                self.improve(routes, base, unsure)
                yield from between(low, left, middle, routes)
                yield routes
                yield from between(middle, routes, high, right)

        first = self.routes(bases[0])
        yield self.assemble(first)
        if len(bases) > 1:
            last = self.routes(bases[-1])
            yield from map(self.assemble, between(0, first, len(bases) - 1, last))
            yield self.assemble(last)

    def sketch(self, base: float) -> Floats:
        """Rough gaps of the cover: those for a sample of targets, each standing for several."""
        routes, count = greedy_routes(self.baseline), len(self.targets) // _SAMPLE
        spread = np.arange(_SAMPLE) * count + np.arange(_SAMPLE) ** 2 % count
        sample = self.targets[spread]
        self.improve(routes, base, sample)
        reach = np.zeros_like(routes.reach)
        reach[sample] = routes.reach[sample]
        gaps = self.assemble(routes._replace(reach=reach)).gaps
        return np.append(0.0, gaps[1:].repeat(count))

    @property
    def can_sketch(self) -> bool:
        """Whether a sketch is much cheaper than a cover."""
        return len(self.targets) >= 20 * _SAMPLE

    def routes(self, base: float) -> Routes:
        routes = greedy_routes(self.baseline)
        self.improve(routes, base, self.targets)
        return routes

    def improve(self, routes: Routes, base: float, targets: Ints) -> None:
        """Replace the routes to `targets` by the best ones. Threads do not change the result."""

        def settle(queue: Ints) -> None:
            lanes = self.idle_lanes()
            while not sweep.improve(self.inputs, lanes, base, queue, routes, self.rounds):
                self.deadline.check()

        share(settle, self._queues(targets), self.deadline)

    def assemble(self, routes: Routes) -> PolicyCover:
        return cover_of(self.baseline, routes, partial(self.tables, routes))

    def tables(self, routes: Routes, targets: Ints) -> Ints:
        """[N][H][S]: the actions of the routes to `targets` [N]."""
        greedy, length = self.baseline.best.policy, self.rounds * WIDTH
        tables = np.repeat(greedy.reshape(1, -1), len(targets), 0)

        def rebuild(start: int) -> None:
            lanes, part = self.idle_lanes(), slice(start, start + length)
            sweep.rebuild(self.inputs, lanes, targets[part], routes.price, tables[part])

        share(rebuild, range(0, len(targets), length), self.deadline)
        return tables.reshape(-1, *greedy.shape)

    def idle_lanes(self) -> sweep.LaneState:
        return sweep.idle_lanes(*self.mdp.shape[:2], len(self.inputs.actions))

    def _queues(self, targets: Ints) -> list[Ints]:
        """Targets in blocks of states and steps, so that each can start from the step before.

        The states fall into an even number of equal groups, which two threads share evenly.
        """
        if len(targets) <= self.rounds * WIDTH:
            return [targets]
        size = len(self.mdp.initial)
        groups = 1 if size < 2 * WIDTH else 2 * math.ceil(size / (2 * _BLOCK_STATES))
        steps, states = np.divmod(targets, size)
        blocks = steps // _BLOCK_STEPS * groups + states * groups // size
        order = np.argsort(blocks, kind="stable")
        return np.split(targets[order], np.flatnonzero(np.diff(blocks[order])) + 1)


def _sweep_inputs(mdp: MDP, baseline: Baseline) -> sweep.SweepInputs:
    horizon, states, actions = mdp.shape
    pairs = np.flatnonzero(mdp.available)
    starts = np.append(mdp.starts[:-1].reshape(mdp.layers, -1).take(pairs, 1), mdp.starts[-1])
    owners = pairs // actions
    numbers = mdp.available.cumsum() - 1
    greedy = numbers[np.arange(states) * actions + baseline.best.policy]
    greedy[~baseline.reachable] = -1
    shortfalls = baseline.best.shortfalls.reshape(horizon, -1).take(pairs, 1)
    return sweep.SweepInputs(
        *(starts, mdp.nexts, mdp.chances),
        *_columns(starts, mdp.nexts, mdp.chances, mdp.layers, states),
        first_pairs=owners.searchsorted(np.arange(states + 1)),
        actions=pairs % actions,
        greedy=greedy,
        shortfalls=shortfalls,
        codes=baseline.codes.reshape(horizon, -1).take(pairs, 1),
        occupancy=baseline.occupancy,
        least=_least(shortfalls, greedy, owners),
        leaks=not mdp.available.any(1).all(),
    )


def _columns(
    starts: Ints, nexts: States, chances: Floats, layers: int, states: int
) -> tuple[Ints, States, Floats]:
    """The transitions by next state, as `SweepInputs` holds them."""
    pairs, by_column = np.empty(len(nexts), np.uint32), np.empty(len(nexts))
    return _transpose(starts, nexts, chances, layers, states, pairs, by_column), pairs, by_column


@kernel
def _transpose(
    starts: Ints,
    nexts: States,
    chances: Floats,
    layers: int,
    states: int,
    pairs: States,
    by_column: Floats,
) -> Ints:
    """Fill the entries of `_columns`, and return where each column starts."""
    size = (len(starts) - 1) // layers
    ends = np.zeros(layers * states + 2, np.int64)
    for layer in range(layers):
        for i in range(starts[layer * size], starts[(layer + 1) * size]):
            ends[layer * states + nexts[i] + 2] += 1
    for column in range(layers * states):
        ends[column + 2] += ends[column + 1]
    for row in range(layers * size):
        cursors, pair = ends[row // size * states + 1 :], row % size
        for i in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            place = np.uint64(cursors[nexts[i]])
            pairs[place], by_column[place] = pair, chances[i]
            cursors[nexts[i]] += 1
    return ends[:-1]


@kernel
def _least(shortfalls: Floats, greedy: Ints, owners: Ints) -> Floats:
    least, so_far = np.empty(len(greedy)), np.inf
    for h in range(len(greedy)):
        for pair, state in enumerate(owners):
            if 0 <= greedy[h, state] != pair:
                so_far = min(so_far, shortfalls[h, pair])
        least[h] = so_far
    return least
