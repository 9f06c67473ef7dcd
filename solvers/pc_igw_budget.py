"""The search for the γ at which a policy cover's expected gap meets a budget, in a few solves.

The weights of n policies satisfy λ + η·(expected gap) = n. So the answer is at most η = n/budget,
and not far below it unless play is nearly uniform. From there, log γ is a smooth function of the
log of the gap, and interpolation closes in.
"""

import math
from collections.abc import Callable

from gapweight.solvers.crossing import BudgetTooSmall, find_crossing

_GUESSES = 6
_LONGEST_STEP = 4.0  # In log γ.


def guided_crossing(
    trial: Callable[[float], float],
    budget: float,
    greedy_product: float,
    span: tuple[float, float],
    tolerance: float,
) -> float:
    """`find_crossing`, given roughly the limit of γ·gap as γ grows.

    Guesses go round in circles where the gap jumps over the budget. Bisection then finds the jump.
    """
    gaps: dict[float, float] = {}

    def gap_at(gamma: float) -> float:
        if gamma not in gaps:
            gaps[gamma] = trial(gamma)
        return gaps[gamma]

    aim, (low, high) = max(budget * (1 - tolerance / 2), 1e-300), span
    gamma = min(max(0.85 * greedy_product / aim, low), high)
    while len(gaps) < _GUESSES and gamma not in gaps:
        gap = gap_at(gamma)
        if gap > budget:
            if gamma == span[1]:
                raise BudgetTooSmall(min(gaps.values()))
            low = gamma
        elif gap >= budget * (1 - tolerance) or gamma == span[0]:
            return gamma
        else:
            high = gamma
        gamma = _guess(gaps, aim, greedy_product, span[0])
        if gamma <= low:
            gamma = math.sqrt(low * high) if low in gaps else low
        elif gamma >= high:
            gamma = math.sqrt(low * high) if high in gaps else high
    return find_crossing(gap_at, budget, low if low in gaps else high, (low, high), tolerance)


def _guess(gaps: dict[float, float], aim: float, greedy_product: float, lowest: float) -> float:
    """Interpolate log γ through the three trials nearest to `aim`. The lowest γ is too flat."""
    points = {
        math.log(gap) - math.log(aim): gamma
        for gamma, gap in gaps.items()
        if gap > 0 and (gamma > lowest or len(gaps) == 1)
    }
    if not points:
        return lowest
    misses = sorted(points, key=abs)[:3]
    nearest = points[misses[0]]
    if len(misses) == 1:  # The gap falls more slowly than 1/γ while play is far from greedy.
        step = misses[0] / min(max(nearest * gaps[nearest] / greedy_product, 0.02), 1.0) ** 0.4
    else:
        step = sum(
            math.log(points[x] / nearest) * math.prod(y / (y - x) for y in misses if y != x)
            for x in misses
        )
    if step < -_LONGEST_STEP and max(gaps.values()) < aim:
        return lowest
    return nearest * math.exp(min(max(step, -_LONGEST_STEP), _LONGEST_STEP))
