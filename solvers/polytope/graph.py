"""The adversary for a box of means, where playing one arm may reveal others.

With no rows, each arm's worst δ has a closed form: upward for the rival, and downward for the rest.
So there are two terms for each arm, whatever the rival. `bounds` defines the symbols.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gapweight.solvers.compiled import Floats, Ints, kernel, vector_kernel
from gapweight.solvers.polytope import bounds
from gapweight.solvers.polytope.bounds import Decisions
from gapweight.solvers.polytope.interior import Adversary, Local, Target

_SIDES = np.array([[1.0], [-1.0]])
_SPARSE, _FEW = 0.2, 100
"""With more than this share of its entries nonzero, plus a few, a graph goes faster as dense."""


class Reveals(NamedTuple):
    """q = always + extra·p, with `extra` [K][K] by the arm revealed and then the arm played."""

    always: Floats
    starts: Ints
    """[K + 1]: where each row of `extra` starts among its nonzeros."""
    played: NDArray[np.uint32]
    """Their columns."""
    chances: Floats
    """Their values."""

    @classmethod
    def of(cls, graph: Floats) -> "Reveals":
        """From the chances [K][K] that playing i reveals j."""
        always, size = graph.min(axis=0), len(graph)
        revealed, played = np.divmod(np.flatnonzero((graph > always).T), size)
        starts, chances = revealed.searchsorted(np.arange(size + 1)), graph[played, revealed]
        return cls(always, starts, played.astype(np.uint32), chances - always[revealed])

    def under(self, p: Floats) -> Floats:
        return self.always + self.times(p)

    def times(self, p: Floats) -> Floats:
        return _times(self.starts, self.played, self.chances, p)

    def transposed_times(self, y: Floats) -> Floats:
        return _transposed_times(self.starts, self.played, self.chances, y)


class Graph(Adversary):
    """Arrays [2][K] hold each arm's term as the rival, and then as one of the rest."""

    def __init__(self, decisions: Decisions, reveals: Reveals, gamma: float) -> None:
        super().__init__(decisions, gamma)
        self.reveals, self.reach = reveals, np.stack((decisions.up, decisions.down))
        size, self.dense = len(reveals.always), None
        if len(reveals.played) > _SPARSE * size**2 + _FEW:
            self.dense = csr_array(reveals[:0:-1], shape=(size, size)).toarray()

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
        self.seen = self.reveals.transposed_times(errors) + errors @ self.reveals.always
        self.bends = np.where((sizes < self.reach) & (q > 0), self.masses / (2 * gamma * q), 0.0)
        self.by_p, self.by_q = -sizes.sum(axis=0), squares[1] - squares[0]
        """[K]: the slopes of an arm's term as the rival, less those of its other term."""
        self.values = sups - self.decisions.gaps[rivals]
        return Local(self.values)

    def rises(self, dp: Floats) -> Floats:
        by_arm = self.by_p * dp + self.by_q * self.reveals.times(dp)
        return np.asarray(by_arm[self.decisions.rivals])

    def slopes(self, weights: Floats) -> Floats:
        weights = self._by_arm(weights)
        return np.asarray(self.by_p * weights + self.reveals.transposed_times(self.by_q * weights))

    def hessian(self, weights: Floats) -> Floats:
        """Each term bends along dp_i + 2γ·δ_i·dq_i, unless the box stops it."""
        weights, coupling = self._by_arm(weights), 2 * self.gamma * self.delta
        pp = self.bends.sum(axis=0) + weights * self.by_p * self.by_p
        pq = (self.bends * coupling).sum(axis=0) + weights * self.by_p * self.by_q
        qq = (self.bends * coupling * coupling).sum(axis=0) + weights * self.by_q * self.by_q
        if self.dense is None:
            return _sparse_form(*self.reveals[1:], pp, pq, qq)
        crossed, rooted = pq[:, None] * self.dense, np.sqrt(qq)[:, None] * self.dense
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


@vector_kernel
def _times(starts: Ints, played: NDArray[np.uint32], chances: Floats, p: Floats) -> Floats:
    q = np.empty(len(p))
    for i in range(len(p)):
        total = 0.0
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += chances[k] * p[played[k]]
        q[i] = total
    return q


@kernel
def _transposed_times(
    starts: Ints, played: NDArray[np.uint32], chances: Floats, y: Floats
) -> Floats:
    sums = np.zeros(len(y))
    for i in range(len(y)):
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            sums[played[k]] += chances[k] * y[i]
    return sums


@kernel
def _sparse_form(
    starts: Ints, played: NDArray[np.uint32], chances: Floats, pp: Floats, pq: Floats, qq: Floats
) -> Floats:
    """The upper triangle of Σ_i pp_i·p_i² + 2·pq_i·p_i·q_i + qq_i·q_i², for q = extra·p."""
    matrix = np.zeros((len(pp), len(pp)))
    for i in range(len(pp)):
        matrix[i, i] += pp[i]
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j, weight = played[k], qq[i] * chances[k]
            matrix[min(i, j), max(i, j)] += (1 + (i == j)) * pq[i] * chances[k]
            for m in range(k, np.uint64(starts[i + 1])):
                matrix[j, played[m]] += weight * chances[m]
    return matrix
