"""From sample means and counts to an estimate, intervals and a scale γ.

With K arms, t observations in all, and v the variance of all the rewards pooled:

- Each arm gets three imagined observations, one deviation better than the leader. They can lift
  an arm level with the leader, but never past it, so an arm with no data ties with it.
- An arm with n observations has an interval of β = 1.3 + 0.35·log(1 + t/(K·(n + 1))) standard
  errors. β grows while the arm is neglected, so no early bad luck rules it out for good.
- γ = 0.4·√(K·(t + 1)/v).

Every step commutes with a change of the rewards' unit. `make bench-regret` measures the rule.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Floats, kernel

_IMAGINED = 3.0
_FEW = 5  # No interval rules out an arm with fewer observations than this.


@kernel
def from_rates(rates: Floats, counts: Floats, sign: float, out: Floats) -> tuple[float, float]:
    """Fill out [3][K] with means, lower and upper ends, for rewards in [0, 1]. Returns γ and v.

    The intervals are Wilson's. `sign` is -1 for costs.
    """
    total, pooled = counts.sum(), 0.5
    for a in range(len(rates)):
        pooled += rates[a] * counts[a]
    pooled /= total + 1
    variance = max(pooled * (1 - pooled), 0.25 / (total + 1))
    leader = _smooth(
        rates, counts, pooled, math.sqrt(variance), sign, 1.0 if sign > 0 else 0.0, out[0]
    )
    for a in range(len(rates)):
        m = out[0, a] = min(max(out[0, a], 1e-300), 1 - 1e-16)  # KL needs both outcomes possible.
        slack = _reach(counts[a], total / len(rates)) ** 2 / (counts[a] + _IMAGINED)
        middle = (m + slack / 2) / (1 + slack)
        half = math.sqrt(slack * m * (1 - m) + slack**2 / 4) / (1 + slack)
        _set_interval(out, a, middle, half, leader, sign, counts[a])
        out[1, a], out[2, a] = max(out[1, a], 0.0), min(out[2, a], 1.0)
    return _scale(len(rates), total, variance), variance


@kernel
def from_moments(
    means: Floats, counts: Floats, variances: Floats, sign: float, out: Floats
) -> tuple[float, float]:
    """The same for any rewards, with normal intervals.

    No arm's variance is taken to be below the pooled one: an arm that has not yet seen a rare
    purchase reports a variance of 0.
    """
    total = counts.sum()
    pooled = within = between = 0.0
    for a in range(len(means)):
        pooled += counts[a] / max(total, 1e-300) * means[a]
    for a in range(len(means)):
        within += counts[a] / max(total, 1e-300) * variances[a]
        between += counts[a] / max(total, 1e-300) * (means[a] - pooled) ** 2
    variance = within + between
    if variance <= (1e-13 * pooled) ** 2:  # Every reward was the same, so any unit will do.
        variance = within = pooled**2 or 1.0
    leader = _smooth(means, counts, pooled, math.sqrt(variance), sign, sign * np.inf, out[0])
    for a in range(len(means)):
        weight = counts[a] + _IMAGINED
        own = (counts[a] * max(variances[a], within) + _IMAGINED * variance) / weight
        half = _reach(counts[a], total / len(means)) * math.sqrt(own / weight)
        _set_interval(out, a, out[0, a], half, leader, sign, counts[a])
    return _scale(len(means), total, variance), variance


@kernel
def from_errors(means: Floats, errors: Floats, out: Floats) -> float:
    """The same from standard errors, some of which are above 0. Returns γ."""
    least = errors[errors > 0].min()
    counts = (least / np.maximum(errors, least)) ** 2
    for a in range(len(means)):
        half = (1.3 + 0.35 * math.log1p(counts.mean() / max(counts[a], 1e-12))) * errors[a]
        out[0, a], out[1, a], out[2, a] = means[a], means[a] - half, means[a] + half
    return 0.4 * math.sqrt(len(means) * counts.sum()) / least


@kernel
def _smooth(
    means: Floats,
    counts: Floats,
    pooled: float,
    deviation: float,
    sign: float,
    ideal: float,
    out: Floats,
) -> float:
    """Fill out [K] with the estimate, and return the leader's: the best mean, shrunk to the pool.

    `ideal` is the best that a reward can be.
    """
    leader = -np.inf
    for a in range(len(means)):
        trust = counts[a] / (counts[a] + _IMAGINED)
        leader = max(leader, sign * (trust * means[a] + (1 - trust) * pooled))
    hope = min(leader + deviation, sign * ideal)
    for a in range(len(means)):
        trust = counts[a] / (counts[a] + _IMAGINED)
        out[a] = sign * min(trust * sign * means[a] + (1 - trust) * hope, leader)
    return sign * leader


@kernel
def _reach(count: float, even_count: float) -> float:
    return 1.3 + 0.35 * math.log1p(even_count / (count + 1))


@kernel
def _set_interval(
    out: Floats, a: int, middle: float, half: float, leader: float, sign: float, count: float
) -> None:
    beyond = leader + sign * half if count < _FEW else middle
    out[1, a] = min(middle - half, beyond, out[0, a])
    out[2, a] = max(middle + half, beyond, out[0, a])


@kernel
def _scale(arms: int, total: float, variance: float) -> float:
    return 0.4 * math.sqrt(arms * (total + 1)) / math.sqrt(variance)
