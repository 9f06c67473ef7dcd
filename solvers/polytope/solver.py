"""The DEC of a polytope: the cone program's answer, certified from the original numbers.

Clarabel only proposes. Every candidate p is scored by `polytope.worst_case`, which is a bound
whatever Clarabel did, and greedy play and inverse gap weighting are always among the candidates.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gapweight.solvers import allowed, igw
from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.polytope import program
from gapweight.solvers.polytope.bounds import Cells, Polytope, balanced, guarantee, worst_case
from gapweight.solvers.polytope.program import Saddle, Sizes

_PASSES = 4
_CLOSE = 1e-3
"""The program is rescaled and solved again until value and lower are this close, relatively."""
_NUDGES = (0.0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3)


class Certified(NamedTuple):
    p: Floats
    expected_gap: float
    value: float
    """Infinite where no bound is proven."""
    lower: float


class ConeSolver:
    """Solves one polytope, within `bounds` (floor, cap) on p, at any γ."""

    def __init__(
        self, polytope: Polytope, bounds: tuple[Floats, Floats], deadline: Deadline
    ) -> None:
        self.polytope, self.bounds, self.deadline = polytope, bounds, deadline
        self.cells = Cells.of(polytope)
        self.no_y = np.zeros((len(polytope.rivals), len(polytope.slack)))
        ranks = -np.unique(polytope.gaps, return_inverse=True)[1].astype(float)
        ranks[polytope.rivals] += 0.5
        self.greedy = allowed.settle(allowed.fill(ranks, *bounds), *bounds)

    def solve(self, gamma: float) -> Certified:
        with np.errstate(all="ignore"):  # Overflow only makes a candidate lose.
            return self._solve(gamma)

    def _solve(self, gamma: float) -> Certified:
        polytope, cells, gaps = self.polytope, self.cells, self.polytope.gaps
        weighted = self._weighted(gamma)
        best = self._best(gamma, (self.greedy, np.inf), (self.greedy, weighted), self.no_y)
        lower = float(self.greedy @ gaps)  # The estimate is itself a member.
        guess = weighted
        for attempt in range(_PASSES):
            if best[1] <= lower * (1 + 1e-12):
                break
            size = best[1] if np.isfinite(best[1]) else float(weighted @ gaps) + len(gaps) / gamma
            sizes = Sizes.near(polytope, cells, gamma, guess, size)
            saddle = program.solve(polytope, cells, sizes, self.bounds, attempt > 0, self.deadline)
            if saddle is None:
                break
            found = allowed.settle(saddle.p, *self.bounds)
            best = self._best(gamma, best, self._repairs(found, guess), saddle.y)
            lower = max(lower, self._lower(gamma, saddle))
            if best[1] <= lower * (1 + _CLOSE):
                break
            guess = np.maximum(found, weighted)
        p, value = best
        return Certified(p, float(p @ gaps), value, min(lower, value))

    def _weighted(self, gamma: float) -> Floats:
        """Inverse gap weighting at η = 4γ, or at a smaller η for as long as that is better."""
        eta, best, least = 4 * gamma, None, np.inf
        while True:
            p = allowed.settle(
                igw.weigh_within(self.polytope.gaps, eta, *self.bounds), *self.bounds
            )
            value = worst_case(self.polytope, self.cells, gamma, p, self.no_y)
            if best is not None and not value < least * (1 - _CLOSE):
                return best
            eta, best, least = eta / 8, p, value

    def _best(
        self, gamma: float, best: tuple[Floats, float], candidates: Iterable[Floats], y: Floats
    ) -> tuple[Floats, float]:
        """The p with the least certificate, and that. A near tie goes to the earlier one."""
        for p in candidates:
            closed = balanced(self.polytope, self.cells, p, y, self.bounds[1] == 0)
            value = worst_case(self.polytope, self.cells, gamma, p, closed)
            if value < best[1] * (1 - 1e-6) or np.isinf(best[1]):
                best = p, value
        return best

    def _repairs(self, p: Floats, guess: Floats) -> Iterator[Floats]:
        """p without its specks, and then p itself, each with its small entries raised by steps.

        A term goes as 1/q, so round-off downwards in a small entry costs far more than upwards.
        """
        floor = self.bounds[0]
        clean = np.where(p - floor < 1e-6 * guess, floor, p)
        for base, step in ((clean, clean - floor), (p, p + guess)):
            for nudge in _NUDGES:
                yield allowed.settle(base + nudge * step * (p < 0.05), *self.bounds)

    def _lower(self, gamma: float, saddle: Saddle) -> float:
        """The dual's value, less twice what its members gain by round-off outside the rows."""
        polytope, (_, y, prior, deltas) = self.polytope, saddle
        excess = 0.0
        if y.size:
            outside = deltas.reshape(len(prior), -1) @ polytope.rows.T - polytope.slack
            excess = 2 * float(prior @ (y * np.maximum(outside, 0.0)).sum(axis=1))
        values = [
            guarantee(polytope, self.cells, gamma, prior, deltas * (1 - nudge), self.bounds)
            for nudge in _NUDGES
        ]
        return float(np.fmax.reduce([0.0, *(np.array(values) - excess)]))
