"""Exploration for a linear bandit: the centred log-det design.

For features x [K][d] whose affine span has dimension r, and gap_a = max(means) - means_a,

    maximise  -<p, gap> + log det Cov_p(x)/(4γ)    over floor <= p <= cap.

Over the class "the estimate plus any affine function", under squared error, any p has

    V(p) = <p, gap> + max_a [ (x_a - x̄)ᵀ·Cov_p⁻¹·(x_a - x̄)/(4γ) - gap_a ]  >=  r/(4γ),

with equality at the optimum where no bound binds. With z = (1, x), Cov_p(x) has the determinant
of Σ p_a·z_a·z_aᵀ, and the quadratic form is z's leverage less 1.
"""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from gapweight.solvers import allowed, igw
from gapweight.solvers.certified import Certified
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.logdet import Program, maximise
from gapweight.solvers.design.span import Frame, frame, whiten

TOLERANCE = 1e-7
CURVE_TOLERANCE = 1.6e-4  # V is at most (4 + 2/r) tolerances over r/(4γ), so within 0.1 %.
_LEAST_SHARE = 1e-60  # The solver multiplies four leverages, each up to 1/share.
_LEAST_CAPPED_SHARE = 1e-12  # Taking less from an arm at its cap would be lost to round-off.
_FRAME_REACH = 1e4


class LinearBandit:
    """The program for features [K][d] and gaps [K], ready for any γ."""

    def __init__(
        self, features: Floats, gaps: Floats, floor: Floats, cap: Floats, deadline: Deadline
    ) -> None:
        coordinates = whiten(features, True, deadline)
        self.rank: int = coordinates.shape[1]
        self.points = np.column_stack((np.ones(len(gaps)), coordinates))
        self.gaps, self.floor, self.deadline = gaps, floor, deadline
        spare = 1 - allowed.total(floor)
        self.cap = np.where((cap >= _LEAST_SHARE) & (spare > 1e-14), cap, floor)
        self.reach = np.minimum(self.cap, floor + max(spare, 0.0))
        self.capped = bool(self.cap.min() < 1)
        self.bounded = self.capped or bool(floor.any())
        if self.bounded or self.rank == 0:
            self.greedy = allowed.fill(-gaps, floor, self.cap)
        else:
            self.greedy = np.zeros(len(gaps))
            self.greedy[gaps.argmin()] = 1.0
        self.marginal_gap = gaps.max(initial=0.0, where=self.greedy > floor)

    def solve(self, gamma: float) -> Certified:
        return next(self.path([gamma], TOLERANCE))

    def path(self, gammas: list[float], tolerance: float) -> Iterator[Certified]:
        """The optimum at each γ, in rising order. Each starts from those just before it."""
        framed_at = 0.0
        recent: deque[tuple[float, Floats]] = deque(maxlen=2)
        for gamma in gammas:
            if self.rank == 0:
                yield self._certify(self.greedy, np.ones(len(self.gaps)), gamma)
                continue
            rewards = self._rewards(gamma * (1 - 2 * tolerance))
            if recent and gamma > 10 * recent[-1][0]:
                recent.clear()
            if not recent or gamma > framed_at * _FRAME_REACH:
                basis, framed_at = frame(self.points, self._shares(rewards), self.deadline), gamma
            start = self._predict(recent, gamma) if recent else self._start(basis, rewards)
            program = Program(basis.points, rewards, self.floor, self.cap)
            design = maximise(program, start, tolerance, self.deadline)
            p = allowed.settle(design.probabilities, self.floor, self.cap)
            recent.append((gamma, p))
            yield self._certify(p, design.leverage if basis.spanned.all() else None, gamma)

    def _predict(self, recent: deque[tuple[float, Floats]], gamma: float) -> Floats:
        """Continue each 1/p as a straight line in γ, as it nearly is in inverse gap weighting."""
        (early, before), (late, p) = recent[0], recent[-1]
        if late < 1.001 * early:
            return p
        free = (p > self.floor) & ((p < self.cap) | (p == 1))
        moving = (free & (before > self.floor)).nonzero()[0]
        if len(moving) < 2:
            return p
        shares = p[moving]
        growth = (1 - shares / before[moving]) * ((gamma - late) / (late - early))
        mass = shares.sum()
        inverses = mass / shares * np.clip(1 + growth, 0.5, 100)
        return self._redistributed(p, moving, mass * igw.weigh(inverses - inverses.min(), 1.0))

    def _rewards(self, gamma: float) -> Floats:
        """-4γ·gap, measured from the last arm that greedy play fills, so that no digit is lost.

        Callers shade γ by the solver's tolerance. V subtracts 4γ·gap from a leverage of the same
        size, so at large γ the least shortfall in exploration would swamp it.
        """
        limit = 1 / (_LEAST_CAPPED_SHARE if self.capped else _LEAST_SHARE)
        rewards: Floats = 4 * gamma * (self.marginal_gap - self.gaps)
        return rewards.clip(-limit, limit)

    def _shares(self, rewards: Floats) -> Floats:
        """About the probability of each arm, should it be played."""
        shares = np.clip(1 / (1 - np.minimum(rewards, 0)), self.floor, self.reach)
        return np.where(self.reach >= _LEAST_SHARE, shares, 0.0)

    def _start(self, basis: Frame, rewards: Floats) -> Floats:
        """Greedy play, but with inverse gap weighting over a basis and the arms that pay for it."""
        p, pivots = self.greedy.copy(), basis.pivots
        payers = (p > self.floor).nonzero()[0]
        payers = payers[np.argsort(rewards[payers], kind="stable")]
        enough = np.cumsum((p - self.floor)[payers]).searchsorted(
            self._shares(rewards)[pivots].sum()
        )
        moving = np.union1d(pivots, payers[: enough + 1])
        gaps = rewards[moving].max() - rewards[moving]
        if not self.bounded:
            p[moving] = igw.weigh(gaps, 1.0)
            return p
        mass = p[moving].sum()
        shares = igw.weigh_within(gaps, mass, self.floor[moving] / mass, self.cap[moving] / mass)
        return self._redistributed(p, moving, mass * shares)

    def _redistributed(self, p: Floats, moving: Ints, guess: Floats) -> Floats:
        """p, with the mass of the arms `moving` shared about as in `guess`."""
        mass, p = p[moving].sum(), p.copy()
        floor, cap = self.floor[moving], self.cap[moving]
        shares = allowed.settle(guess / mass, floor / mass, cap / mass)
        p[moving] = np.clip(mass * shares, floor, cap)
        return p

    def _certify(self, p: Floats, leverage: Floats | None, gamma: float) -> Certified:
        expected_gap = float(p @ self.gaps)
        lower = max(self.rank / (4 * gamma), float(self.greedy @ self.gaps))
        if leverage is None:
            return Certified(p, expected_gap, math.inf, lower)
        worst = float(((leverage - 1) / (4 * gamma) - self.gaps).max())
        return Certified(p, expected_gap, max(expected_gap + worst, lower), lower)
