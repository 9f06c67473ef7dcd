"""The log-det program, for points z [K][n] and rewards c [K]:

    maximise <p, c> + log det M(p)    over floor <= p <= cap with Σp = 1,

where M(p) = Σ p_a·z_a·z_aᵀ. The slope along p_a is c_a + d_a, where d_a = z_aᵀ·M⁻¹·z_a is the
point's leverage. At the optimum the points between their bounds share one slope, those at their
floor have no more, and those at their cap no less.

Each round prices every point once. The working set is the points between their bounds, and
those that most want to leave one. Pairwise exchanges on it find the support, and a Newton step
on the support gives the digits.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gapweight.solvers.allowed import settle
from gapweight.solvers.compiled import Bools, Floats, Ints, kernel
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.logdet_steps import MOST_FACTORED, exchange, newton
from gapweight.solvers.errors import SolverFailure

_ROUNDS = 500
_EXCHANGE_WORK = 1e8  # Visits·n² in one round, so that the deadline is checked often.
_BLOCK_NUMBERS = 32_768
_KEEN = 0.2  # A point joins the working set with this share of the largest excess.
_PASSES = 3


class Program(NamedTuple):
    points: Floats
    """[K][n], as `span.frame` gives them."""
    rewards: Floats
    floor: Floats
    cap: Floats


class Design(NamedTuple):
    probabilities: Floats
    leverage: Floats


def maximise(program: Program, start: Floats, tolerance: float, deadline: Deadline) -> Design:
    """The optimum, with each slope right to within `tolerance` times the point's leverage.

    `start` [K] is allowed, and its support spans the points.
    """
    points, rewards, floor, cap = program
    capped = cap.min() < 1
    cap = np.where(cap < 1, cap, 2.0)  # A probability that rounds to 1 can still take mass.
    p, excess = start.copy(), np.empty(len(start))
    at_floor, worst = _moment(points, floor), np.inf
    for _ in range(_ROUNDS):
        if abs(p.sum() - 1) > 1e-13:  # Steps across many orders of magnitude can leak mass.
            p = settle(p, floor, cap)
        whitener = _whitener(at_floor + _moment(points, p - floor))
        leverage = _leverage(points, whitener, deadline)
        if _is_optimal(leverage, rewards, floor, cap, p, tolerance, excess):
            return Design(p, leverage)
        room = np.minimum(p - floor, cap - p)
        if capped and (full := (p == cap) & (floor < cap)).any():
            _mark_swaps(excess, leverage + rewards, (p == floor) & (floor < cap), full)
        working = _working_set(excess, room)
        before, worst = worst, np.abs(excess).max()
        if worst > before / 2 or not room[working].all():
            visits = max(int(_EXCHANGE_WORK / whitener.size), 8)
            working = working[:visits]
            passes = min(_PASSES if worst > 0.3 else 1, visits // len(working))
            shares = p[working]
            bounds = floor[working], cap[working]
            exchange(points[working] @ whitener, rewards[working], *bounds, shares, passes)
            p[working] = shares
            whitener = _whitener(at_floor + _moment(points, p - floor))
        deadline.check()
        support = _support(excess, np.minimum(p - floor, cap - p), leverage)
        if len(support) > 1:
            bounds = floor[support], cap[support]
            white = points[support] @ whitener
            p[support] = newton(white, rewards[support], *bounds, p[support], deadline)
    raise SolverFailure("the design did not converge; merge features that are nearly collinear")


def _moment(points: Floats, weights: Floats) -> Floats:
    used = weights.nonzero()[0]
    scaled = points[used] * np.sqrt(weights[used])[:, None]
    return scaled.T @ scaled


def _whitener(moment: Floats) -> Floats:
    """W, with Wᵀ·moment·W the identity."""
    root, failed = lapack.dpotrf(moment)
    if failed:
        raise SolverFailure("the design is singular; merge features that are nearly collinear")
    whitener: Floats = lapack.dtrtri(root)[0]
    return whitener


def _leverage(points: Floats, whitener: Floats, deadline: Deadline) -> Floats:
    leverage = np.empty(len(points))
    step = max(_BLOCK_NUMBERS // len(whitener), 256)
    for start in range(0, len(points), step):
        deadline.check()
        white = points[start : start + step] @ whitener
        np.vecdot(white, white, out=leverage[start : start + step])
    return leverage


@kernel
def _is_optimal(
    leverage: Floats,
    rewards: Floats,
    floor: Floats,
    cap: Floats,
    p: Floats,
    tolerance: float,
    excess: Floats,
) -> bool:
    """Whether one slope separates the points that can rise from those that can fall.

    If not, fill excess [K] with how far each slope is from the common one, relative to the
    point's leverage, or with 0 where a bound stops the point from following its slope.
    """
    high, low, weighted, weights = -np.inf, np.inf, 0.0, 0.0
    for a in range(len(p)):
        slope = leverage[a] + rewards[a]
        if p[a] < cap[a]:
            high = max(high, slope - tolerance * leverage[a])
        if p[a] > floor[a]:
            low = min(low, slope + tolerance * leverage[a])
        if floor[a] < p[a] < cap[a]:
            weighted += slope / leverage[a] ** 2
            weights += 1 / leverage[a] ** 2
    if high <= low:
        return True
    level = weighted / weights if weights > 0 else (high + low) / 2
    for a in range(len(p)):
        above = leverage[a] + rewards[a] - level
        can_follow = p[a] < cap[a] if above > 0 else p[a] > floor[a]
        excess[a] = above / leverage[a] if can_follow else 0.0
    return False


def _mark_swaps(excess: Floats, slopes: Floats, empty: Bools, full: Bools) -> None:
    """Make keenest the pairs of an empty point and a full one that would gain by changing places.

    Under tight caps few points are between their bounds, and their slope is a poor guide.
    """
    rising, falling = empty.nonzero()[0], full.nonzero()[0]
    rising = rising[slopes[rising] > slopes[falling].min()]
    pairs = min(len(rising), len(falling))
    rising = rising[np.argsort(-slopes[rising])[:pairs]]
    falling = falling[np.argsort(slopes[falling])[:pairs]]
    gains = slopes[rising] > slopes[falling]
    keenest = np.abs(excess).max()
    excess[rising[gains]], excess[falling[gains]] = keenest, -keenest


def _working_set(excess: Floats, room: Floats) -> Ints:
    """The point with most room, then by turns the keenest to rise and the keenest to fall."""
    members = (room > 0) | (excess > _KEEN * excess.max()) | (excess < _KEEN * excess.min())
    members[first := room.argmax()] = False
    ranked = members.nonzero()[0]
    ranked = ranked[np.argsort(-excess[ranked], kind="stable")]
    order, half = np.full(len(ranked) + 1, first), (len(ranked) + 1) // 2
    order[1::2], order[2::2] = ranked[:half], ranked[half:][::-1]
    return order


def _support(excess: Floats, room: Floats, leverage: Floats) -> Ints:
    """The points between their bounds, with the most room first, or all that might move."""
    support = (room > 0).nonzero()[0]
    if len(support) > MOST_FACTORED:
        return np.flatnonzero((room > 0) | (excess != 0))
    return support[np.argsort(-room[support] * leverage[support], kind="stable")]
