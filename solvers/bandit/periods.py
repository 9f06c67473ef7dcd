"""Arms compared within periods, so that drift and late conversions favour none of them.

Arm a in period j has the mean b_j·λ_a, or b_j + λ_a where the values differ in sign. With y the
totals and μ the fitted totals, the fit solves Σ_j (y - μ) = 0 for each arm and Σ_a (y - μ) = 0
for each period. Each b_j has a closed form, which leaves the Laplacian of `meetings`.

The result reads like a table with one period, which is returned as it stands. An arm's count is
what it would need there to be as well compared with the leader as it is here.
"""

import math
from typing import NamedTuple

import numpy as np

from gapweight.solvers.bandit.meetings import Meetings
from gapweight.solvers.compiled import Bools, Floats, Ints, Words, kernel
from gapweight.solvers.deadline import Deadline

_PRIOR = 0.25  # Conversions at the common rate, which keep the λ of an arm with none above 0.
_RIDGE = 0.01  # The same for sums, in visitors. It ties together arms that never met.
_SETTLED = 1e-3  # A step of fewer squared standard errors is the last.
_NEWTON_STEPS = 20
_DOUBT = 0.5  # Standard errors, which keep a few lucky visitors from making an arm the leader.


class Adjusted(NamedTuple):
    """[K] each. `variances`/`counts` is the squared standard error of a mean."""

    means: Floats
    """What each arm would have averaged over all the visitors so far."""
    counts: Floats
    """0 for an arm that has never been compared with the leader."""
    variances: Floats
    """Of one visitor's value."""
    periods: int


def fit(
    cells: tuple[Ints, Ints, Floats, Floats, Floats],
    running: Bools,
    sign: float,
    deadline: Deadline,
) -> Adjusted:
    """Fit the period, arm, visitors, totals and squares of cells that are sorted by period.

    The leader is the best arm of those `running` [K], where `sign` is -1 for costs. The others
    still help to fix the periods' levels.
    """
    period, _, visitors, totals, squares = cells
    arm = cells[1].view(np.uint64)
    arms, size = len(running), float(visitors.sum())
    if not size:
        return Adjusted(np.zeros(arms), np.zeros(arms), np.zeros(arms), 0)
    ends = np.append(np.flatnonzero(period[1:] != period[:-1]) + 1, len(period)).view(np.uint64)
    seen, sums = _by_arm(arm, visitors, arms), _by_arm(arm, totals, arms)
    pooled = float(sums.sum()) / size
    variance = max(float(squares.sum()) / size - pooled**2, 1e-12 * pooled**2)
    table = _Table(ends, arm, visitors, totals, seen, sums, pooled, variance)
    meetings = Meetings(ends, arm, arms)
    ratios = bool(pooled and variance and has_one_sign(totals, squares))
    means, weights, fitted = (_by_ratios if ratios else _by_differences)(table, meetings, deadline)

    exposure = _by_arm(arm, weights, arms)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        sure = np.where(running & (exposure > 0), -_DOUBT * np.sqrt(variance / exposure), -np.inf)
    counts = meetings.counts(weights, exposure, int(np.argmax(sign * means + sure)))
    variances = np.zeros(arms)
    _spread(ends, arm, visitors, totals, squares, fitted, seen, exposure, variances)
    if totals is not squares:  # The fit's residuals must not hide an arm that pays one amount.
        constant = sums**2 >= (1 - 1e-12) * seen * _by_arm(arm, squares, arms)
        np.minimum(variances, 1e-300, out=variances, where=constant)
    return Adjusted(means, counts, variances, len(ends))


def has_one_sign(totals: Floats, squares: Floats) -> bool:
    """Whether every visitor's value could. Their squares then sum to at most the total's square."""
    if totals is squares:
        return True
    return bool(
        (totals.min() >= 0 or totals.max() <= 0) and squares.sum() <= 1.01 * totals @ totals
    )


class _Table(NamedTuple):
    ends: Words
    """[J]: where each period's cells end."""
    arm: Words
    """Unsigned, as `ends` is, which spares the kernels a test for negative indices."""
    visitors: Floats
    totals: Floats
    seen: Floats
    """[K]: each arm's visitors."""
    sums: Floats
    """[K]: each arm's total."""
    pooled: float
    variance: float


def _by_ratios(
    table: _Table, meetings: Meetings, deadline: Deadline
) -> tuple[Floats, Floats, Floats]:
    """Newton's method on log λ. Returns the means, and each cell's weight and fitted total.

    A cell weighs its visitors times its period's level. The totals are measured in the unit
    that makes their variance equal their mean, as with rare conversions.
    """
    ends, arm, visitors, totals, seen, sums, pooled, variance = table
    unit, arms = variance / pooled, len(seen)
    totals, found = totals / unit, sums / unit + _PRIOR
    lifts = found / (seen * (pooled / unit) + _PRIOR)
    weights, fitted, expected = np.empty(len(arm)), np.empty(len(arm)), np.empty(arms)
    _scale_periods(ends, arm, visitors, totals, lifts, weights, fitted, expected)
    for _ in range(_NEWTON_STEPS):
        deadline.check()
        score = found - lifts * (expected + _PRIOR)
        step = meetings.solve(fitted, _PRIOR * lifts, score)
        top = step.max()
        span = float(top - step.min())
        if not 0 < span < math.inf:
            break
        lifts *= np.exp((step - top) * (math.log1p(span) / span))  # Never overshoots.
        lifts *= arms / lifts.sum()  # The data leave the scale free; the prior wants this one.
        _scale_periods(ends, arm, visitors, totals, lifts, weights, fitted, expected)
        if step @ score < _SETTLED:
            break
    scale = seen.sum() / expected.sum()
    means = np.divide(sums, expected * scale, out=np.full(arms, pooled), where=expected > 0)
    weights *= scale
    return means, weights, weights * means[arm.view(np.int64)]


def _by_differences(
    table: _Table, meetings: Meetings, deadline: Deadline
) -> tuple[Floats, Floats, Floats]:
    """The same by least squares, where a cell weighs its visitors."""
    ends, arm, visitors, totals, seen, sums, pooled, _ = table
    edges = np.append(0, ends.view(np.int64))
    starts, lengths = edges[:-1], np.diff(edges)
    sizes, ridge = np.add.reduceat(visitors, starts), np.full(len(seen), _RIDGE)
    effects, moved = np.zeros(len(seen)), math.inf
    for _ in range(_NEWTON_STEPS):
        deadline.check()
        levels = (
            np.add.reduceat(totals - visitors * effects[table.arm.view(np.int64)], starts) / sizes
        )
        from_levels = visitors * np.repeat(levels, lengths)
        from_arms = sums - _by_arm(arm, from_levels, len(seen))
        if moved <= _SETTLED * table.variance:
            break
        score = from_arms - (seen + ridge) * effects
        step = meetings.solve(visitors, ridge, score)
        effects, moved = effects + step, step @ score
    centre = levels @ sizes / sizes.sum()
    effects = np.divide(from_arms, seen, out=np.full(len(seen), pooled - centre), where=seen > 0)
    return centre + effects, visitors, from_levels + visitors * effects[table.arm.view(np.int64)]


def _by_arm(arm: Words, values: Floats, arms: int) -> Floats:
    return np.asarray(np.bincount(arm.view(np.int64), values, arms), np.float64)


@kernel
def _scale_periods(
    ends: Words,
    arm: Words,
    visitors: Floats,
    totals: Floats,
    lifts: Floats,
    weights: Floats,
    fitted: Floats,
    expected: Floats,
) -> None:
    """Given λ, fill in each cell's n·b and n·b·λ, and each arm's sum of n·b."""
    expected[:] = 0.0
    start = np.uint64(0)
    for end in ends:
        total = reached = 0.0
        for i in range(start, end):
            total, reached = total + totals[i], reached + visitors[i] * lifts[arm[i]]
        level = total / reached
        for i in range(start, end):
            weights[i] = visitors[i] * level
            fitted[i] = weights[i] * lifts[arm[i]]
            expected[arm[i]] += weights[i]
        start = end


@kernel
def _spread(
    ends: Words,
    arm: Words,
    visitors: Floats,
    totals: Floats,
    squares: Floats,
    fitted: Floats,
    seen: Floats,
    exposure: Floats,
    variances: Floats,
) -> None:
    """Fill variances [K] from the squares around the fit, over the degrees of freedom left."""
    freedom, everyone, start = seen.copy(), 0.0, np.uint64(0)
    for end in ends:
        size = 0.0
        for i in range(start, end):
            size += visitors[i]
        for i in range(start, end):
            mean = totals[i] / visitors[i]
            within = squares[i] - totals[i] * mean
            variances[arm[i]] += within if within > 1e-14 * squares[i] else 0.0
            variances[arm[i]] += (totals[i] - fitted[i]) * (mean - fitted[i] / visitors[i])
            freedom[arm[i]] -= visitors[i] / size
        everyone, start = everyone + size, end
    for a in range(len(seen)):
        left = freedom[a] - (1 - seen[a] / everyone)
        known = left > 1e-6 and exposure[a] > 0
        variances[a] = min(variances[a] / left * (seen[a] / exposure[a]), 1e250) if known else 0.0
