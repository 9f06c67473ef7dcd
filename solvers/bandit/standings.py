"""Where an experiment stands: each arm against the control, and whether one beats all the rest."""

import math
from typing import NamedTuple

import numpy as np

from gapweight.solvers.bandit.periods import Adjusted
from gapweight.solvers.bandit.sequences import Cells, Metric, Pairs
from gapweight.solvers.compiled import Bools, Floats, Ints, kernel
from gapweight.solvers.deadline import Deadline

_LEAST_EVENNESS = 0.6  # Two arms at 82 and 18 %.
_CLOSE = 0.45  # Of the boundary. `identify` itself starves a rival that is further behind the next.
_TAILS = 6.0  # Standard errors, past which a normal has no mass that matters.
_FIRST_GRID, _SPLITS = np.linspace(0, 1, 49), np.arange(1, 6) / 6
_COARSE = 1e-3  # A step's mass, times its part of all the mass so far, above which it is split.
_REFINEMENTS = 18  # Enough to reach the narrowest error.


class Contrasts(NamedTuple):
    """[K] each: logs of ratios to the control, or differences from it for a signed metric."""

    estimate: Floats
    """NaN where the data give none."""
    lower: Floats
    upper: Floats


class Beliefs(NamedTuple):
    """[K] each: a normal for each arm's mean."""

    means: Floats
    errors: Floats


class Verdict(NamedTuple):
    """The arm in front, and what keeps it from having won."""

    leader: int
    rival: int | None
    """The arm that stands most in its way, or None once it has beaten them all."""
    paired: bool = True
    """Whether the two have ever shared a period."""
    starved: bool = False
    """Whether the split has told much less about the two than an even one would have."""


def interval_level(alpha: float, arms: int) -> float:
    """Each interval's part of α, so that all of them hold at once."""
    return alpha / max(arms - 1, 1)


def contrasts(
    cells: Cells, metric: Metric, means: Floats, control: int, alpha: float, deadline: Deadline
) -> Contrasts:
    """The intervals, each stretched if need be to hold the estimate that `means` [K] give."""
    pairs = Pairs(cells, len(means), control, metric)
    with np.errstate(divide="ignore", invalid="ignore"):
        effects = means if metric == "signed" else np.log(means)
        estimate = np.where(pairs.evenness > 0, effects - effects[control], np.nan)
    start = np.nan_to_num(estimate) if metric == "signed" else np.nan_to_num(estimate).clip(-40, 40)
    level = interval_level(alpha, len(means))
    lower, upper = (pairs.end(side, start, level, deadline) for side in (-1.0, 1.0))
    return Contrasts(estimate, np.fmin(lower, estimate), np.fmax(upper, estimate))


def verdict(
    cells: Cells,
    metric: Metric,
    means: Floats,
    control: int,
    alpha: float,
    against: Contrasts,
    running: Bools,
    sign: float,
) -> Verdict:
    """Test the best of `means` [K] against each other arm in `running` [K]. Costs have `sign` -1.

    A false winner needs one of K one-sided tests to fail, so each may be the half of a two-sided
    test at 2α/K. A pair that holds the control is left to the intervals `against` it, which also
    part any two arms whose intervals do not overlap.
    """
    arms = len(means)
    seen = np.bincount(cells.arm, minlength=arms) > 0
    candidates = np.flatnonzero(running & seen if (running & seen).any() else running)
    leader = int(candidates[np.argmax(sign * means[candidates])])
    pairs = Pairs(cells, arms, leader, metric)
    lead = -sign * pairs.excess(np.zeros(arms), 2 * alpha / max(arms, 2))
    worst, best = (against.lower, against.upper) if sign > 0 else (-against.upper, -against.lower)
    worst, best = (np.where(np.arange(arms) == control, 0.0, end) for end in (worst, best))
    direct = (lead > 1) & (np.arange(arms) != control) & (leader != control)
    unbeaten = running & ~direct & ~(worst[leader] > best)
    unbeaten[leader] = False
    if not unbeaten.any():
        return Verdict(leader, None)
    unpaired = unbeaten & (pairs.evenness == 0)
    close = unbeaten & ~unpaired & (lead < lead[unbeaten].min() + _CLOSE)
    starved = close & (pairs.evenness < _LEAST_EVENNESS)
    rivals = np.flatnonzero(next(each for each in (unpaired, starved, unbeaten) if each.any()))
    rival = int(rivals[np.argmin(lead[rivals])])
    return Verdict(leader, rival, paired=not unpaired[rival], starved=bool(starved[rival]))


def beliefs(cells: tuple[Ints, Ints, Floats, Floats, Floats], adjusted: Adjusted) -> Beliefs:
    """The means under a prior that only small samples feel.

    Each arm starts with visitors like the experiment's own: two, or as many as bring one
    conversion. They keep a short run of equal values from looking certain.
    """
    _, _, visitors, totals, squares = cells
    size = float(visitors.sum())
    pooled = float(totals.sum()) / (size or 1)
    spread = max(float(squares.sum()) / (size or 1) - pooled**2, 1e-12 * pooled**2)
    imagined = max(spread / pooled**2, 2.0) if pooled**2 and totals.min() >= 0 else 2.0
    means, counts, variances = adjusted.means, adjusted.counts, adjusted.variances
    variances = (counts * variances + (imagined + 2) * spread) / (counts + imagined + 2)
    freedom = max(size - np.count_nonzero(counts), 0)
    errors = np.sqrt(variances * (1 + 2 / (freedom + 1)) / (counts + imagined))
    return Beliefs(pooled + (means - pooled) * (counts / (counts + imagined)), errors)


def chance_best(means: Floats, errors: Floats, deadline: Deadline) -> Floats:
    """[K]: the chance that each of independent normals is the greatest.

    Each step in the distribution of their maximum is shared out by the steps in the logs of their
    own distributions. The grid is refined where that is coarse, so errors may differ widely.
    """
    scale = max(float(errors.max()), 1e-300)
    means, errors = (means - means.max()) / scale, np.maximum(errors / scale, 1e-12)
    low, high = (means - _TAILS * errors).max(), (means + _TAILS * errors).max()
    grid = low + (high - low) * _FIRST_GRID
    for _ in range(_REFINEMENTS):
        deadline.check()
        below, chances = np.empty(len(grid)), np.zeros(len(means))
        _share_out(means, errors, grid, np.zeros((2, len(means))), below, chances)
        coarse = np.flatnonzero(np.diff(below) ** 2 > _COARSE * below[1:])
        if not len(coarse):
            break
        grid = np.union1d(grid, grid[coarse, None] + np.diff(grid)[coarse, None] * _SPLITS)
    return np.asarray(chances / chances.sum())


@kernel
def _share_out(
    means: Floats, errors: Floats, grid: Floats, work: Floats, below: Floats, chances: Floats
) -> None:
    """Fill the chance that the maximum is `below` each point [G], and each arm's part of it [K]."""
    for g in range(len(grid)):
        log_below = rise = 0.0
        for a in range(len(means)):
            z = (grid[g] - means[a]) / errors[a]
            log = math.log1p(-0.5 * math.erfc(z / math.sqrt(2))) if z < 1.5 * _TAILS else 0.0
            work[0, a], work[1, a] = log - work[1, a], log
            log_below, rise = log_below + log, rise + work[0, a]
        below[g] = math.exp(log_below)
        if g and rise > 0:
            for a in range(len(means)):
                chances[a] += work[0, a] / rise * (below[g] - below[g - 1])
