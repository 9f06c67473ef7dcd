"""Bandit algorithms that update after every round. Each returns how often it pulled each arm.

Rewards are coins, with a uniform prior on the rate, or with `normal`, have unit noise around a
mean with a standard normal prior. The peers know that noise and that prior.
"""

from typing import Any

import numba
import numpy as np

_GRID = 200


@numba.njit
def thompson(means: Any, normal: bool, rounds: int, batch: int, rng: Any) -> Any:
    counts, sums, known, total, scores = np.zeros((5, len(means)))
    for done in range(rounds):
        for a in range(len(means)):
            if done % batch == 0:
                known[a], total[a] = counts[a], sums[a]
            if normal:
                scores[a] = rng.normal(total[a] / (known[a] + 1), (known[a] + 1) ** -0.5)
            else:
                scores[a] = rng.beta(1 + total[a], 1 + known[a] - total[a])
        arm = scores.argmax()
        counts[arm] += 1
        sums[arm] += _reward(means[arm], normal, rng)
    return counts


@numba.njit
def squarecb(means: Any, normal: bool, rounds: int, batch: int, rng: Any) -> Any:
    """With γ = 10√t, on the posterior means of coins."""
    counts, sums, scores = np.zeros((3, len(means)))
    for done in range(rounds):
        for a in range(len(means) if done % batch == 0 else 0):
            scores[a] = (1 + sums[a]) / (2 + counts[a])
        # Propose any arm, and accept it with K times its probability.
        arm, other = scores.argmax(), int(rng.random() * len(means))
        weight = len(means) + 10 * np.sqrt(done) * (scores[arm] - scores[other])
        arm = other if rng.random() * weight < len(means) else arm
        counts[arm] += 1
        sums[arm] += _reward(means[arm], normal, rng)
    return counts


@numba.njit(fastmath=True)
def information_directed(means: Any, normal: bool, rounds: int, batch: int, rng: Any) -> Any:
    """Variance-based information-directed sampling (Russo and Van Roy), on a grid of means."""
    arms, x = len(means), (np.arange(_GRID) + 0.5) / _GRID
    x = 9 * x - 4.5 if normal else x
    mass = np.empty((arms, _GRID))
    below, moment = mass.copy(), mass.copy()  # Up to each point, with half of its own mass.
    counts, expected = np.zeros(arms), np.zeros(arms)
    for a in range(arms):
        mass[a] = np.exp(-(x**2) / 2) if normal else np.ones(_GRID)
        expected[a] = _accumulate(x, mass[a], below[a], moment[a])
    for _ in range(rounds):
        gaps, information = _gaps_and_information(x, mass, below, moment, expected)
        arm = _least_ratio(gaps, information, rng)
        counts[arm] += 1
        reward = _reward(means[arm], normal, rng)
        mass[arm] *= np.exp(-((x - reward) ** 2) / 2) if normal else x if reward else 1 - x
        expected[arm] = _accumulate(x, mass[arm], below[arm], moment[arm])
    return counts


@numba.njit
def _reward(mean: float, normal: bool, rng: Any) -> float:
    return rng.normal(mean, 1.0) if normal else 1.0 * (rng.random() < mean)


@numba.njit
def _accumulate(x: Any, mass: Any, below: Any, moment: Any) -> float:
    """Normalise `mass`, fill in its distribution and its partial means, and return its mean."""
    mass /= mass.sum()
    mass += 1e-25
    below[:] = mass.cumsum() - mass / 2
    moment[:] = ((x * mass).cumsum() - x * mass / 2) / below
    return (x * mass).sum()


@numba.njit(fastmath=True)
def _gaps_and_information(x: Any, mass: Any, below: Any, moment: Any, expected: Any) -> Any:
    """Each arm's expected regret, and the variance of its mean given which arm is best."""
    arms, everyone = len(mass), np.ones(_GRID)
    for a in range(arms):
        everyone *= below[a]
    information, top, whole = np.full(arms, 1e-14), 0.0, 0.0
    for best in range(arms):
        density = mass[best] * everyone / below[best]
        chance = density.sum()
        top, whole = top + density @ x, whole + chance
        for a in range(arms if chance > 1e-12 else 0):
            given = density @ (x if a == best else moment[a]) / chance
            information[a] += chance * (given - expected[a]) ** 2
    return np.maximum(top / whole - expected, 0.0), information


@numba.njit
def _least_ratio(gaps: Any, information: Any, rng: Any) -> int:
    """A draw from the mixture of two arms with the least squared gap over information."""
    first = second = gaps.argmin()
    least, share = gaps[first] ** 2 / information[first], 0.0
    for a in range(len(gaps)):
        for c in range(len(gaps)):
            dearer, gain = gaps[c] - gaps[a], information[c] - information[a]
            if dearer > 0 and gain > 0:
                q = min(max(gaps[a] / dearer - 2 * information[a] / gain, 0.0), 1.0)
                ratio = (gaps[a] + q * dearer) ** 2 / (information[a] + q * gain)
                if ratio < least:
                    least, first, second, share = ratio, a, c, q
    return second if rng.random() < share else first
