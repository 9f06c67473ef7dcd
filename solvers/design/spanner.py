"""Designs over policies that only a planner can list (Algorithms 6 and 7).

At each step, r policies are a barycentric spanner if every policy's Y = X/√(1 + η·gap) is a
combination of theirs with small coefficients, where r is the dimension that policies can reach.
If the i-th coefficient is never above C_i in size, the uniform design on them has a leverage of
at most G = r·Σ C_i².

A coefficient is <θ, X>/√t, with t = 1 + η·gap. That is not linear, but the planner maximises
<θ, X> - s·t for any slope s, and so gives a line that lies above every policy. A grid of slopes
either finds a policy with a large coefficient, which joins the spanner, or proves a bound C_i.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.bilinear import most_eta
from gapweight.solvers.design.certificate import Excess, whitened
from gapweight.solvers.design.span import triangulate
from gapweight.solvers.errors import SolverFailure

_SWAP = math.sqrt(2)
_KNOT_RATIO = 16.0  # Chords of √t over this ratio lose a factor 1.25, so every C_i is under 2.
_ROUND_OFF = 1e-12
_ROUNDS = 100


class Found(NamedTuple):
    """Some policies, seen at one step."""

    features: Floats
    """[n][d]"""
    gaps: Floats
    policy: Callable[[int], Hashable]
    """Builds one of them. Those that act alike compare equal."""

    def take(self, indices: Ints) -> "Found":
        policies = [self.policy(index) for index in indices.tolist()]
        return Found(self.features[indices], self.gaps[indices], policies.__getitem__)

    def join(self, other: "Found") -> "Found":
        def policy(index: int) -> Hashable:
            first = len(self.gaps)
            return self.policy(index) if index < first else other.policy(index - first)

        features = np.concatenate((self.features, other.features))
        return Found(features, np.concatenate((self.gaps, other.gaps)), policy)


Search = Callable[[int, Floats, Floats], Found]
"""Takes a step, directions [n][d] and prices [n]. For each pair, it seeks the policy with the
largest <θ, X_step> - price·gap."""


class Planner(Protocol):
    horizon: int
    dimension: int

    def greedy(self, step: int) -> Found:
        """The best policy under the estimate."""

    def searches(self) -> list[Search]:
        """The last is exact. Any before it are quick guesses, which leave it less to do."""

    def measured(self, policies: list[Hashable], p: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For each step, the vectors [n][d] along which p measures, and their weights [n]."""

    def most(self, bonuses: Floats) -> float:
        """A bound on the most that a policy can collect of bonuses [H][n], less its gap.

        Each is earned on meeting one of the vectors measured. Infinite if that cannot be planned.
        """


class Misfit(NamedTuple):
    """How far an estimate is from the class."""

    error: float
    """Σ_h ε_h, where its Bellman errors at step h are within ε_h of linear."""
    widest_gap: float
    """The gap of its worst policy."""


class Spanners(NamedTuple):
    """The distinct policies of the H spanners, with the greedy one first."""

    policies: list[Hashable]
    weights: Floats
    gaps: Floats
    leverage: float
    edges: list[Floats]
    """For each step, its members' C·Y [r][d]. Any Y is a sum of these, each times -1 to 1."""


class _Reach(NamedTuple):
    axes: Floats
    """[d][r]: an orthogonal basis of what policies can reach."""
    seeds: Found
    """Policies that span it, and the greedy one."""


class PlannedPolicies:
    """Spanners from a planner, at any η."""

    def __init__(self, planner: Planner, deadline: Deadline, misfit: Misfit | None = None) -> None:
        self.planner, self.deadline = planner, deadline
        self.misfit = misfit or Misfit(0.0, 0.0)
        self.steps = [self._reach(step) for step in range(planner.horizon)]
        self.largest_gap = max(float(reach.seeds.gaps.max()) for reach in self.steps)
        self.most_eta = most_eta(self.largest_gap, 1 / _ROUND_OFF)
        self.leverage = 1.5 * max(reach.axes.shape[1] for reach in self.steps) ** 2

    def design(self, eta: float) -> Spanners:
        greedy = self.planner.greedy(0).policy(0)
        weights, gaps, leverage, edges = {greedy: 0.0}, {greedy: 0.0}, 0.0, []
        for step, reach in enumerate(self.steps):
            rank = reach.axes.shape[1]
            members, bounds = self._spanner(step, eta) if rank else (reach.seeds, np.zeros(0))
            leverage = max(leverage, rank * float(bounds @ bounds))
            edges.append(_shrunk(members, eta)[:rank] * bounds[:, None])
            for index, gap in enumerate(members.gaps.tolist()):
                policy = members.policy(index)
                weights[policy] = weights.get(policy, 0.0) + 1 / len(members.gaps)
                gaps.setdefault(policy, gap)
        mean = np.array(list(weights.values())) / len(self.steps)
        return Spanners(list(weights), mean, np.array(list(gaps.values())), leverage, edges)

    def excess(self, designs: Spanners, p: Floats, eta: float) -> Excess:
        """The lesser of two bounds on a policy's leverage at step h.

        By the spanner it is at most a_h·t, where t = 1 + η·gap. By convexity it is at most the mean
        leverage of the vectors that the policy meets, which can be planned for.

        A misfit is paid once along the truth's best policy, and once in what p measures,
        magnified by the root of the leverage. That sum is concave in t.
        """
        reaches, leverages = [], []
        measured = self.planner.measured(designs.policies, p)
        for edges, (vectors, weights) in zip(designs.edges, measured, strict=True):
            points, weights = np.vstack((edges, vectors)), np.append(np.zeros(len(edges)), weights)
            edges, vectors = np.split(whitened(points, weights, self.deadline), [len(edges)])
            reaches.append(
                min(np.abs(edges @ edges.T).sum(), 2 * len(self.steps) * designs.leverage)
            )
            leverages.append(np.vecdot(vectors, vectors))
        (error, widest_gap), bonuses = self.misfit, np.array(leverages)
        reach, magnified = sum(reaches), error * math.sqrt(max(reaches))

        def bound(kappas: Floats) -> Floats:
            slack = 1 / eta - kappas * reach
            root = np.clip(magnified / (2 * slack), 1, math.sqrt(1 + eta * widest_gap))
            worst = kappas * reach + slack * (1 - root * root) + magnified * root + error
            knots = [0.0, float(np.median(kappas)), kappas.max()]  # It is convex in κ.
            most = (np.inf if error else self.planner.most(k * bonuses) for k in knots[1:])
            planned = np.interp(kappas, knots, [0.0, *most])
            return np.asarray(np.fmin(np.where(slack > 0, worst, np.inf), planned))

        return bound

    def _reach(self, step: int) -> _Reach:
        """Plan along the directions that no policy found so far has, until none has any."""
        pool, width = self.planner.greedy(step), self.planner.dimension
        searches, axes, rank, size = self.planner.searches(), np.eye(width), 0, 0.0
        for _ in range(width + _ROUNDS):
            if rank == width or not searches:
                return _Reach(axes[:, :rank] / (size or 1.0), pool)
            missing = axes[:, rank:].T
            found = _both_ways(searches[0], step, missing, np.zeros(1))
            size = max(size, float(np.abs(found.features).max()))
            if np.abs(found.features @ missing.T).max() <= _ROUND_OFF * size:
                del searches[0]
                continue
            pool = pool.join(found)
            ones = np.ones(len(pool.gaps))
            pivots = triangulate(pool.features / size, ones, _ROUND_OFF / 2 * ones, self.deadline)
            axes = np.linalg.qr(pool.features[pivots].T / size, mode="complete").Q
            pool, rank = pool.take(np.union1d(pivots, 0)), len(pivots)
        raise SolverFailure("the planner's answers have no stable span; it must plan exactly")

    def _spanner(self, step: int, eta: float) -> tuple[Found, Floats]:
        """The spanner, and the bounds C [r] on its coefficients."""
        axes, pool = self.steps[step]
        searches, last_knot = self.planner.searches(), 1.0
        shrunk = _shrunk(pool, eta) @ axes
        ones = np.ones(len(shrunk))
        chosen = triangulate(shrunk.copy(), ones, 0 * ones, self.deadline)
        for _ in range(_ROUNDS):
            members = pool.take(_swap_in(shrunk, chosen, self.deadline))
            functionals = (axes @ np.linalg.inv(_shrunk(members, eta) @ axes)).T
            last_knot = max(last_knot, 1 + eta * float(members.gaps.max()))
            slopes = _slopes(last_knot)
            found = _both_ways(searches[0], step, functionals, eta * slopes)
            settled = np.abs(_shrunk(found, eta) @ functionals.T).max() <= _SWAP
            if settled and len(searches) > 1:
                del searches[0]
            elif settled:
                bounds = _coefficient_bounds(found, functionals, slopes, eta)
                if bounds.max() <= 2:
                    return members, bounds
                last_knot *= float(bounds.max()) ** 2
            pool, chosen = members.join(found), np.arange(len(chosen))
            shrunk = _shrunk(pool, eta) @ axes
        raise SolverFailure("the spanner did not converge; the planner must plan exactly")


def _both_ways(search: Search, step: int, directions: Floats, prices: Floats) -> Found:
    """The plans for each sign, direction and price, nested in that order."""
    signed = np.concatenate((directions, -directions))
    return search(step, np.repeat(signed, len(prices), axis=0), np.tile(prices, len(signed)))


def _shrunk(found: Found, eta: float) -> Floats:
    """Y."""
    return found.features / np.sqrt(1 + eta * found.gaps)[:, None]


def _swap_in(points: Floats, chosen: Ints, deadline: Deadline) -> Ints:
    """Replace members of the basis points[chosen] until no point has a coefficient over 1.01.

    Each swap multiplies the determinant by that coefficient.
    """
    coefficients = np.linalg.solve(points[chosen].T, points.T)
    while True:
        deadline.check()
        member, point = divmod(int(np.abs(coefficients).argmax()), len(points))
        if not abs(coefficients[member, point]) > 1.01:
            return chosen
        row = coefficients[member] / coefficients[member, point]
        coefficients -= np.outer(coefficients[:, point], row)
        coefficients[member], chosen[member] = row, point


def _slopes(last_knot: float) -> Floats:
    """The slopes of the chords of √2·√t from t = 1 to `last_knot`, and then 0."""
    roots = math.sqrt(_KNOT_RATIO) ** np.arange(math.ceil(math.log(last_knot, _KNOT_RATIO)) + 1)
    return np.append(_SWAP / (roots[:-1] + roots[1:]), 0.0)


def _coefficient_bounds(found: Found, functionals: Floats, slopes: Floats, eta: float) -> Floats:
    """[r]: the most that |<θ, X>|/√t can be, given the plans for each sign, θ and slope.

    Each plan proves <θ, X> <= intercept + slope·t. A line over √t is largest at an end of any
    interval, so it is enough to look at t = 1 and where one line takes over from the last.
    """
    shape = 2, len(functionals), len(slopes)
    along = np.einsum("sijd,id->sij", found.features.reshape(*shape, -1), functionals)
    along[1] *= -1
    intercepts = along - slopes * (1 + eta * found.gaps.reshape(shape))
    crossings = np.diff(intercepts) / -np.diff(slopes)
    starts = np.maximum.accumulate(np.insert(crossings, 0, 1.0, axis=2), axis=2)
    at_starts = (intercepts + slopes * starts) / np.sqrt(starts)
    bounds: Floats = np.maximum(at_starts.max(axis=(0, 2)), 1.0)
    return bounds
