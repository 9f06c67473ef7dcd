"""Vovk's aggregating algorithm: what one context's laws [M][K] say about M models."""

import math
from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline

_LEAST_CHANCE = 1e-300  # So that no run of outcomes can leave every model with weight 0.
_FARTHEST_NOISE = 6.0


class Laws(NamedTuple):
    """Gaussian means [M][K] with `sigma` [K], or else chances [M][K][O] with `payoffs` [K][O]."""

    table: Floats
    sigma: Floats | None
    payoffs: Floats

    def log_likelihood(self, arm: int, outcome: float) -> Floats:
        """[M], where the outcome is a Gaussian's reward, or else an index."""
        if self.sigma is not None:
            return np.asarray(-0.5 * ((outcome - self.table[:, arm]) / self.sigma[arm]) ** 2)
        return np.log(np.maximum(self.table[:, arm, int(outcome)], _LEAST_CHANCE))

    def hope(self, arm: int) -> Floats:
        """[M]: the most that one outcome could raise each model's log-likelihood over another's."""
        laws = self.table[:, arm]
        if self.sigma is not None:
            apart = np.minimum(
                np.maximum(laws.max() - laws, laws - laws.min()) / self.sigma[arm], 1e4
            )
            return np.asarray(apart * (apart / 2 + _FARTHEST_NOISE))
        logs = np.log(np.maximum(laws, _LEAST_CHANCE))
        return np.asarray((logs - logs.min(axis=0)).max(axis=1))

    def distances(self, kept: Ints, weights: Floats, p: Floats) -> Floats:
        """The mean under p [K] of each kept model's squared Hellinger distance from the mixture."""
        from gapweight.solvers.finite import families  # Loads SciPy.

        played = np.flatnonzero(p)
        laws = self.table[kept].take(played, 1)
        family: families.Family = families.Categorical(laws, False)
        if self.sigma is not None:
            family = families.Gaussian(laws, self.sigma[played], False, Deadline())
        return family.from_mixture(weights) @ p[played]

    def deviation(self) -> float:
        """The standard deviation of a reward, under the even mixture and a typical decision."""
        if self.sigma is not None:
            return math.sqrt((self.table.var(0) + self.sigma**2).mean())
        chances = self.table.mean(0)
        spread = self.payoffs - (chances * self.payoffs).sum(1, keepdims=True)
        return math.sqrt((chances * spread**2).sum(1).mean()) or 1.0


def posterior(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def plausible(log_weights: Floats, hopes: Floats, distances: Floats, delta: float) -> Ints:
    """The confidence set: the models within R² of the mixtures, and any that are still likely.

    Rewards that come out of order can mislead the mixtures, but not the likelihood: by Ville's
    inequality the truth's stays above δ/M of the best, once `hopes` stand for those outstanding.
    """
    size = math.log(len(hopes))
    near = distances <= size - 2 * math.log(delta)
    return np.flatnonzero(
        near | (log_weights + hopes >= log_weights.max() - size + math.log(delta))
    )
