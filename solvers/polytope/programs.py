"""n quadratic programs on one polytope, moved together by primal-dual Newton steps.

Program a maximises linear_a·δ - Σ_i curvature_i·δ_i² over G·δ + s = h, s >= 0. With multipliers y
and a mass m_a that the caller may be changing too, its central path is

    linear_a - 2·curvature·δ = Gᵀy,        m_a·y_j·s_j = target/J.

Steps are straight in m·δ and m·s, in which the game is concave. The last axis of each array is a.
"""

import numpy as np

from gapweight.solvers.compiled import Floats, vector_kernel
from gapweight.solvers.polytope import banded
from gapweight.solvers.polytope.interior import Target
from gapweight.solvers.polytope.rules import Rule, joined

_NARROW, _NARROW_SOFTNESS = 3, 1e-4
"""A band as narrow as a line's is factored by rows, which bears this much less softness."""


class Programs:
    """Each round is `linearise`, then `aim` and `follow` once or twice, then `move`."""

    def __init__(self, rule: Rule, size: int, gaps: Floats, ease: float, softness: Floats) -> None:
        """Each program starts at δ = 0, with Σ y·s = gaps [n], and s `ease` of that above h.

        No y/s counts as more than 1/softness [n], past which the curvature would round away.
        """
        self.delta, self.softness = np.zeros((size, len(gaps))), softness
        self._take(rule)
        self.s = np.abs(rule.limits)[:, None] + ease * gaps
        self.y = gaps / (len(self.s) * self.s)

    def add(self, rule: Rule, units: Floats) -> None:
        """Take in more rows, as central as those so far. `units` [n] are about the size of δ."""
        if len(rule.limits):
            product = (self.y * self.s).mean(axis=0) if len(self.s) else units
            slack = rule.limits[:, None] - rule.times(self.delta)
            s = np.maximum(np.abs(slack), 0.2 * np.sqrt(product * units))
            self.s, self.y = np.vstack((self.s, s)), np.vstack((self.y, product / s))
            self._take(joined(self.rule, rule))

    def _take(self, rule: Rule) -> None:
        self.rule, self.widths = rule, rule.widths(len(self.delta))
        self.narrow, self.order = self.widths.max() <= _NARROW, rule.columns.min(axis=1).argsort()
        self.dy, self.ds = np.zeros((2, len(rule.limits), len(self.softness)))

    def linearise(self, linear: Floats, curvature: Floats, masses: Floats) -> None:
        """For linear [K][n], curvature [K] and masses [n]."""
        rule, self.masses = self.rule, masses
        self.slack, softness = rule.times(self.delta), self.softness * _NARROW_SOFTNESS**self.narrow
        self.stiffness, self.gaps, self.paid = _prepare(
            rule.limits, self.slack, self.y, self.s, softness
        )
        self.force = rule.transposed_times(self.y, len(linear))
        """Gᵀy"""
        self.residual = linear - 2 * curvature[:, None] * self.delta - self.force
        matrix = rule.columns, rule.entries, self.stiffness, 2 * curvature, self.widths
        self.band = (
            banded.factor_by_rows(*matrix, self.order) if self.narrow else banded.factor(*matrix)
        )
        self.give = self.solve(self.force)
        """How δ moves as the mass grows."""

    def solve(self, right: Floats) -> Floats:
        return banded.solve(self.band, self.widths, right)

    def aim(self, target: Target, extra: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """The step of δ [K][n], and its effect on the values [n], if nothing else moves.

        `extra` is added to the linear part.
        """
        goals = target.product / (max(len(self.s), 1) * self.masses)
        # Where rows pin δ from both sides, y runs away if they are met before the gap is closed.
        unmet = min(target.kept, 0.5)
        rows = self.y, self.s, self.slack, self.stiffness, self.dy, self.ds
        released = _aim(goals, target.foresight, unmet, *rows)
        pushed = self.rule.transposed_times(self.dy, len(self.delta))
        self.step = self.solve(self.residual + extra - pushed)
        return self.step, released + banded.dots(self.force, self.step)

    def follow(self, step: Floats, growth: Floats) -> float:
        """Complete the step, given δ's and each mass's relative growth [n].

        Returns the most that a y or an m·s falls, as a share of itself.
        """
        self.step, self.growth = step, growth
        fall, self.first_order, self.second_order = _follow(
            self.rule.times(step), growth, self.y, self.s, self.stiffness, self.dy, self.ds
        )
        return fall

    def gap_after(self, length: float) -> float:
        """Σ m·y·s after so much of the step."""
        change = self.first_order + length * self.second_order
        return float(self.masses @ (self.gaps + length * change))

    def move(self, length: float) -> None:
        dilution = 1 / (1 + length * self.growth)
        self.delta = self.delta + self.step * (length * dilution)
        _move(length, dilution, self.y, self.s, self.dy, self.ds)


@vector_kernel
def _prepare(
    limits: Floats, slack: Floats, y: Floats, s: Floats, softness: Floats
) -> tuple[Floats, Floats, Floats]:
    """Turn `slack` from G·δ into h - G·δ. Returns y/s, softened, Σ y·s and Σ y·slack."""
    stiffness, products, paid = np.empty(y.shape), np.zeros(len(softness)), np.zeros(len(softness))
    for j in range(len(y)):
        limit = limits[j]
        for a in range(len(softness)):
            slack[j, a] = limit - slack[j, a]
            stiffness[j, a] = y[j, a] / (s[j, a] + softness[a] * y[j, a])
        for a in range(len(softness)):
            products[a] += y[j, a] * s[j, a]
            paid[a] += y[j, a] * slack[j, a]
    return stiffness, products, paid


@vector_kernel
def _aim(
    goals: Floats,
    foresight: float,
    unmet: float,
    y: Floats,
    s: Floats,
    slack: Floats,
    stiffness: Floats,
    dy: Floats,
    ds: Floats,
) -> Floats:
    """Set dy to y's step while δ stands still, and ds to the y·s aimed at. Returns Σ s·dy."""
    released = np.zeros(len(goals))
    for j in range(len(y)):
        for a in range(len(goals)):
            ds[j, a] = goals[a] - foresight * dy[j, a] * ds[j, a]
        for a in range(len(goals)):
            room = slack[j, a] + unmet * (s[j, a] - slack[j, a])
            dy[j, a] = (ds[j, a] / y[j, a] - room) * stiffness[j, a]
        for a in range(len(goals)):
            released[a] += s[j, a] * dy[j, a]
    return released


@vector_kernel
def _follow(
    moved: Floats, growth: Floats, y: Floats, s: Floats, stiffness: Floats, dy: Floats, ds: Floats
) -> tuple[float, Floats, Floats]:
    """Finish dy and ds, given G·dδ. Returns the largest fall, and Σ y·s's change by order."""
    falls, first, second = np.zeros(len(growth)), np.zeros(len(growth)), np.zeros(len(growth))
    for j in range(len(y)):
        for a in range(len(growth)):
            dy[j, a] += stiffness[j, a] * moved[j, a] - y[j, a] * growth[a]
        for a in range(len(growth)):
            change = ds[j, a] - y[j, a] * s[j, a]
            first[a] += change
            ds[j, a] = (change - s[j, a] * dy[j, a]) / y[j, a]
        for a in range(len(growth)):
            second[a] += dy[j, a] * ds[j, a]
            falls[a] = max(falls[a], -dy[j, a] / y[j, a], -ds[j, a] / s[j, a])
    return falls.max(), first, second


@vector_kernel
def _move(length: float, dilution: Floats, y: Floats, s: Floats, dy: Floats, ds: Floats) -> None:
    for j in range(len(y)):
        for a in range(len(dilution)):
            y[j, a] += length * dy[j, a]
            s[j, a] = (s[j, a] + length * ds[j, a]) * dilution[a]
