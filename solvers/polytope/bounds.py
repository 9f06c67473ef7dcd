"""A class of mean vectors that is a polytope, and bounds on its DEC under squared error.

Write a member as the estimate plus δ, with -down <= δ <= up and G·δ <= slack. Playing p reveals
decision i with chance q_i. Against the members whose best decision is a, the worst case is

    <p, gaps> - gaps_a + sup over δ of [ (e_a - p)·δ - γ·Σ q_i·δ_i² ].

For any y >= 0 that sup is at most y·slack plus one term for each i, called a cell:
the sup over the box of r·δ_i - γ·q_i·δ_i², where r = (e_a - p - Gᵀy)_i.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gapweight.solvers import allowed
from gapweight.solvers.compiled import Bools, Floats, Ints


class Reveals(NamedTuple):
    """q = always + p·extra."""

    always: Floats
    """[K]"""
    extra: Floats
    """[K][K]"""

    @classmethod
    def own(cls, size: int) -> "Reveals":
        return cls(np.zeros(size), np.eye(size))

    @classmethod
    def graph(cls, chances: Floats) -> "Reveals":
        """From chances [K][K] that playing i reveals j."""
        always = chances.min(axis=0)
        return cls(always, chances - always)

    def under(self, p: Floats) -> Floats:
        return np.asarray(self.always + p @ self.extra)


@dataclass(frozen=True)
class Polytope:
    gaps: Floats
    """[K]: the best estimated mean less each one."""
    down: Floats
    """[K], infinite where unbounded."""
    up: Floats
    """[K], infinite where unbounded."""
    rows: Floats
    """G, [J][K]. Each row sums to 0."""
    slack: Floats
    """[J], at least 0."""
    rivals: Ints
    """[n] decisions, one of which is best in every member."""
    reveals: Reveals
    swing: float = np.inf
    """A bound on max(δ) - min(δ) that the rows imply."""


def contenders(gaps: Floats, down: Floats, up: Floats) -> Ints:
    """The decisions that the box leaves a chance of being best."""
    safest = int(np.argmin(gaps + down))
    beats = up - gaps > -(gaps + down)[safest]
    beats[safest] = True
    return np.flatnonzero(beats)


class Sparse(NamedTuple):
    """A matrix's nonzeros."""

    row: Ints
    column: Ints
    entry: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Sparse":
        row, column = np.nonzero(matrix)
        return cls(row, column, matrix[row, column])


class Cells(NamedTuple):
    """The C cells, and the ones that each rival's bound adds up: common + signs[rival]."""

    decision: Ints
    """[C]: each cell's i."""
    own: Floats
    """[C]: 1 where i is the rival itself, and otherwise 0."""
    common: Floats
    """[C]"""
    signs: Sparse
    """[n][C]"""

    @classmethod
    def of(cls, polytope: Polytope) -> "Cells":
        """Each rival has K cells. Without G, all but its own are the same for every rival."""
        rivals, size = polytope.rivals, len(polytope.gaps)
        count = len(rivals)
        if len(polytope.slack) or count == 1:
            rival, decision = np.divmod(np.arange(count * size), size)
            signs = Sparse(rival, np.arange(len(rival)), np.ones(len(rival)))
            return cls(decision, 1.0 * (decision == rivals[rival]), np.zeros(len(rival)), signs)
        own, top = np.repeat([0.0, 1.0], [size, count]), int(polytope.gaps[rivals].argmin())
        common, matrix = 1 - own, np.hstack((-np.eye(size)[rivals], np.eye(count)))
        # The others' cell for the leading rival can dwarf the value, so it must not have to cancel.
        common[rivals[top]] = 0.0
        matrix[:, rivals[top]] += 1.0
        return cls(np.append(np.arange(size), rivals), own, common, Sparse.of(matrix))

    def sums(self, terms: Floats) -> Floats:
        """[n]: each rival's sum of terms [C]."""
        rival, cell, sign = self.signs
        return np.asarray(np.bincount(rival, sign * terms[cell]) + terms[self.common > 0].sum())

    def masses(self, prior: Floats) -> Floats:
        """[C]: the weight, under prior [n], of the rivals that have each cell."""
        rival, cell, sign = self.signs
        masses = np.bincount(cell, sign * prior[rival], len(self.common))
        return np.asarray(np.maximum(masses + self.common, 1e-300))


def worst_case(polytope: Polytope, cells: Cells, gamma: float, p: Floats, y: Floats) -> float:
    """A bound on V(p) from y [n][J]. It is V(p) itself where there is no G."""
    i = cells.decision
    r = _residuals(polytope, cells, p, y)
    curvature = gamma * polytope.reveals.under(p)[i]
    if y.size:  # `balanced` leaves this much round-off.
        r[(p[i] == 0) & (np.abs(r) < 1e-14)] = 0.0
    reach = np.where(r > 0, polytope.up[i], polytope.down[i])
    r = np.abs(r)
    step = np.minimum(r / (2 * curvature), reach)
    terms = np.where(r > 0, step * np.fmax(r - curvature * step, r / 2), 0.0)
    sums = cells.sums(terms)
    if y.size:  # Each rival's r sums to 0, so only the differences within δ count.
        sums = np.fmin(sums, cells.sums(r) * polytope.swing) + y @ polytope.slack
    gap = float(p @ polytope.gaps)
    value = gap + float(np.max(sums - polytope.gaps[polytope.rivals]))
    return np.inf if np.isnan(value) else max(value, gap)


def balanced(polytope: Polytope, cells: Cells, p: Floats, y: Floats, closed: Bools) -> Floats:
    """y [n][J], moved in proportion so that r = 0 at the decisions that are never played.

    Without a box, any other r there makes the bound infinite.
    """
    if not (y.any() and closed.any()):
        return y
    columns = polytope.rows[:, closed]
    for _ in range(3):
        r = _residuals(polytope, cells, p, y).reshape(len(y), -1)
        r = np.where(np.isinf(np.where(r > 0, polytope.up, polytope.down)), r, 0.0)[:, closed]
        roots = np.sqrt(y)
        inverses = np.linalg.pinv(columns.T * roots[:, None, :])
        y = np.maximum(y + roots * np.einsum("ajc,ac->aj", inverses, r), 0.0)
    return y


def _residuals(polytope: Polytope, cells: Cells, p: Floats, y: Floats) -> Floats:
    """[C]: each cell's r."""
    r = cells.own - p[cells.decision]
    return np.asarray(r - (y @ polytope.rows).ravel() if y.size else r)


def guarantee(
    polytope: Polytope,
    cells: Cells,
    gamma: float,
    prior: Floats,
    deltas: Floats,
    bounds: tuple[Floats, Floats],
) -> float:
    """The least mean of regret - γ·divergence that an allowed p gets against a prior [n].

    The member for each rival differs from the estimate by the deltas [C] of its cells.
    """
    i, size = cells.decision, len(polytope.gaps)
    moved = cells.masses(prior) * deltas
    seen = gamma * np.bincount(i, moved * deltas, size)
    costs = polytope.gaps - np.bincount(i, moved, size) - polytope.reveals.extra @ seen
    if not np.isfinite(costs).all():
        return -np.inf
    fixed = moved @ cells.own - prior @ polytope.gaps[polytope.rivals]
    return float(fixed - polytope.reveals.always @ seen + costs @ allowed.fill(-costs, *bounds))
