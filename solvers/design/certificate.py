"""The certificate of a bilinear class, from the distribution p that is played.

Let D² be the mean squared Hellinger distance under p, and Σ_h what p measures at step h. The
regret of p in a true model, whose best policy is k, has three parts:

    the expected gap,
    the estimate's error on the policies played     <= R·D,
    its error on k, less k's gap                    <= Σ_h |X_h(k)|·|W_h| - gap_k,

with |X|² = Xᵀ·Σ_h⁻¹·X, the leverage, and |W_h|² = W_hᵀ·Σ_h·W_h <= 4·L²·R²·D². For any split
Γ = Γ₀ + Γ₁, completing the squares in D gives

    V(p) <= expected gap + R²/(4Γ₀) + max over k of [κ·Σ_h |X_h(k)|² - gap_k],   κ = H·L²·R²/Γ₁.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.span import frame

Excess = Callable[[Floats], Floats]
"""For each κ, a bound on the maximum over policies of κ·Σ_h |X_h|² - gap."""

_SPLITS = np.array([0.01, 0.04, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8])
"""The values of Γ₀/Γ that are tried."""
_FAR = 1e120


class Guarantee(NamedTuple):
    """A class whose returns lie in a range of width R, with estimation functions within ±L·R.

    Theorem 7.2 pairs η with the scale Γ = 3·H³·G·L²·R²·η·C. On policy α = 0 and C = 1. Off policy,
    each step plays the estimation policy with chance α/H, where α = min(½, 3/(η·R)) and C = 2H/α.
    """

    horizon: int
    return_range: float
    loss_bound: float = 1.0
    on_policy: bool = True
    any_start: bool = False
    """Whether the truth may start from another distribution, which costs a second R·D."""

    def alpha(self, eta: float) -> float:
        return 0.0 if self.on_policy else 3 / max(eta * self.return_range, 6.0)

    def scale(self, eta: float, leverage: float) -> float:
        """The Γ that goes with η, for designs whose leverage is G."""
        forcing = 1.0 if self.on_policy else 2 * self.horizon / self.alpha(eta)
        return self._constant(leverage) * eta * forcing

    def eta(self, scale: float, leverage: float) -> float:
        """The η whose Γ is `scale`."""
        eta = scale / self._constant(leverage)
        if not self.on_policy:
            eta /= 4 * self.horizon
            eta = min(eta, math.sqrt(6 * eta) / math.sqrt(self.return_range))
        return eta

    def value(self, eta: float, scale: float, expected_gap: float, excess: Excess) -> float:
        """The bound on V(p) at Γ = `scale`. No policy loses more than R.

        Off policy, step h is measured in the episodes that are first forced there. Those events
        are disjoint, so one over the least of their chances takes the place of H in κ.
        """
        horizon, width, alpha = self.horizon, self.return_range, self.alpha(eta)
        share = alpha / horizon
        steps = horizon if self.on_policy else 1 / (share * (1 - share) ** (horizon - 1))
        with np.errstate(all="ignore"):
            unit = width * np.divide(width, scale)
            played = unit / _SPLITS / (1 if self.any_start else 4)
            bounds = played + excess(steps * self.loss_bound**2 * unit / (1 - _SPLITS))
        return float(np.nanmin(expected_gap + alpha * width + bounds, initial=width).clip(0, width))

    def _constant(self, leverage: float) -> float:
        size = self.loss_bound * self.return_range
        return 3 * self.horizon**3 * max(leverage, 1.0) * size * size


def whitened(points: Floats, weights: Floats, deadline: Deadline) -> Floats:
    """points [K][d] in a basis where Σ weight·point·pointᵀ is the identity.

    A point outside the span of those with weight is too far off for any bound to use it.
    """
    basis = frame(points, weights, deadline)
    used = weights.nonzero()[0]
    root = np.linalg.qr(basis.points[used] * np.sqrt(weights[used])[:, None], mode="r")
    white = np.full((len(points), len(root) + 1), _FAR)
    white[:, 1:], white[basis.spanned, 0] = basis.points @ np.linalg.inv(root), 0.0
    return white
