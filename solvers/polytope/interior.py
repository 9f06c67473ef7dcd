"""A primal-dual interior-point method for the least, over allowed p, of <p, gaps> + max_a φ_a(p).

φ_a is the rival a's worst case, which is convex, and the prior μ holds the multipliers of the
rivals. Each x, which is a distance of p from a floor or a cap, or a μ_a, has a partner z: the
bound's multiplier, or how far φ_a is below the max. Mehrotra's steps take every x·z to 0 together.
The adversary's own unknowns move in the same Newton step, and are eliminated from it.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dsyr, dtrsv
from scipy.linalg.lapack import dpotrf

from gapweight.solvers.compiled import Floats, kernel
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.polytope.bounds import Decisions

_HELD = 1e250  # The stiffness of a probability whose floor is its cap.
_LONG_STEP = 0.4


class Target(NamedTuple):
    """What a step aims at. By default the optimum itself, which tells how far it is safe to aim."""

    product: float = 0.0
    """Each x·z."""
    kept: float = 0.0
    """That, as a share of today's."""
    foresight: float = 0.0
    """The share of the last step's second-order terms that is made up for."""

    @classmethod
    def after(
        cls, gap: float, predicted: float, length: float, least: float, pairs: int, *, bold: bool
    ) -> "Target":
        """Mehrotra's, from the gap after `length` of the default step. It is at least `least`.

        Among very many pairs a few always cut that step short, which a `bold` target discounts.
        """
        most, trust = (0.5, length**0.3) if bold else (1.0, length)
        kept = min(max(min(predicted / gap, most) ** 2, 0.003, least / gap), 1.0)
        return cls(kept * gap / pairs, kept, trust * (1 - kept) ** 0.5)


def step_length(fall: float, reach: float = 0.95) -> float:
    """How much of a step to take, if all of it would take `fall` of something that is positive."""
    return 1 / max(fall / reach, 1.0)


class Local(NamedTuple):
    """What the adversary reports of itself at one p and prior."""

    values: Floats
    """[n]: each φ_a."""
    damping: Floats | float = 0.0
    """[n]: how φ_a falls as log μ_a rises."""
    gap: float = 0.0
    """Its share of the duality gap."""


class Adversary(ABC):
    """The side of the game that picks a member for each rival, at one γ.

    The defaults suit one whose best reply has a closed form, and so has no unknowns to move.
    """

    pairs = 0
    """How many products x·z its own gap counts as."""
    pinned = False
    """Whether its unknowns may have no room to move in, once it has started."""

    def __init__(self, decisions: Decisions, gamma: float) -> None:
        self.decisions, self.gamma = decisions, gamma

    @abstractmethod
    def plain_worst_case(self, p: Floats) -> float:
        """A bound on V(p) that needs no steps."""

    def worst_case(self, p: Floats) -> float:
        """A bound on V(p) that is tight near the last p linearised."""
        return self.plain_worst_case(p)

    @abstractmethod
    def guarantee(self) -> float:
        """A lower bound on the DEC, from the last prior linearised."""

    def start(self, gaps: Floats, unit: float) -> None:  # noqa: B027
        """Begin with these duality gaps [n] for the rivals. `unit` is about the size of the DEC."""

    @abstractmethod
    def linearise(self, p: Floats, prior: Floats) -> Local: ...

    @abstractmethod
    def rises(self, dp: Floats) -> Floats:
        """[n]: each slopes_a·dp. That is the gradient of φ_a, give or take one vector for all a."""

    @abstractmethod
    def slopes(self, weights: Floats) -> Floats:
        """[K]: Σ_a weights_a·slopes_a."""

    @abstractmethod
    def hessian(self, weights: Floats) -> Floats:
        """The upper triangle of Σ_a μ_a·∇²φ_a + weights_a·slopes_a·slopes_aᵀ."""

    @abstractmethod
    def aim(self, target: Target) -> tuple[Floats, Floats]:
        """φ [n] and Σ_a μ_a·∇φ_a [K], as they would be after a step of its own unknowns alone."""

    def error(self) -> float:
        """How far it is from its best reply, in value."""
        return 0.0

    def follow(self, dp: Floats, growth: Floats) -> float:
        """Complete that step, given dp and dμ/μ. Returns its unknowns' largest relative fall."""
        return 0.0

    def gap_after(self, length: float) -> float:
        return 0.0

    def move(self, length: float) -> None:  # noqa: B027
        """Take so much of the step."""


class Path:
    """The iterates, from a p strictly inside those bounds that leave it any room."""

    def __init__(self, adversary: Adversary, p: Floats, prior: Floats, product: float) -> None:
        self.gaps, _, _, floor, cap, _ = adversary.decisions
        self.adversary, self.p, self.free = adversary, p, (floor < p) & (p < cap)
        low, high = np.flatnonzero(self.free), np.flatnonzero(self.free & (cap < 1))
        self.bounded = np.append(low, high)
        self.signs = np.repeat([1.0, -1.0], [len(low), len(high)])
        self.split = len(self.bounded)
        """x and z hold this many pairs for the bounds, and then those of the rivals."""
        self.x = np.concatenate(((p - floor)[low], (cap - p)[high], prior))
        self.z = product / self.x
        self.stiffness = np.where(self.free, 0.0, _HELD)
        self.length, self.steady = 1.0, not adversary.pinned
        """Steps are bold after a long one, until the gap first rises."""
        self._linearise()

    def value(self) -> float:
        """The DEC, as far as the method can tell. It is within `gap` plus the error."""
        return float(self.p @ self.gaps + self.x[self.split :] @ self.local.values)

    def step(self, least: float, deadline: Deadline) -> bool:
        """Aim at a gap of no less than `least`. False where floating point allows no step."""
        adversary, x, z = self.adversary, self.x, self.z
        if not (self.gap > 0 and self._factor()):
            return False
        deadline.check()
        dp, dx, dz, fall = self._direction(Target(), np.zeros(len(x)))
        length = step_length(fall, 1.0)
        predicted = float((x + length * dx) @ (z + length * dz)) + adversary.gap_after(length)
        gap, bold = self.gap, self.steady and self.length > _LONG_STEP
        target = Target.after(gap, predicted, length, least, len(x) + adversary.pairs, bold=bold)
        dp, dx, dz, fall = self._direction(
            target, (target.product - target.foresight * dx * dz) / x
        )
        length = step_length(fall, max(0.95, min(0.99, 1 - target.kept)))
        if not (length > 0 and math.isfinite(dp @ dp)):
            return False
        self.p, self.x, self.z = self.p + length * dp, x + length * dx, z + length * dz
        adversary.move(length)
        deadline.check()
        self._linearise()
        self.length, self.steady = length, self.steady and self.gap <= gap
        return True

    def _linearise(self) -> None:
        self.local = self.adversary.linearise(self.p, self.x[self.split :])
        self.gap = float(self.x @ self.z) + self.local.gap

    def _factor(self) -> bool:
        """Eliminate the prior, and factor what is left for p.

        The prior's sum is fixed, so the slopes enter by their scatter about a weighted mean. The
        heaviest rival can dwarf the rest, and is added last, so that it need not cancel.
        """
        split, slopes, ratios = self.split, self.adversary.slopes, self.z / self.x
        self.weights = weights = self.x[split:] / (self.z[split:] + self.local.damping)
        self.shares, self.heaviest = weights / weights.sum(), int(weights.argmax())
        alone = np.zeros(len(weights))
        alone[self.heaviest] = 1.0
        others = weights * (1 - alone)
        total = others.sum()
        mean = slopes(others) / (total or 1.0)
        updates = (-total, mean), (total * self.shares[self.heaviest], mean - slopes(alone))
        barrier = self.stiffness + np.bincount(self.bounded, ratios[:split], len(self.p))
        for ridge in (1e-14, 1e-11, 1e-7):
            matrix = self.adversary.hessian(others)
            diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
            diagonal += ridge * diagonal + barrier
            matrix = matrix.T
            for weight, vector in updates:
                matrix = dsyr(weight, vector, a=matrix, lower=True, overwrite_a=True)
            self.root, failed = dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
            if not failed:
                self.refill = self._solve(np.ones(len(self.p)))
                """Where mass goes most cheaply."""
                self.refill /= self.refill.sum() or 1.0
                return True
        return False

    def _solve(self, right: Floats) -> Floats:
        half = dtrsv(self.root, right, lower=True)
        return np.asarray(dtrsv(self.root, half, lower=True, trans=True) * self.free)

    def _direction(self, target: Target, goals: Floats) -> tuple[Floats, Floats, Floats, float]:
        """dp, dx and dz toward z = goals at today's x, and the largest relative fall."""
        adversary, split, weights = self.adversary, self.split, self.weights
        values, gradient = adversary.aim(target)
        values = values + goals[split:]
        _centre(values, self.shares, self.heaviest)
        costs = self.gaps + gradient + adversary.slopes(weights * values)
        costs -= np.bincount(self.bounded, self.signs * goals[:split], len(costs))
        dp = self._solve(costs.dot(self.refill) - costs)
        dp -= dp.sum() * self.refill
        values += adversary.rises(dp)
        _centre(values, self.shares, self.heaviest)
        dx = np.concatenate((self.signs * dp[self.bounded], weights * values))
        dz, growth = np.empty(len(dx)), dx / self.x
        fall = _partners(self.z, goals, growth, dz)
        return dp, dx, dz, max(adversary.follow(dp, growth[split:]), fall)


@kernel
def _centre(values: Floats, shares: Floats, heaviest: int) -> None:
    """Take away their weighted mean, in which the heaviest need not cancel."""
    top, mean = values[heaviest], 0.0
    for a in range(len(values)):
        mean += shares[a] * (values[a] - top)
    for a in range(len(values)):
        values[a] = (values[a] - top) - mean


@kernel
def _partners(z: Floats, goals: Floats, growth: Floats, dz: Floats) -> float:
    """Set dz, given each dx/x. Returns the largest relative fall of an x or a z."""
    fall = 0.0
    for j in range(len(z)):
        dz[j] = goals[j] - z[j] - z[j] * growth[j]
        fall = max(fall, -growth[j], -dz[j] / z[j])
    return fall
