"""A bound on the worst case of regret - Γ·(squared Hellinger distance) for a weighted cover.

The class is every MDP whose returns lie in one interval of width R, which must hold the
estimate's returns too. With base = 2HSA/η, let c_h be the largest base/(p·(base + gap)) among the
policies that cover step h. Then

    V(p) ≤ <p, gaps> + R²·(2 + Σ_h √c_h)²/(4Γ)        at Γ = 21·H²·R²·η

The first term is what the estimate itself attains. docs/kinds/pc_igw.md has the proof.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Floats
from gapweight.solvers.pc_igw.cover import PolicyCover

_SCALE = 21  # Proposition 5.6's.


def gamma_per_eta(horizon: int, return_range: float) -> float:
    """Γ/η, for the Γ at which a cover weighted with η is certified."""
    return _SCALE * (horizon * return_range) ** 2


def balanced_eta(triples: int, horizon: int, width: float, episodes: int, error: float) -> float:
    """The η with the least T·HSA/η + Γ·Est, which is about the bound on regret over T episodes."""
    return math.sqrt(episodes * triples / (gamma_per_eta(horizon, width) * error))


def worst_case(cover: PolicyCover, p: Floats, base: float, eta: float, width: float) -> float:
    """The bound, for the weights p [n] of a cover at `base`. It is at most `width`, which is R."""
    horizon = len(cover.member)
    with np.errstate(divide="ignore", over="ignore"):
        scarcity = np.append(1 / (p * (1 + cover.gaps / base)), 0.0)  # Member -1 takes the 0.
        roots = np.sqrt(scarcity[cover.member].max((1, 2))).sum()
        surcharge = ((2 + roots) / horizon) ** 2 / (4 * _SCALE * eta)
    return min(float((p * cover.gaps).sum() + surcharge), width)
