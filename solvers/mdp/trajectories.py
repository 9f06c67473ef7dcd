"""The values of many policies in an MDP, and the Hellinger distance between two MDPs' episodes.

An episode is its states, actions and rewards up to the last action. The affinity of two laws,
Σ √(P·P'), is a product over steps, so it moves forward as an occupancy does, under the kernel
√(P·P') times the rewards' affinity. Squared Hellinger distance is twice the affinity lost, which is
summed step by step so that close models keep their digits.
"""

import numpy as np
from scipy.sparse import csr_array

from gapweight.solvers.compiled import Floats
from gapweight.solvers.mdp.matrices import layer_matrix
from gapweight.solvers.mdp.planning import MDP


def values(mdp: MDP, policies: Floats) -> Floats:
    """[K]: the expected return of each of policies [K][H][S][A]."""
    rewards = np.broadcast_to(mdp.rewards, mdp.shape)
    return _total(policies, mdp.initial, _kernels(mdp), np.ones(mdp.shape), rewards)


def hellinger(first: MDP, second: MDP, reward_distances: Floats, policies: Floats) -> Floats:
    """[K]: the squared Hellinger distance between the episodes of each of policies [K][H][S][A].

    reward_distances, which broadcasts to [H][S][A], is that between the two laws of each reward.
    """
    roots = [[layer.sqrt() for layer in _kernels(mdp)] for mdp in (first, second)]
    layers = range(max(map(len, roots)))
    pairs = [(roots[0][h % first.layers], roots[1][h % second.layers]) for h in layers]
    moves = np.array([(a - b).power(2).sum(axis=1) for a, b in pairs])
    moves = np.broadcast_to(moves.reshape(-1, *first.available.shape), first.shape).copy()
    moves[-1] = 0.0
    kept = np.broadcast_to(1 - reward_distances / 2, first.shape)
    starts = np.sqrt(first.initial), np.sqrt(second.initial)
    kernels = [a * b for a, b in pairs]
    later = _total(policies, starts[0] * starts[1], kernels, kept, reward_distances + kept * moves)
    return np.asarray(np.square(starts[0] - starts[1]).sum() + later)


def _total(
    policies: Floats, initial: Floats, kernels: list[csr_array], kept: Floats, earned: Floats
) -> Floats:
    """[K]: the sum of earned [H][S][A] over visits, when kept [H][S][A] of each visit goes on."""
    total, arriving = np.zeros(len(policies)), initial[None]
    for h in range(len(earned)):
        visits = (arriving[:, :, None] * policies[:, h]).reshape(len(policies), -1)
        total += visits @ earned[h].ravel()
        arriving = (visits * kept[h].ravel()) @ kernels[h % len(kernels)]
    return total


def _kernels(mdp: MDP) -> list[csr_array]:
    """Each layer's transitions, as [S·A][S]."""
    return [layer_matrix(mdp, step) for step in range(mdp.layers)]
