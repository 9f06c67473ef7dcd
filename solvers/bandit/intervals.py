"""The rule behind `counts`, `errors` and `experiment`: an estimate, a box, a scale γ and a floor.

Take K arms, t observations in all, n for one arm, and v the variance of one reward. A run's youth
is y = 1/(1 + t/(15·K²)). A young run explores less, since it may well be a short one.

- Each arm gets 0.3 + 1.2·(1 - y)⁴ imagined observations, 1.9 deviations better than the pooled
  mean. They can lift an arm level with the leader but never past it, so a new arm ties with it.
- An interval reaches (1 - 0.4·y)·(1.35 + 0.2·(1 - y)·log(1 + 5·t/(K²·(n + 1)))) standard errors.
  That grows while the arm is neglected, so no early bad luck rules it out for good.
- γ = 0.35·(1 + 1.6·y)·√((t + 1)/v).
- The floor is 0.1/(K·(1 + z²)), where z is the arm's gap in the standard errors that an even split
  would have left it with. It costs a regret that grows only as log t.

Every step commutes with a change of the rewards' unit. `make bench-regret` measures the rule.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Floats, kernel

MEANS, LOWER, UPPER, FLOOR = range(4)
"""The rows of `out` [4][K]."""

_SCALE = 0.35
_HOPE = 1.9
_POOLED = 0.75  # Observations at the pooled mean, which temper the leader's.
_SPREAD = 2.0  # Observations of the variance between arms, which stand in until arms show theirs.
_SKEW = 1.6  # How much further than Wilson's an interval of rates leans toward ½.
_JACKPOT = 12.0  # The variance of an arm that has only ever paid one amount, in squared gaps.
_ONE_LOOK = 0.5  # The same after a single observation, once the run is no longer young.


def period_width(periods: int, continuous: bool = False) -> float:
    """The factor on the intervals of an experiment.

    A split that stands for a whole period overshoots what its intervals ask for.
    """
    least = 0.92 if continuous else 0.72
    return least + (1 - least) / max(periods, 1)


def horizon_width(seen: float, remaining: float) -> float:
    """The factor for a known end. What is learned is worth only the visitors still to come."""
    return 1.3 * (remaining + 1) / (remaining + seen + 1)


@kernel
def from_counts(
    means: Floats, counts: Floats, variances: Floats | None, sign: float, width: float, out: Floats
) -> tuple[float, float]:
    """Fill `out`, and return γ and v. With no variances, the rewards are in [0, 1].

    `sign` is -1 for costs, and `width` is a factor on every interval.
    """
    arms, total, pooled = len(means), 0.0, 0.0
    for count in counts:
        total += count
    for a in range(arms):
        pooled += counts[a] / max(total, 1e-300) * means[a]
    if variances is None:
        pooled = (pooled * total + 0.5) / (total + 1)
        variance = overall = max(pooled * (1 - pooled), 0.25 / (total + 1))
    else:
        variance, overall = _pool(means, counts, variances, total, pooled)

    leader, most = -np.inf, 0.0  # The best tempered mean, as a reward, and the count behind it.
    for a in range(arms):
        trust = counts[a] / (counts[a] + _POOLED)
        tempered = sign * (trust * means[a] + (1 - trust) * pooled)
        if tempered > leader or (tempered == leader and counts[a] > most):
            leader, most = tempered, counts[a]
    hope = max(sign * pooled + _HOPE * math.sqrt(overall), leader)
    if variances is None:
        hope = min(hope, max(sign, 0.0))

    youth = 1 / (1 + total / (15 * arms**2))
    imagined, typical = 0.3 + 1.2 * (1 - youth) ** 4, 0.0
    for a in range(arms):
        weight = counts[a] + imagined
        trust = counts[a] / weight
        m = sign * min(trust * sign * means[a] + (1 - trust) * hope, leader)
        reach = width * _reach(total / (counts[a] + 1), arms, youth)
        if variances is None:
            m = min(max(m, 1e-300), 1 - 1e-16)  # KL needs both outcomes possible.
            lean, own = _SKEW * reach**2 / weight, variance
            middle = (m + lean / 2) / (1 + lean)
            half = math.sqrt(reach**2 * m * (1 - m) / weight + lean**2 / 4) / (1 + lean)
            out[LOWER, a] = min(max(middle - half, 0.0), m)
            out[UPPER, a] = max(min(middle + half, 1.0), m)
            leading = max(abs(leader) * (1 - abs(leader)), 0.0) / (most + imagined)
        else:
            own = max(variance, _doubted(variances[a], counts[a], leader - sign * means[a], youth))
            half = reach * math.sqrt((trust * own + (1 - trust) * overall) / weight)
            out[LOWER, a], out[UPPER, a] = m - half, m + half
            leading = variance / (most + imagined)
        typical += (variance if variances is None or own <= variances[a] else own) / arms
        error = math.sqrt(own * (arms / (total + 1)) + leading)
        out[MEANS, a], out[FLOOR, a] = m, _floor((leader - sign * m) / error, arms, width)
    return _SCALE * (1 + 1.6 * youth) * math.sqrt(total + 1) / math.sqrt(typical), typical


@kernel
def from_errors(means: Floats, errors: Floats, sign: float, out: Floats) -> float:
    """Fill `out`, and return γ. Precisions stand for n/v, and the run is taken as no longer young.

    No sample proves an error of 0, so that counts as the arm's gap, or the largest error if more.
    """
    arms, leader, largest = len(means), -np.inf, 0.0
    for a in range(arms):
        leader, largest = max(leader, sign * means[a]), max(largest, errors[a])
    used, least, leading, precision = np.empty(arms), np.inf, np.inf, 0.0
    for a in range(arms):
        used[a] = max(errors[a] if errors[a] else max(largest, leader - sign * means[a]), 1e-150)
        least = min(least, used[a])
        leading = min(leading, used[a]) if sign * means[a] == leader else leading
    for error in used:
        precision += (least / error) ** 2  # In units of the greatest, so that none overflows.
    even = math.hypot(least * math.sqrt(arms / precision), leading)
    for a in range(arms):
        half = _reach(precision * min(used[a] / least, 1e6) ** 2, arms, 0.0) * used[a]
        out[MEANS, a], out[LOWER, a], out[UPPER, a] = means[a], means[a] - half, means[a] + half
        out[FLOOR, a] = _floor((leader - sign * means[a]) / even, arms, 1.0)
    return _SCALE * math.sqrt(precision) / least


@kernel
def _pool(
    means: Floats, counts: Floats, variances: Floats, total: float, pooled: float
) -> tuple[float, float]:
    """The variance within arms, and that of all the rewards together.

    Variances that are all 0 are unknown. Means in [0, 1] are then taken as rates, and others as
    varying by their own size.
    """
    freedom = within = between = as_rate = as_amount = 0.0
    rates = True
    for a in range(len(means)):
        share, spare = counts[a] / max(total, 1e-300), max(counts[a] - 1, 0.0)
        freedom, within = freedom + spare, within + spare * variances[a]
        between += share * (means[a] - pooled) ** 2
        if counts[a] > 0:
            rates &= 0 <= means[a] <= 1
            as_rate = max(as_rate, means[a] * (1 - means[a]))
            as_amount = max(as_amount, means[a] ** 2)
    if freedom and not within:
        within = freedom * (as_rate if rates else as_amount)
    overall = within / max(total - 1, 1.0) + between * (total / max(total - 1, 1.0))
    if overall <= max((1e-13 * pooled) ** 2, 1e-280):  # Every reward was the same.
        overall = pooled**2 if pooled**2 > 1e-280 else 1.0
    return max((within + _SPREAD * overall) / (freedom + _SPREAD), 1e-290), overall


@kernel
def _doubted(variance: float, count: float, gap: float, youth: float) -> float:
    """An arm's variance, allowing for what it has yet to show, such as a rare purchase."""
    if count > 0 and gap > 0 and variance <= 1e-12 * gap**2:
        return (_JACKPOT if count >= 2 else _ONE_LOOK * (1 - youth) ** 3) * gap**2
    return variance if count > 1 else 0.0


@kernel
def _reach(neglect: float, arms: int, youth: float) -> float:
    """In standard errors, for an arm that has 1/`neglect` of the observations."""
    return (1 - 0.4 * youth) * (1.35 + 0.2 * (1 - youth) * math.log1p(5 * neglect / arms**2))


@kernel
def _floor(z: float, arms: int, width: float) -> float:
    return max(0.1 * min(width, 1.0) / (1 + z * z), 1e-15) / arms
