"""Inverse gap weighting: p_a = 1/(λ + η·gap_a), where gap_a = max(means) - means_a."""

import numpy as np

from gapweight.solvers.compiled import Floats, kernel


@kernel
def weigh(gaps: Floats, eta: float) -> Floats:
    """p_a = 1/(λ + η·gap_a) for gaps [K] whose least is 0, at the λ that makes the sum 1."""
    p = eta * gaps
    _invert(p, None, 1.0)
    return p


def weigh_by_prior(prior: Floats, gaps: Floats, eta: float) -> Floats:
    """p_a = prior_a/(λ + η·gap_a), summing to 1. Some arm with a gap of 0 has a prior above 0."""
    p = eta * gaps
    _invert(p, prior, float(prior[gaps == 0].sum()))
    return p


@kernel
def _add(total: float, lost: float, term: float) -> tuple[float, float]:
    """A running sum and its round-off, which keeps a million tied arms within 1e-12."""
    return total + term, lost + (term - (total + term - total))


@kernel
def _invert(weights: Floats, prior: Floats | None, lam: float) -> None:
    """Replace each weight w by prior/(λ + w), where the prior is 1 by default.

    1/Σp is concave in λ, so Newton's method rises to the root from a `lam` below it.
    """
    for _ in range(100):
        mass = squares = lost = 0.0
        for a in range(len(weights)):
            inverse = 1.0 / (lam + weights[a])
            share = inverse if prior is None else prior[a] * inverse
            squares += share * inverse
            mass, lost = _add(mass, lost, share)
        mass += lost
        if mass - 1.0 < 1e-14:
            break
        lam += mass * (mass - 1.0) / squares
    for a in range(len(weights)):
        weights[a] = (1.0 if prior is None else prior[a]) / ((lam + weights[a]) * mass)


@kernel
def _squarecb(weights: Floats) -> None:
    """Replace each weight w > 0 by 1/(K + w). The arms at 0 share the remainder."""
    arms = len(weights)
    spare, lost, best = 0.0, 0.0, 0
    for a in range(arms):
        spare, lost = _add(spare, lost, 1.0 / arms - 1.0 / (arms + weights[a]))
        best += weights[a] == 0
    bonus = (spare + lost) / best
    for a in range(arms):
        weights[a] = 1.0 / (arms + weights[a]) + (weights[a] == 0) * bonus


@kernel
def weigh_rows(rows: Floats, sign: float, eta: float, squarecb: bool) -> None:
    """Replace each row of means [N][K] by its distribution. `sign` is -1 for costs."""
    for index in range(len(rows)):
        row = rows[index]
        best = -np.inf
        for mean in row:
            best = max(best, sign * mean)
        for a in range(len(row)):
            row[a] = eta * (best - sign * row[a])
        if squarecb:
            _squarecb(row)
        else:
            _invert(row, None, 1.0)


@kernel
def solve(
    means: Floats, eta: float, squarecb: bool, gamma: float, p: Floats
) -> tuple[float, float]:
    """Fill p [K] with the distribution for means [K], and return what `certify` would."""
    for a in range(len(p)):
        p[a] = means[a]
    weigh_rows(p.reshape(1, -1), 1.0, eta, squarecb)
    return certify(means, p, gamma)


@kernel
def certify(means: Floats, p: Floats, gamma: float) -> tuple[float, float]:
    """The expected gap of p, and its worst case over all means under squared error:

    V(p) = max_a [ m_a - <p, m> + (1/p_a - 1)/(4γ) ], which is never below (K - 1)/(4γ).
    """
    best = means.max()
    expected_gap, worst = 0.0, -np.inf
    for a in range(len(p)):
        gap = best - means[a]
        expected_gap += p[a] * gap
        worst = max(worst, (1.0 / p[a] - 1.0) / (4 * gamma) - gap)
    return expected_gap, max(worst + expected_gap, (len(p) - 1) / (4 * gamma))


def squarecb_within(gaps: Floats, gamma: float, floor: Floats, cap: Floats) -> Floats | None:
    """SquareCB with the other arms raised to their floors. None if that breaks a guardrail."""
    best = gaps == 0
    p = np.where(best, 0.0, np.maximum(1 / (len(gaps) + gamma * gaps), floor))
    p[best] = (1 - p.sum()) / best.sum()
    return p if ((p >= floor - 1e-15) & (p <= cap + 1e-15) & (p > 0)).all() else None


def weigh_within(gaps: Floats, eta: float, floor: Floats, cap: Floats) -> Floats:
    """p_a = clip(1/(λ + η·gap_a), floor_a, cap_a), at the real λ that makes the sum 1."""
    return _weigh_within(gaps, np.sort(gaps), eta, floor, cap)


@kernel
def _weigh_within(gaps: Floats, levels: Floats, eta: float, floor: Floats, cap: Floats) -> Floats:
    """`levels` are the gaps in order.

    λ may be close to -η·gap for some large gap, where adding the two loses every digit. So
    measure from the least gap whose arm is not held at its cap, and search for λ + η·that.
    """
    first, last = 0, len(levels) - 1
    while first < last:
        middle = (first + last) // 2
        if _clipped(1.0, eta * (gaps - levels[middle]), floor, cap).sum() >= 1:
            last = middle
        else:
            first = middle + 1
    weights = np.where(gaps < levels[first], -np.inf, eta * (gaps - levels[first]))
    low, high = 1.0, 1e30
    for _ in range(60):
        lam = np.sqrt(low * high)
        if _clipped(lam, weights, floor, cap).sum() >= 1:
            low = lam
        else:
            high = lam
    return _clipped(low, weights, floor, cap)


@kernel
def _clipped(lam: float, weights: Floats, floor: Floats, cap: Floats) -> Floats:
    return np.minimum(np.maximum(1.0 / np.maximum(lam + weights, 1.0), floor), cap)
