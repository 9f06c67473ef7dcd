"""The DEC of a finite class: a matrix game, solved by row and column generation on HiGHS.

With G = regrets - γ·divergences, both [M][K]:

    minimise v  subject to  G·p <= v,  floor <= p <= cap,  sum(p) = 1.

The rows' duals are the least favourable prior μ. Few rows and columns matter, so HiGHS holds only
a working set of them, which grows until no row is violated and no column would help. The value
max(G·p) and the bound min over p of μ·G·p are both taken from the original arrays.
"""

from dataclasses import dataclass

import numpy as np

from gapweight.solvers import simplex
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure
from gapweight.solvers.working_set import Basis, WorkingSet

_TOLERANCE = 1e-10
_ACCEPTED_GAP = 1e-7
_DEPTHS = (1e9, 1e7, 1e5, 1e3)
"""Entries below -depth, in units of the value's size, are raised to it for HiGHS. That costs at
most 1/depth of probability for each decision. Each is tried if the one before ends badly."""


@dataclass(frozen=True)
class Game:
    regrets: Floats
    divergences: Floats
    floor: Floats
    cap: Floats

    def payoffs(self, p: Floats, gamma: float) -> Floats:
        """[M]: G·p."""
        return np.asarray(self.regrets @ p - gamma * (self.divergences @ p))

    def guarantee(self, prior: Floats, gamma: float) -> float:
        """The least μ·G·p over the allowed p, which no allowed p's worst case can be below."""
        rows = np.flatnonzero(prior)
        costs = prior[rows] @ self.block(rows, gamma)
        return float(costs @ simplex.fill(-costs, self.floor, self.cap))

    def block(self, rows: Ints, gamma: float) -> Floats:
        """Those rows of G."""
        return self.regrets[rows] - gamma * self.divergences[rows]


@dataclass(frozen=True)
class Equilibrium:
    p: Floats
    prior: Floats
    value: float
    lower: float
    basis: Basis | None
    """Where a solve at a nearby γ can start."""


class GameSolver:
    """Solves one game at any γ."""

    def __init__(self, game: Game, deadline: Deadline) -> None:
        self.game, self.deadline = game, deadline
        self.room = game.cap - game.floor
        self.spare = min(max(1 - simplex.total(game.floor), 0.0), simplex.total(self.room))
        self.even = simplex.fill(np.zeros(len(self.room)), game.floor, game.cap)
        self.even_regrets = game.regrets @ self.even
        self.even_divergences = game.divergences @ self.even

    def solve(self, gamma: float, start: Basis | None = None) -> Equilibrium:
        """The equilibrium at γ. `start` changes only the time, and the choice among ties."""
        payoffs = self.even_regrets - gamma * self.even_divergences
        worst = int(payoffs.argmax())
        unit = max(float(self.even_regrets.max()), abs(float(payoffs[worst])), 1e-300)
        found = []
        for depth in _DEPTHS:
            try:
                found.append(self._generate(gamma, unit, depth, worst, start))
            except SolverFailure:
                if depth == _DEPTHS[-1] and not found:
                    raise
            if found and found[-1].value - found[-1].lower <= _ACCEPTED_GAP * unit:
                break
            start = None
        best = min(found, key=lambda each: each.value)
        proof = max(found, key=lambda each: each.lower)
        return Equilibrium(
            best.p, proof.prior, best.value, min(proof.lower, best.value), best.basis
        )

    def _generate(
        self, gamma: float, unit: float, depth: float, worst: int, start: Basis | None
    ) -> Equilibrium:
        game = self.game

        def scaled(rows: Ints) -> Floats:
            return np.maximum(game.block(rows, gamma), -depth * unit) / unit

        lp = WorkingSet(game.floor, self.room, self.spare, self.deadline)
        if start is None:
            rows = np.array([worst])
            first = scaled(rows)
            lp.add_columns(self._first_columns(first[0]))
            lp.add_rows(rows, first)
        else:
            lp.restore(start, scaled(start.rows))
        while True:
            vertex = lp.solve()
            p = simplex.settle(vertex.p, game.floor, game.cap)
            payoffs = game.payoffs(p, gamma)
            excess = payoffs - unit * (vertex.value + _TOLERANCE)
            rows = _largest(excess, lp.rows, _batch(len(lp.rows)))
            gains = np.where(self.room > 0, -vertex.reduced_costs - _TOLERANCE, 0.0)
            columns = _largest(gains, lp.columns, _batch(len(lp.columns)))
            if not (len(rows) or len(columns)):
                break
            lp.add_columns(columns)
            lp.add_rows(rows, scaled(rows))
        lower, prior = self._best_prior(lp.rows, vertex.duals, gamma)
        return Equilibrium(p, prior, float(payoffs.max()), lower, lp.basis())

    def _first_columns(self, costs: Floats) -> Ints:
        """The cheapest columns, and enough of them to hold all the probability."""
        order = np.argsort(costs, kind="stable")
        enough = int(np.searchsorted(np.cumsum(self.room[order]), self.spare)) + 1
        return order[: enough + _ALL_COLUMNS]

    def _best_prior(self, rows: Ints, duals: Floats, gamma: float) -> tuple[float, Floats]:
        """The duals as a prior. A tiny weight on a huge divergence may spoil it, so try without."""
        priors = []
        for least in (0.0, 1e-7) if ((duals > 0) & (duals <= 1e-7)).any() else (0.0,):
            prior = np.zeros(len(self.game.regrets))
            prior[rows] = np.where(duals > least, duals, 0.0)
            prior /= prior.sum()
            priors.append((self.game.guarantee(prior, gamma), prior))
        return max(priors, key=lambda pair: pair[0])


_ALL_COLUMNS = 10


def _batch(held: int) -> int:
    """How many rows or columns to add. It grows, so that a large set needs few rounds."""
    return 10 + held // 4


def _largest(scores: Floats, held: Ints, count: int) -> Ints:
    """The positions of up to `count` of the largest positive scores, leaving out those `held`."""
    scores[held] = 0.0
    positive = np.flatnonzero(scores > 0)
    if len(positive) <= count:
        return positive
    return positive[np.argpartition(-scores[positive], count)[:count]]
