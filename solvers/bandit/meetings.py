"""The graph of which arms have shared a period, where each cell has a weight w.

Its Laplacian takes x [K] to Σ_j w·(x_a - the period's weighted mean of x). Where most arms have met
a few busy ones, passes over the cells solve it and compare them, and no K × K matrix is formed.
Where arms replace one another in a chain, the Laplacian is a narrow band, and `chain` takes over.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, Words, kernel

if TYPE_CHECKING:
    from gapweight.solvers.bandit.chain import Chain

_GRADIENT_STEPS = 25
_HUBS = 3  # The arms with the most traffic, such as former leaders, which link the others.


class Meetings:
    """For cells sorted by period: where each period's `ends` [J], and each cell's `arm`."""

    def __init__(self, ends: Words, arm: Words, arms: int) -> None:
        self._ends, self._arm, self._arms = ends, arm, arms

    def solve(self, weights: Floats, ridge: Floats, score: Floats) -> Floats:
        """The x [K] at which the Laplacian of x, plus ridge·x, is the score."""
        work = np.zeros((5, self._arms))  # Allocated here, since that is slow to compile.
        if _descend(self._ends, self._arm, weights, ridge, score, work) or not self._chain:
            return np.asarray(work[0])
        return self._chain.solve(weights, ridge, score)

    def counts(self, weights: Floats, exposure: Floats, leader: int) -> Floats:
        """[K], such that 1/count_a + 1/count_leader bounds the variance of their contrast.

        The leader keeps its `exposure` [K], the sum of its weights, so the doubt lies with the
        challenger, which is the arm that needs traffic to remove it.
        """
        busiest = (-exposure).argsort()[:_HUBS]
        hubs = np.append(leader, busiest[busiest != leader])
        found, shared = np.zeros(self._arms), np.zeros((len(hubs), self._arms))
        _through_hubs(self._ends, self._arm, weights, hubs, shared, found)
        if not found.all() and self._leaves_out_a_meeting(weights, found) and self._chain:
            found = np.maximum(found, self._chain.precisions(weights, leader))
        _as_counts(found, exposure, leader)
        return found

    def _leaves_out_a_meeting(self, weights: Floats, precisions: Floats) -> bool:
        lengths = np.diff(self._edges())
        met = (lengths > 1).repeat(lengths) & (weights > 0)
        return not precisions[self._arm[met]].all()

    def _edges(self) -> Ints:
        return np.append(0, self._ends.view(np.int64))

    @cached_property
    def _chain(self) -> "Chain | None":
        from gapweight.solvers.bandit import chain  # SciPy is slow to import, and seldom needed.

        return chain.find(self._edges(), self._arm.view(np.int64), self._arms)


@kernel
def _descend(
    ends: Words, arm: Words, weights: Floats, ridge: Floats, score: Floats, work: Floats
) -> bool:
    """Conjugate gradients for the x that is the first row of `work` [5][K]. True if they ended."""
    arms = len(score)
    x, residual, direction, image, diagonal = work[0], work[1], work[2], work[3], work[4]
    for i in range(len(arm)):
        diagonal[arm[i]] += weights[i]
    size = 0.0
    for a in range(arms):
        residual[a] = score[a]
        direction[a] = score[a] / (diagonal[a] + ridge[a])
        size += score[a] * direction[a]
    enough = max(1e-5 * size, 1e-300)
    for _ in range(_GRADIENT_STEPS):
        if not size > enough:
            return True
        for a in range(arms):
            image[a] = (diagonal[a] + ridge[a]) * direction[a]
        start = np.uint64(0)
        for end in ends:
            total = mean = 0.0
            for i in range(start, end):
                total, mean = total + weights[i], mean + weights[i] * direction[arm[i]]
            mean /= max(total, 1e-300)
            for i in range(start, end):
                image[arm[i]] -= weights[i] * mean
            start = end
        curvature, before, size = 0.0, size, 0.0
        for a in range(arms):
            curvature += direction[a] * image[a]
        if not curvature > 1e-13 * before:  # Only round-off is left.
            return True
        for a in range(arms):
            x[a] += before / curvature * direction[a]
            residual[a] -= before / curvature * image[a]
            size += residual[a] * residual[a] / (diagonal[a] + ridge[a])
        for a in range(arms):
            direction[a] = residual[a] / (diagonal[a] + ridge[a]) + size / before * direction[a]
    return not size > enough


@kernel
def _through_hubs(
    ends: Words,
    arm: Words,
    weights: Floats,
    hubs: Ints,
    shared: Floats,
    precisions: Floats,
) -> None:
    """Fill the precision [K] of each contrast with the first of the `hubs`, by paths among them.

    Two arms compare directly with a precision of Σ_j (1/w_a + 1/w_c)⁻¹, and variances add along a
    path. `shared` [hubs][K] is room for the direct precisions. Both arrays start at 0.
    """
    for h in range(len(hubs)):
        start, direct, hub = np.uint64(0), shared[h], np.uint64(hubs[h])
        for end in ends:
            own = 0.0
            for i in range(start, end):
                own = weights[i] if arm[i] == hub else own
            for i in range(start, end if own > 0 else start):
                direct[arm[i]] += weights[i] * (own / (weights[i] + own))
            start = end
    precisions[hubs[0]] = np.inf
    for _ in hubs:
        for h in range(len(hubs)):
            for a in range(len(precisions)):
                precisions[a] = max(precisions[a], 1 / (1 / shared[h, a] + 1 / precisions[hubs[h]]))


@kernel
def _as_counts(precisions: Floats, exposure: Floats, leader: int) -> None:
    """In place. A precision of 0 stays 0."""
    for a in range(len(precisions)):
        if precisions[a] > 0:
            precisions[a] = min(1 / max(1 / precisions[a] - 1 / exposure[leader], 0.0), exposure[a])
