"""The bilinear divergence of §7.2, between a model and a reference MDP.

At step h, let e_h be the error of the model's optimal Q-function in the reference's Bellman
equation: Q_h - r̄ - P̄·V_{h+1}. A policy's divergence is Σ_h (its mean e_h in the reference)².
"""

import numpy as np

from gapweight.solvers.compiled import Floats
from gapweight.solvers.mdp.matrices import layer_matrix
from gapweight.solvers.mdp.planning import MDP


def optimal_values(mdp: MDP) -> tuple[Floats, Floats]:
    """Q [H][S·A], which is 0 for an unavailable action, and V [H + 1][S]."""
    q, v = np.empty(mdp.shape), np.zeros((mdp.horizon + 1, len(mdp.initial)))
    for h, rewards in reversed(list(enumerate(np.broadcast_to(mdp.rewards, mdp.shape)))):
        q[h] = rewards + (layer_matrix(mdp, h) @ v[h + 1]).reshape(rewards.shape)
        best = q[h].max(axis=1, where=mdp.available, initial=-np.inf)
        v[h] = np.where(mdp.available.any(axis=1), best, 0.0)
    return q.reshape(mdp.horizon, -1), v


def divergences(q: Floats, v: Floats, reference: MDP, policies: Floats) -> Floats:
    """[M][K], for M models' q [M][H][S·A] and v [M][H + 1][S], and policies [K][H][S][A]."""
    total, arriving = np.zeros((len(q), len(policies))), reference.initial[None]
    for h, rewards in enumerate(np.broadcast_to(reference.rewards, reference.shape)):
        visits = (arriving[:, :, None] * policies[:, h]).reshape(len(policies), -1)
        moves = layer_matrix(reference, h)
        errors = q[:, h].T - rewards.reshape(-1, 1) - moves @ v[:, h + 1].T
        total += np.square(visits @ errors).T
        arriving = visits @ moves
    return total
