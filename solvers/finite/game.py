"""The DEC of a finite class: a matrix game, solved by row and column generation on HiGHS.

With G = regrets - γ·divergences, both [M][K]:

    minimise v  subject to  G·p <= v,  floor <= p <= cap,  sum(p) = 1.

The rows' duals are the least favourable prior μ. Few rows and columns matter, so HiGHS holds only
a working set of them, which grows until no row is violated and no column would help. The other
columns rest at their floor or, where tight caps fill thousands, at their cap. The value
max(G·p) and the bound min over p of μ·G·p are both taken from the original arrays.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gapweight.solvers import allowed
from gapweight.solvers.compiled import Bools, Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure
from gapweight.solvers.finite import pivoting, sampling
from gapweight.solvers.finite.allowance import Allowance
from gapweight.solvers.finite.working_set import WorkingSet

_TOLERANCE = 1e-10
_ACCEPTED_GAP = 1e-8
_DEPTHS = (1e9, 1e7, 1e5, 1e3)
"""Entries below -depth, in units of the value's size, are raised to it for HiGHS. That costs at
most 1/depth of probability for each decision. Each is tried if the one before ends badly."""
_FIRST = 50
"""The rows and columns to start with."""
_MOST_FILLED = 300
"""With more columns than this at their caps, a sample of the game says which they are."""
_MOST_FOLLOWED = 400
"""The most binding rows whose tableau is pivoted between two checks of the deadline."""


@dataclass(frozen=True)
class Game:
    regrets: Floats
    divergences: Floats
    floor: Floats
    cap: Floats

    def payoffs(self, p: Floats, gamma: float) -> Floats:
        """[M]: G·p."""
        return np.asarray(self.regrets @ p - gamma * (self.divergences @ p))

    def costs(self, prior: Floats, gamma: float) -> Floats:
        """[K]: μ·G."""
        rows = np.flatnonzero(prior)
        return np.asarray(prior[rows] @ self.block(rows, gamma))

    @cached_property
    def allowance(self) -> Allowance:
        return Allowance(self.floor, self.cap)

    def least(self, costs: Floats) -> float:
        """The least <p, costs> over the allowed p."""
        return float(costs @ self.allowance.cheapest(*self.allowance.order(costs)))

    def block(self, rows: Ints, gamma: float) -> Floats:
        """Those rows of G."""
        return np.asarray(self.regrets[rows] - gamma * self.divergences[rows])


class Equilibrium(NamedTuple):
    p: Floats
    prior: Floats
    value: float
    lower: float


class GameSolver:
    """Solves one game at any γ."""

    def __init__(self, game: Game, deadline: Deadline) -> None:
        self.game, self.deadline, self.room = game, deadline, game.allowance.room
        even = game.floor + self.room * (game.allowance.spare / (allowed.total(self.room) or 1.0))
        self.even_regrets, self.even_divergences = game.regrets @ even, game.divergences @ even

    def solve(self, gamma: float) -> Equilibrium:
        unit, found = self._unit(gamma), []
        for depth in _DEPTHS:
            try:
                found.append(self._generate(gamma, unit, depth))
            except SolverFailure:
                if depth == _DEPTHS[-1] and not found:
                    raise
            if found and found[-1].value - found[-1].lower <= _ACCEPTED_GAP * unit:
                break
        best = min(found, key=lambda each: each.value)
        proof = max(found, key=lambda each: each.lower)
        return Equilibrium(best.p, proof.prior, best.value, min(proof.lower, best.value))

    def curve(self, gammas: list[float]) -> Iterator[Equilibrium]:
        """Each γ starts from the vertex of the one before, and afresh if that proves nothing."""
        found = None
        for gamma in gammas:
            found = (found and self._follow(gamma, found)) or self.solve(gamma)
            yield found

    def _unit(self, gamma: float) -> float:
        """The size of the value, within a factor of about K."""
        even_value = (self.even_regrets - gamma * self.even_divergences).max()
        return max(float(self.even_regrets.max()), abs(float(even_value)), 1e-300)

    def _scaled(self, rows: Ints, gamma: float, unit: float, depth: float) -> Floats:
        return np.maximum(self.game.block(rows, gamma), -depth * unit) / unit

    def _generate(self, gamma: float, unit: float, depth: float) -> Equilibrium:
        """Vertices jump about, so violated rows are ranked at a `centre` that trails them."""
        game, centre = self.game, self.even_regrets - gamma * self.even_divergences
        rows = _largest(centre, np.full(len(centre), True), min(_FIRST, 2 * len(self.room)))
        block = self._scaled(rows, gamma, unit, depth)
        columns, base = self._start(block)
        lp = WorkingSet(base, game.floor, game.cap, self.deadline)
        direction = np.where(base > game.floor, 1.0, -1.0) * (self.room > 0)
        while len(rows) or len(columns):
            lp.add_columns(columns)
            lp.add_rows(rows, block)
            vertex = lp.solve()
            p = allowed.settle(vertex.p, game.floor, game.cap)
            payoffs = game.payoffs(p, gamma)
            centre = min((centre + s * (payoffs - centre) for s in (0.1, 0.3, 1.0)), key=np.max)
            violated = payoffs > unit * (vertex.value + _TOLERANCE)
            gains = direction * vertex.reduced_costs
            helpful = gains > _TOLERANCE
            violated[lp.rows] = helpful[lp.columns] = False
            rows = _largest(centre + 0.3 * payoffs, violated, 20 + len(lp.rows) // 4)
            columns = _largest(gains, helpful, 20 + len(lp.columns) // 4)
            block = self._scaled(rows, gamma, unit, depth)
        # A speck of weight on a huge divergence can spoil the bound, so also try without specks.
        specks = (0.0, 1e-7) if ((vertex.duals > 0) & (vertex.duals <= 1e-7)).any() else (0.0,)
        priors = [self._prior(lp.rows, vertex.duals, speck) for speck in specks]
        lowers = [game.least(game.costs(prior, gamma)) for prior in priors]
        return Equilibrium(p, priors[int(np.argmax(lowers))], float(payoffs.max()), max(lowers))

    def _start(self, block: Floats) -> tuple[Ints, Floats]:
        """The first columns for these rows of G, and where the other columns rest."""
        allowance = self.game.allowance
        order, full = allowance.order(block.mean(axis=0))
        if full <= _MOST_FILLED:
            return order[: full + 1 + _FIRST], allowance.floor
        return sampling.narrow(block, allowance, self.deadline)

    def _follow(self, gamma: float, start: Equilibrium) -> Equilibrium | None:
        """Pivot among the rows and columns nearest to mattering, until the two bounds meet."""
        game, unit, (p, prior, _, _) = self.game, self._unit(gamma), start
        rows = columns = np.empty(0, np.int64)
        for _ in range(8):
            self.deadline.check()
            payoffs, costs = game.payoffs(p, gamma), game.costs(prior, gamma)
            value, lower = float(payoffs.max()), game.least(costs)
            if value - lower <= _TOLERANCE * unit:
                return Equilibrium(p, prior, value, min(lower, value))
            if (binding := int(np.count_nonzero(prior))) > _MOST_FOLLOWED:
                break
            rows = _grown(rows, prior > 0, payoffs, 20 + 2 * binding)
            inside = (p > game.floor) & (p < game.cap)
            margin = costs[inside].mean() if inside.any() else costs[p.argmax()]
            promise = np.where(p > game.floor, costs - margin, margin - costs)
            columns = _grown(columns, inside, promise, 20 + binding)
            block, x = self._scaled(rows, gamma, unit, _DEPTHS[0]), (p - game.floor)[columns]
            fixed = p.copy()
            fixed[columns] = game.floor[columns]
            x, duals = pivoting.reoptimise(
                block[:, columns], -(block @ fixed), self.room[columns], x, prior[rows] > 0
            )
            if not (np.abs(x).max() < 2 and 0.5 / len(rows) < duals.max() < 2):
                break
            fixed[columns] += x
            p, prior = allowed.settle(fixed, game.floor, game.cap), self._prior(rows, duals, 0.0)
        return None

    def _prior(self, rows: Ints, duals: Floats, speck: float) -> Floats:
        prior = np.zeros(len(self.even_regrets))
        prior[rows] = np.where(duals > speck, duals, 0.0)
        return np.asarray(prior / prior.sum())


def _largest(scores: Floats, wanted: Bools, count: int) -> Ints:
    """Up to `count` of the positions wanted, with the largest scores."""
    positions = np.flatnonzero(wanted)
    if len(positions) <= count:
        return positions
    return positions[np.argpartition(-scores[positions], count)[:count]]


def _grown(held: Ints, needed: Bools, scores: Floats, count: int) -> Ints:
    """The positions held or needed, and `count` more. Later rounds add only half as many."""
    needed[held] = True
    needed[_largest(scores, ~needed, count // 2 if len(held) else count)] = True
    return np.flatnonzero(needed)
