"""The DEC of a polytope as one second-order cone program. `polytope` defines the symbols.

    minimise    <p, gaps> + v + (the common cells' terms)
    subject to  y_a·slack + (the signed terms of a's cells) - gaps_a <= v   for each rival a,
                (r - over + under)² <= 4γ·q_i·(term - up_i·over - down_i·under)   for each cell,
                y, over, under >= 0,  floor <= p <= cap,  sum(p) = 1.

At large γ these numbers span many decades, so each is measured against its size at a guess for p.
"""

from typing import NamedTuple

import numpy as np

from gapweight.solvers.backends.conic import ConicProgram
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.polytope.bounds import Cells, Polytope, Sparse

_FINEST = 1e-5
"""Where γ·q is negligible, r is held only to where it moves a term by this share of its size."""


class Saddle(NamedTuple):
    """Both sides of the game, as Clarabel left them."""

    p: Floats
    """[K]"""
    y: Floats
    """[n][J]"""
    prior: Floats
    """[n]"""
    deltas: Floats
    """[C]"""


class Sizes(NamedTuple):
    """About how large the program's numbers are."""

    value: float
    p: Floats
    """[K]"""
    q: Floats
    """[K], and 0 for a decision that nothing allowed reveals."""
    rival: Floats
    """[n]: each rival's row."""
    term: Floats
    """[C]"""
    r: Floats
    """[C]"""

    @classmethod
    def near(
        cls, polytope: Polytope, cells: Cells, gamma: float, p: Floats, value: float
    ) -> "Sizes":
        i, q = cells.decision, polytope.reveals.under(p)
        rival = polytope.gaps[polytope.rivals] + value
        term = np.where(cells.common > 0, value, np.inf)
        np.minimum.at(term, cells.signs.column, rival[cells.signs.row])
        width = np.minimum(np.maximum(polytope.up, polytope.down), polytope.swing)[i]
        finest = np.minimum(_FINEST * term / width, 1.0)
        r = np.maximum(2 * np.sqrt(gamma * term) * np.sqrt(q[i]), finest)
        return cls(value, np.where(p > 0, p, 1.0), q, rival, term, np.where(r > 0, r, _FINEST**2))


def solve(
    polytope: Polytope,
    cells: Cells,
    sizes: Sizes,
    bounds: tuple[Floats, Floats],
    refine: bool,
    deadline: Deadline,
) -> Saddle | None:
    """None where the program does not fit in floating point."""
    program = ConicProgram()
    p = program.variables(sizes.p)
    q = _add_chances(program, p, polytope, sizes, bounds)
    v, terms = program.variables(np.array(sizes.value)), program.variables(sizes.term)
    program.add(program.COST, polytope.gaps, p)
    program.add(program.COST, 1.0, v)
    program.add(program.COST, cells.common, terms)

    rivals = program.nonnegatives(sizes.rival)
    program.add(rivals, 1.0, v)
    program.add(rivals, polytope.gaps[polytope.rivals], program.ONE)
    program.add(rivals[cells.signs.row], -cells.signs.entry, terms[cells.signs.column])

    # With T, Q and R scaled to about 1, the cone R² <= T·Q is T + Q >= |(T - Q, 2R)|.
    i = cells.decision
    cones = program.triples(np.stack((sizes.term, sizes.term, sizes.r / 2), axis=1))
    t, r = cones[:, :2], cones[:, 2]
    program.add(t, 1.0, terms[:, None])
    program.add(t, sizes.term[:, None] * [1, -1], q[i, None])
    program.add(r, cells.own, program.ONE)
    program.add(r, -1.0, p[i])
    for sign, reach in ((-1.0, polytope.up[i]), (1.0, polytope.down[i])):
        bounded = np.isfinite(reach)
        beyond_sizes = np.minimum(sizes.term / reach, np.maximum(sizes.r, 1.0))
        beyond = _nonnegative(program, beyond_sizes[bounded])
        program.add(r[bounded], sign, beyond)
        program.add(t[bounded], -reach[bounded, None], beyond[:, None])
    y = _add_multipliers(program, rivals, r, polytope, sizes)

    point = program.solve(sizes.value, refine, deadline)
    if point is None:
        return None
    prior = np.maximum(point.duals[rivals], 1e-300)
    masses = prior.sum() * cells.masses(prior / prior.sum())
    deltas = np.clip(-point.duals[r] / masses, -polytope.down[i], polytope.up[i])
    return Saddle(point.values[p], np.maximum(point.values[y], 0.0), prior / prior.sum(), deltas)


def _add_chances(
    program: ConicProgram, p: Ints, polytope: Polytope, sizes: Sizes, bounds: tuple[Floats, Floats]
) -> Ints:
    """Make p an allowed distribution. Returns variables for q/sizes.q, or 1 where that is 0/0."""
    floor, cap = bounds
    total = program.zeros(np.ones(1))
    program.add(total, 1.0, p)
    program.add(total, -1.0, program.ONE)
    free, capped = floor < cap, (floor < cap) & (cap < 1)
    for rows, which, sign, bound in (
        (program.zeros(sizes.p[~free]), ~free, 1.0, floor),
        (program.nonnegatives(sizes.p[free]), free, 1.0, floor),
        (program.nonnegatives(cap[capped]), capped, -1.0, cap),
    ):
        program.add(rows, sign, p[which])
        program.add(rows, -sign * bound[which], program.ONE)
    played, revealed, chance = Sparse.of(polytope.reveals.extra * (cap[:, None] > 0))
    seen = sizes.q > 0
    q_sizes = np.where(seen, sizes.q, 1.0)
    q, rows = program.variables(np.ones(len(p))), program.zeros(q_sizes)
    program.add(rows, -q_sizes, q)
    program.add(rows, np.where(seen, polytope.reveals.always, 1.0), program.ONE)
    program.add(rows[revealed], chance, p[played])
    return q


def _add_multipliers(
    program: ConicProgram, rivals: Ints, r: Ints, polytope: Polytope, sizes: Sizes
) -> Ints:
    """The variables y [n][J], each sized by the first row that it would overwhelm."""
    row, decision, entry = Sparse.of(polytope.rows)
    if not len(polytope.slack):
        return np.empty((len(rivals), 0), np.int64)
    r, r_sizes = r.reshape(len(rivals), -1), sizes.r.reshape(len(rivals), -1)
    y_sizes = sizes.rival[:, None] / polytope.slack
    np.minimum.at(y_sizes.T, row, np.maximum(r_sizes[:, decision], 1.0).T)
    y = _nonnegative(program, y_sizes)
    program.add(rivals[:, None], -polytope.slack, y)
    program.add(r[:, decision], -entry, y[:, row])
    return y


def _nonnegative(program: ConicProgram, sizes: Floats) -> Ints:
    variables = program.variables(sizes)
    program.add(program.nonnegatives(sizes), 1.0, variables)
    return variables
