"""The search for the γ at which a policy cover's expected gap meets a budget, in a few solves.

The weights of n policies satisfy λ + η·(expected gap) = n. So the answer is at most η = n/budget,
and not far below it unless play is nearly uniform. From there, log γ is a smooth function of the
log of the gap, and interpolation closes in.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from gapweight.solvers.budget import BudgetTooSmall, find_crossing

GapAt = Callable[[float], float]
Trials = dict[float, float]

_GUESSES = 6
_SKETCH_TOLERANCE = 0.1
_LONGEST_STEP = 4.0  # In log γ.


class BudgetSearch(NamedTuple):
    """What `find_crossing` takes, with a rough limit of γ·gap as γ grows in place of a start."""

    budget: float
    greedy_product: float
    span: tuple[float, float]
    tolerance: float

    def run(self, trial: GapAt, sketch: GapAt | None) -> float:
        """The crossing of `trial`. A cheap `sketch` of it gives the first guess and the slope.

        Guesses go in circles where the gap jumps over the budget. Bisection then finds the jump.
        """
        start, rough = 0.85 * self.greedy_product / self._aim(), {}
        if sketch is not None:
            rough = self._replace(tolerance=_SKETCH_TOLERANCE)._interpolate(sketch, start, {})
            start = next(reversed(rough))
        gaps = self._interpolate(trial, start, rough)
        last, (low, high) = next(reversed(gaps)), self._bracket(gaps)
        if self._meets(last, gaps[last]):
            return last
        if low == self.span[1] and gaps.get(low, 0.0) > self.budget:
            raise BudgetTooSmall(min(gaps.values()))

        def gap_at(gamma: float) -> float:
            return gaps[gamma] if gamma in gaps else trial(gamma)

        start = low if low in gaps else high
        return find_crossing(gap_at, self.budget, start, (low, high), self.tolerance)

    def _interpolate(self, trial: GapAt, start: float, rough: Trials) -> Trials:
        """Each guess and its gap, in order, until one meets the budget or they run out."""
        gaps: Trials = {}
        gamma = min(max(start, self.span[0]), self.span[1])
        while len(gaps) < _GUESSES and gamma not in gaps:
            gap = gaps[gamma] = trial(gamma)
            if self._meets(gamma, gap):
                break
            known, (low, high) = gaps, self._bracket(gaps)
            if len(gaps) == 1 and rough.get(gamma):
                known = {each: value / rough[gamma] * gap for each, value in rough.items()}
            gamma = _guess(known, self._aim(), self.greedy_product, self.span[0])
            if not low < gamma < high:
                end = low if gamma <= low else high
                gamma = math.sqrt(low * high) if end in gaps else end
        return gaps

    def _aim(self) -> float:
        return max(self.budget * (1 - self.tolerance / 2), 1e-300)

    def _meets(self, gamma: float, gap: float) -> bool:
        close = gap >= self.budget * (1 - self.tolerance)
        return gap <= self.budget and (close or gamma == self.span[0])

    def _bracket(self, gaps: Trials) -> tuple[float, float]:
        """The last γ over the budget and the last within it, or else the ends of the span."""
        over = [gamma for gamma, gap in gaps.items() if gap > self.budget]
        within = [gamma for gamma, gap in gaps.items() if gap <= self.budget]
        return max(over, default=self.span[0]), min(within, default=self.span[1])


def _guess(gaps: Trials, aim: float, greedy_product: float, lowest: float) -> float:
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
