"""Bounds on the DEC that hold whatever the method did.

Write a member of the class as the estimate plus δ, with -down <= δ <= up and G·δ <= h. Playing p
reveals decision i with chance q_i. A rival is a decision that may be best, and against the members
whose best decision is the rival a, the worst case is

    <p, gaps> - gaps_a + sup over δ of [ (e_a - p)·δ - γ·Σ q_i·δ_i² ].

For any y >= 0 that sup is at most y·h plus one term for each i: the sup over the box of
r·δ_i - γ·q_i·δ_i², where r = (e_a - p - Gᵀy)_i. Any prior over members bounds the DEC from below.
"""

from typing import NamedTuple

import numpy as np

from gapweight.solvers import allowed
from gapweight.solvers.compiled import Floats, Ints

_SHRINKS = [1 - share for share in (0, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3)]


class Decisions(NamedTuple):
    """Each array has an entry for each decision, except `rivals`."""

    gaps: Floats
    """The best estimated mean less each one."""
    down: Floats
    """Infinite where unbounded."""
    up: Floats
    floor: Floats
    cap: Floats
    rivals: Ints
    """[n] decisions, one of which is best in every member."""


def contenders(gaps: Floats, down: Floats, up: Floats) -> Ints:
    """The decisions that the box leaves a chance of being best."""
    safest = int(np.argmin(gaps + down))
    beats = up - gaps > -(gaps + down)[safest]
    beats[safest] = True
    return np.flatnonzero(beats)


def box_terms(r: Floats, curvature: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """For r >= 0, the x in [0, reach] with most r·x - curvature·x², and that most."""
    x = np.fmin(r / (2 * curvature), np.where(r > 0, reach, 0.0))
    return x, x * np.fmax(r - curvature * x, r / 2)


def worst_case(decisions: Decisions, p: Floats, sups: Floats) -> float:
    """A bound on V(p), from a bound [n] on each rival's sup."""
    gap = float(p @ decisions.gaps)
    value = gap + float(np.max(sups - decisions.gaps[decisions.rivals]))
    return np.inf if np.isnan(value) else max(value, gap)


def guarantee(
    decisions: Decisions, prior: Floats, own: Floats, moved: Floats, seen: Floats
) -> float:
    """The least mean of regret - γ·divergence that an allowed p gets against a prior [n].

    `own` [n] is each rival's δ at itself, `moved` [K] the mean δ, and `seen` [K] γ times the mean
    divergence on playing each decision. Members are also tried a little nearer to the estimate,
    since at large γ round-off in a decision's cost can dwarf the value.
    """
    gaps, _, _, floor, cap, rivals = decisions
    gain, loss, best = prior @ own, prior @ gaps[rivals], -np.inf
    for shrink in _SHRINKS:
        costs = gaps - shrink * (moved + shrink * seen)
        if not np.isfinite(costs).all():
            break
        value = float(costs @ allowed.fill(-costs, floor, cap) + shrink * gain - loss)
        if value < best:  # It is concave in the shrink.
            break
        best = value
    return best
