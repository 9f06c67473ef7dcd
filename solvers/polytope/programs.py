"""n quadratic programs on one polytope, moved together by primal-dual Newton steps.

Program a maximises linear_a·δ - Σ_i curvature_i·δ_i² over G·δ + s = h, s >= 0. With multipliers y
and a mass m_a that the caller may be changing too, its central path is

    linear_a - 2·curvature·δ = Gᵀy,        m_a·y_j·s_j = target/J.

Steps are straight in m·δ and m·s, in which the game is concave. The last axis of each array is a.
"""

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, vector_kernel
from gapweight.solvers.polytope import banded, wide
from gapweight.solvers.polytope.interior import Target
from gapweight.solvers.polytope.rules import Rule, joined

_NARROW, _NARROW_SOFTNESS = 3, 1e-4
"""A band as narrow as a line's is factored by rows, which bears this much less softness."""
_NEW_ROOM = 0.1
"""The least s of a new row, as a share of the geometric mean of y·s and δ's size."""
_THIN = 1e-4
"""An h that is a smaller share than this of δ's size is as good as 0."""


class Programs:
    """Each round is `linearise`, then `aim` and `follow` once or twice, then `move`."""

    def __init__(
        self, rule: Rule, size: int, gaps: Floats, ease: float, softness: Floats, units: Floats
    ) -> None:
        """Each program starts at δ = 0, with Σ y·s = gaps [n], and s `ease` of that above h.

        No y/s counts as more than 1/softness [n], past which the curvature would round away.
        `units` [n] are about the size of δ.
        """
        self.delta, self.softness, self.units = np.zeros((size, len(gaps))), softness, units
        self.state = np.zeros((6, len(rule.limits), len(gaps)))
        """y, s, the slack h - G·δ, the stiffness y/s, dy and ds, with room for rows to come."""
        self._take(rule)
        self.s[:] = np.abs(rule.limits)[:, None] + ease * gaps
        self.y[:] = gaps / (len(self.s) * self.s)

    def add(self, rule: Rule) -> None:
        """Take in more rows, as central as those so far."""
        old, new, units = len(self.s), len(rule.limits), self.units
        if not new:
            return
        product = banded.dots(self.y, self.s) / old if old else units
        if old + new > self.state.shape[1]:
            self.state = np.zeros((6, 2 * (old + new), len(units)))
            self.state[0, :old], self.state[1, :old] = self.y, self.s
        self._take(joined(self.rule, rule))
        slack = rule.limits[:, None] - rule.times(self.delta)
        self.s[old:] = np.maximum(np.abs(slack), _NEW_ROOM * np.sqrt(product * units))
        self.y[old:] = product / self.s[old:]

    def _take(self, rule: Rule) -> None:
        self.rule, self.widths = rule, rule.widths(len(self.delta))
        self.y, self.s, self.slack, self.stiffness = self.state[:4, : len(rule.limits)]
        self.pinning = rule.limits < _THIN * self.units.min()
        """[J]: the rows that may pin δ from both sides."""
        self.narrow = bool(self.widths.max() <= _NARROW)
        if self.narrow:
            self.order = rule.columns.min(axis=1).argsort()

    def linearise(self, linear: Floats, curvature: Floats, masses: Floats) -> None:
        """For linear [K][n], curvature [K] and masses [n]."""
        rule, self.masses = self.rule, masses
        softness = self.softness * _NARROW_SOFTNESS**self.narrow
        sums = np.zeros((2, len(masses)))
        self.force = _prepare(*rule, self.state, self.delta, softness, sums)
        """Gᵀy"""
        self.gaps, self.paid = sums[0], sums[1]
        self.residual = linear - 2 * curvature[:, None] * self.delta - self.force
        matrix = rule.columns, rule.entries, self.stiffness, 2 * curvature, self.widths
        self.factors = banded.factor(*matrix, self.order) if self.narrow else wide.factor(*matrix)
        self.give = self.solve(self.force)
        """How δ moves as the mass grows."""

    def solve(self, right: Floats) -> Floats:
        solve = banded.solve if self.narrow else wide.solve
        return solve(self.factors, self.widths, right)

    def summed_inverses(self, scales: Floats) -> Floats:
        summed = banded.summed_inverses if self.narrow else wide.summed_inverses
        return summed(self.factors, self.widths, scales)

    def aim(self, target: Target, extra: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """The step of δ [K][n], and its effect on the values [n], if nothing else moves.

        `extra` is added to the linear part.
        """
        goals = target.product / max(len(self.s), 1) / self.masses
        # Where rows pin δ from both sides, y runs away if they are met before the gap is closed.
        # Other rows are met at once, which leaves fewer to be found.
        unmet, rule, right = min(target.kept, 0.5) * self.pinning, self.rule, self.residual + extra
        released = _aim(
            rule.columns, rule.entries, self.state, goals, target.foresight, unmet, right
        )
        self.step = self.solve(right)
        return self.step, released + banded.dots(self.force, self.step)

    def follow(self, step: Floats, growth: Floats) -> float:
        """Complete the step, given δ's and each mass's relative growth [n].

        Returns the most that a y or an m·s falls, as a share of itself.
        """
        self.step, self.growth, self.orders = step, growth, np.zeros((2, len(growth)))
        return _follow(self.rule.columns, self.rule.entries, self.state, step, growth, self.orders)

    def gap_after(self, length: float) -> float:
        """Σ m·y·s after so much of the step."""
        first, second = self.orders @ self.masses
        return float(self.masses @ self.gaps + length * (first + length * second))

    def move(self, length: float) -> None:
        _move(self.state, len(self.s), self.delta, self.step, self.growth, length)


# Each kernel goes through the rows once, since in several dimensions they outgrow the cache.


@vector_kernel
def _prepare(
    columns: Ints,
    entries: Floats,
    limits: Floats,
    state: Floats,
    delta: Floats,
    softness: Floats,
    sums: Floats,
) -> Floats:
    """Set the slack and the softened stiffness, add Σ y·s and Σ y·slack to `sums`; returns Gᵀy."""
    y, s, slack, stiffness, count = state[0], state[1], state[2], state[3], len(softness)
    force, products, paid = np.zeros(delta.shape), sums[0], sums[1]
    for j in range(len(columns)):
        limit = limits[j]
        for a in range(count):
            slack[j, a] = 0.0
            stiffness[j, a] = y[j, a] / (s[j, a] + softness[a] * y[j, a])
        for k in range(columns.shape[1]):
            i, entry = columns[j, k], entries[j, k]
            for a in range(count):
                slack[j, a] -= entry * delta[i, a]
                force[i, a] += entry * y[j, a]
        for a in range(count):
            slack[j, a] += limit
            products[a] += y[j, a] * s[j, a]
            paid[a] += y[j, a] * slack[j, a]
    return force


@vector_kernel
def _aim(
    columns: Ints,
    entries: Floats,
    state: Floats,
    goals: Floats,
    foresight: float,
    unmet: Floats,
    right: Floats,
) -> Floats:
    """Set dy to y's step while δ stands still, and ds to the y·s aimed at.

    Takes Gᵀ·dy from `right`, and returns Σ s·dy.
    """
    y, s, slack, stiffness, dy, ds = state[0], state[1], state[2], state[3], state[4], state[5]
    released = np.zeros(len(goals))
    for j in range(len(columns)):
        for a in range(len(goals)):
            ds[j, a] = goals[a] - (foresight * dy[j, a] * ds[j, a] if foresight else 0.0)
        share = unmet[j]
        for a in range(len(goals)):
            room = slack[j, a] + share * (s[j, a] - slack[j, a])
            dy[j, a] = (ds[j, a] / y[j, a] - room) * stiffness[j, a]
        for a in range(len(goals)):
            released[a] += s[j, a] * dy[j, a]
        for k in range(columns.shape[1]):
            i, entry = columns[j, k], entries[j, k]
            for a in range(len(goals)):
                right[i, a] -= entry * dy[j, a]
    return released


@vector_kernel
def _follow(
    columns: Ints, entries: Floats, state: Floats, step: Floats, growth: Floats, orders: Floats
) -> float:
    """Finish dy and ds, and add Σ y·s's change to `orders` [2][n]. Returns the largest fall."""
    y, s, stiffness, dy, ds = state[0], state[1], state[3], state[4], state[5]
    first, second, falls, moved = orders[0], orders[1], np.zeros(len(growth)), np.zeros(len(growth))
    for j in range(len(columns)):
        for k in range(columns.shape[1]):
            i, entry = columns[j, k], entries[j, k]
            for a in range(len(growth)):
                moved[a] += entry * step[i, a]
        for a in range(len(growth)):
            dy[j, a] += stiffness[j, a] * moved[a] - y[j, a] * growth[a]
            moved[a] = 0.0
        for a in range(len(growth)):
            change = ds[j, a] - y[j, a] * s[j, a]
            first[a] += change
            ds[j, a] = (change - s[j, a] * dy[j, a]) / y[j, a]
        for a in range(len(growth)):
            second[a] += dy[j, a] * ds[j, a]
            falls[a] = max(falls[a], -dy[j, a] / y[j, a], -ds[j, a] / s[j, a])
    return float(falls.max())


@vector_kernel
def _move(
    state: Floats, rows: int, delta: Floats, step: Floats, growth: Floats, length: float
) -> None:
    y, s, dy, ds, dilution = state[0], state[1], state[4], state[5], 1 / (1 + length * growth)
    for i in range(len(delta)):
        for a in range(len(growth)):
            delta[i, a] += step[i, a] * length * dilution[a]
    for j in range(rows):
        for a in range(len(growth)):
            y[j, a] += length * dy[j, a]
            s[j, a] = (s[j, a] + length * ds[j, a]) * dilution[a]
