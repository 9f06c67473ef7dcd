"""The search for a γ at which the expected gap crosses a budget."""

import math
from collections.abc import Callable


class BudgetTooSmall(Exception):
    """No γ searched keeps to the budget."""

    def __init__(self, least: float) -> None:
        self.least = least


def find_crossing(
    gap_at: Callable[[float], float],
    budget: float,
    start: float,
    span: tuple[float, float],
    tolerance: float,
) -> float:
    """A γ in `span` with gap_at(γ) <= budget, at a point where the gap crosses the budget.

    The gap there is within `tolerance` (relative) of the budget, or jumps over it within that
    distance of γ. A budget that never binds gives the low end of the span. The gap need not be
    monotone: the search keeps one end on each side of the budget.
    """
    gaps = {start: gap_at(start)}
    binds = gaps[start] > budget
    for upwards in (True, False) if binds else (False,):
        near, factor = start, 4.0
        while near != span[upwards]:
            far = min(near * factor, span[1]) if upwards else max(near / factor, span[0])
            gaps[far] = gap_at(far)
            if (gaps[far] > budget) != binds:
                over, under = (near, far) if binds else (far, near)
                return _narrow(gap_at, budget, over, gaps[over], under, gaps[under], tolerance)
            near, factor = far, min(factor * 2, 100.0)
    if binds:
        raise BudgetTooSmall(min(gaps.values()))
    return span[0]


def _narrow(
    gap_at: Callable[[float], float],
    budget: float,
    over: float,
    gap_over: float,
    under: float,
    gap_under: float,
    tolerance: float,
) -> float:
    """The Illinois method on log gap against log γ, where gaps like K/γ are straight lines."""

    def excess(gap: float) -> float:
        return math.log(max(gap, 1e-300)) - math.log(max(budget * (1 - tolerance / 2), 1e-300))

    above, below = excess(gap_over), excess(gap_under)
    was_over, widths = None, [math.inf] * 3
    while gap_under <= budget * (1 - tolerance) and abs(math.log(under / over)) > tolerance:
        widths.append(abs(math.log(under / over)))
        stalled = widths[-1] > widths[-4] / 2 or gap_under <= 0 or above <= below
        gamma = over * (under / over) ** (0.5 if stalled else above / (above - below))
        gap = gap_at(gamma)
        if gap > budget:
            over, above, below = gamma, excess(gap), below / 2 if was_over else below
        else:
            under, gap_under, below = gamma, gap, excess(gap)
            above = above / 2 if was_over is False else above
        was_over = gap > budget
    return under
