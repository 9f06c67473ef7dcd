"""The adversary for a box of means, where playing one arm may reveal others.

With no rows, each arm's worst δ has a closed form: upward for the rival, and downward for the rest.
So there are two terms for each arm, whatever the rival. `bounds` defines the symbols.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapweight.solvers.compiled import Floats, Ints, kernel
from gapweight.solvers.polytope import bounds
from gapweight.solvers.polytope.bounds import Decisions
from gapweight.solvers.polytope.interior import Adversary, Local, Target

_SIDES = np.array([[1.0], [-1.0]])
_SPARSE, _FEW = 0.2, 100
"""With more than this share of its entries nonzero, plus a few, a graph goes faster as dense."""


class Reveals(NamedTuple):
    """q = always + extra·p."""

    always: Floats
    """[K]"""
    extra: Floats
    """[K][K], by the arm revealed and then the arm played."""
    starts: Ints
    """[K + 1]: where each row's part of `played` starts."""
    played: NDArray[np.uint32]
    """The columns of the nonzeros of `extra`."""

    @classmethod
    def of(cls, chances: Floats) -> "Reveals":
        """From chances [K][K] that playing i reveals j."""
        always, size = chances.min(axis=0), len(chances)
        extra = np.subtract(chances.T, always[:, None], order="C")
        places = np.flatnonzero(extra > 0)
        return cls(
            always,
            extra,
            places.searchsorted(size * np.arange(size + 1)),
            (places % size).astype(np.uint32),
        )

    def under(self, p: Floats) -> Floats:
        return np.asarray(self.always + self.extra @ p)


class Graph(Adversary):
    """Arrays [2][K] hold each arm's term as the rival, and then as one of the rest."""

    def __init__(self, decisions: Decisions, reveals: Reveals, gamma: float) -> None:
        super().__init__(decisions, gamma)
        self.reveals, self.reach = reveals, np.stack((decisions.up, decisions.down))
        self.shown = reveals.extra[decisions.rivals]
        """[n][K]: what reveals each rival."""

    def plain_worst_case(self, p: Floats) -> float:
        """V(p) itself."""
        return bounds.worst_case(self.decisions, p, self._worst(p, self.reveals.under(p))[1])

    def guarantee(self) -> float:
        rivals = self.decisions.rivals
        prior, own = self.masses[0, rivals], self.delta[0, rivals]
        return bounds.guarantee(self.decisions, prior, own, self.moved, self.seen)

    def linearise(self, p: Floats, prior: Floats) -> Local:
        rivals, gamma, q = self.decisions.rivals, self.gamma, self.reveals.under(p)
        sizes, sups = self._worst(p, q)
        own = self._by_arm(prior / prior.sum())
        self.delta, self.masses = _SIDES * sizes, np.stack((own, _others(own)))
        squares = gamma * sizes * sizes
        errors = (self.masses * squares).sum(axis=0)
        self.moved = (self.masses * self.delta).sum(axis=0)
        self.seen = errors @ self.reveals.extra + errors @ self.reveals.always
        self.bends = np.where((sizes < self.reach) & (q > 0), self.masses / (2 * gamma * q), 0.0)
        self.by_p, self.by_q = -sizes.sum(axis=0), squares[1] - squares[0]
        """[K]: the slopes of an arm's term as the rival, less those of its other term."""
        slopes = self.shown * self.by_q[rivals, None]
        slopes[np.arange(len(rivals)), rivals] += self.by_p[rivals]
        self.values = sups - self.decisions.gaps[rivals]
        return Local(self.values, slopes.T)

    def hessian(self, weights: Floats) -> Floats:
        """Each term bends along dp_i + 2γ·δ_i·dq_i, unless the box stops it."""
        weights, coupling = self._by_arm(weights), 2 * self.gamma * self.delta
        pp = self.bends.sum(axis=0) + weights * self.by_p * self.by_p
        pq = (self.bends * coupling).sum(axis=0) + weights * self.by_p * self.by_q
        qq = (self.bends * coupling * coupling).sum(axis=0) + weights * self.by_q * self.by_q
        _, extra, starts, played = self.reveals
        if len(played) < _SPARSE * extra.size + _FEW:
            return _sparse_form(extra, starts, played, pp, pq, qq)
        crossed, rooted = pq[:, None] * extra, np.sqrt(qq)[:, None] * extra
        return np.asarray(rooted.T @ rooted + crossed + crossed.T + np.diag(pp))

    def aim(self, target: Target) -> tuple[Floats, Floats]:
        return self.values, -self.moved - self.seen

    def _worst(self, p: Floats, q: Floats) -> tuple[Floats, Floats]:
        """The size of each δ [2][K], and each rival's sup [n]."""
        sizes, terms = bounds.box_terms(np.stack((_others(p), p)), self.gamma * q, self.reach)
        return sizes, (terms[0] + _others(terms[1]))[self.decisions.rivals]

    def _by_arm(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.decisions.rivals, values, self.reach.shape[1]))


@kernel
def _others(values: Floats) -> Floats:
    """The sum of all but each one. Taking it from the total would lose the rest beside it."""
    sums, before, after = np.zeros(len(values)), 0.0, 0.0
    for i in range(len(values)):
        sums[i] += before
        sums[-1 - i] += after
        before, after = before + values[i], after + values[-1 - i]
    return sums


@kernel
def _sparse_form(
    extra: Floats, starts: Ints, played: NDArray[np.uint32], pp: Floats, pq: Floats, qq: Floats
) -> Floats:
    """The upper triangle of Σ_i pp_i·p_i² + 2·pq_i·p_i·q_i + qq_i·q_i², for q = extra·p."""
    matrix = np.zeros(extra.shape)
    for i in range(len(extra)):
        matrix[i, i] += pp[i] + pq[i] * extra[i, i]
        arms, chances = played[starts[i] : starts[i + 1]], extra[i]
        for k in range(len(arms)):
            j = arms[k]
            matrix[min(i, j), max(i, j)] += pq[i] * chances[j]
            row, weight = matrix[j], qq[i] * chances[j]
            for m in arms[k:]:
                row[m] += weight * chances[m]
    return matrix
