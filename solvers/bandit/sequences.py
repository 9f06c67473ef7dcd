"""Confidence sequences for every arm against one reference arm, within periods.

In a period, let the arm have n visitors and total y, and the reference n' and y'. For a guess θ:

    log of the ratio of means:  q = e^θ·n/(e^θ·n + n'),  u = (1 - q)·y - q·y'
    difference of means:        q = n/(n + n'),          u = (1 - q)·y - q·y' - θ·q·n'

Each split is set before its period, so at the true θ the sum U of the u is a martingale, whatever
the splits were. With V for its variance, the guesses that stay are those where

    |U| <= sqrt((V + m)·log((V + m)/(m·α²))).

That is the normal mixture's boundary, which the truth ever crosses with chance α. V is a third of
the squared steps that U took, and two thirds of what θ predicts for them. With that mix the
boundary holds however skewed the steps are, as on a lopsided split or under a heavy tail. What
stays approximate is that the prediction is itself estimated, and m too where it has a unit.
"""

from typing import Literal, NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, kernel
from gapweight.solvers.deadline import Deadline

Metric = Literal["conversions", "amounts", "signed"]
"""0 or 1 for each visitor; never negative; or of either sign, and compared by differences."""

MIXTURE = 10.0
"""m, in squared conversions. Intervals are tightest, for their data, at about 32·m conversions."""

_DOUBLINGS = 12  # An end is open if no guess is rejected within 2^12 first steps.
_LOG_RATIO = 60.0  # Past this, q is 0 or 1 for any counts that a request can hold.
_TOLERANCE = 1e-9


class Cells(NamedTuple):
    """One entry for each period and arm that had visitors. Periods and arms count from 0."""

    period: Ints
    arm: Ints
    visitors: Floats
    totals: Floats
    squares: Floats


class Pairs:
    """Each of `arms` arms against `reference`, over the periods in which both had visitors."""

    def __init__(self, cells: Cells, arms: int, reference: int, metric: Metric) -> None:
        self._arms, self._metric = arms, metric
        own = np.flatnonzero(cells.arm == reference)
        partner = np.full(cells.period.max(initial=-1) + 1, -1)
        partner[cells.period[own]] = own
        rows = np.flatnonzero((partner[cells.period] >= 0) & (cells.arm != reference))
        scatter = np.maximum(cells.squares - cells.totals**2 / cells.visitors, 0)
        columns = np.column_stack((cells.visitors, cells.totals, scatter))
        self._arm = cells.arm[rows]
        self._rows = np.hstack((columns[rows], columns[partner[cells.period[rows]]]))
        self._mixture = self._own_mixture()
        n, other_n = self._rows[:, 0], self._rows[:, 3]
        traffic = np.bincount(cells.period, cells.visitors) / np.bincount(cells.period).clip(1)
        even = self._sum(traffic[cells.period[rows]] / 2)
        self.evenness = self._sum(n * other_n / (n + other_n)) / np.where(even > 0, even, np.inf)
        """[K]: what a pair's visitors tell, over what an even split's would. 0 if never paired."""

    def sums(self, guess: Floats) -> Floats:
        """[3][K]: U, the sum of its squared steps, and what the guess predicts for that sum."""
        sums, signed = np.zeros((3, self._arms)), self._metric == "signed"
        ratios = np.ones(self._arms) if signed else np.exp(guess.clip(-_LOG_RATIO, _LOG_RATIO))
        shifts = guess if signed else np.zeros(self._arms)
        _add_steps(self._arm, self._rows, ratios, shifts, self._metric == "conversions", sums)
        return sums

    def excess(self, guess: Floats, alpha: float) -> Floats:
        """[K]: U over its boundary. Above 1 the guess is too low, and below -1 too high."""
        score, observed, predicted = self.sums(guess)
        variance = (observed + 2 * predicted) / 3
        if self._metric != "conversions":  # The prediction pools the arms, whose noise may differ.
            variance = np.maximum(variance, observed)
        known = self._mixture > 0
        mixture = np.where(known, self._mixture, 1.0)
        spread = variance + mixture
        return np.where(known, score / np.sqrt(spread * np.log(spread / mixture / alpha**2)), 0.0)

    def end(self, side: float, start: Floats, alpha: float, deadline: Deadline) -> Floats:
        """[K]: the first guess rejected on `side` (1 or -1) of `start`, or an infinite one."""

        def beyond(guess: Floats) -> Floats:
            deadline.check()
            return -side * self.excess(guess, alpha) - 1

        inner, under = start, beyond(start)
        outer, over = inner, under
        step = side * self._first_step(start)
        for _ in range(_DOUBLINGS):
            if not (searching := (over < 0) & (step != 0)).any():
                break
            inner, under = np.where(searching, outer, inner), np.where(searching, over, under)
            outer = np.where(searching, outer + step, outer)
            over, step = beyond(outer), 2 * step
        found = over >= 0
        narrowing, kept = found & (under < 0), np.zeros(self._arms)
        for _ in range(60):  # The Illinois method. `outer` is always a rejected guess.
            if not narrowing.any():
                break
            share = np.divide(over, over - under, out=np.zeros(self._arms), where=narrowing)
            guess = outer + share * (inner - outer)
            value = beyond(guess)
            out = narrowing & (value >= -_TOLERANCE)
            into = narrowing & ~out
            under = np.where(into, value, np.where(out & (kept < 0), under / 2, under))
            over = np.where(out, value, np.where(into & (kept > 0), over / 2, over))
            inner, outer = np.where(into, guess, inner), np.where(out, guess, outer)
            narrowing, kept = narrowing & (np.abs(value) > _TOLERANCE), np.where(out, -1, 1)
        return np.where(found, outer, side * np.inf)

    def _sum(self, values: Floats) -> Floats:
        return np.bincount(self._arm, values, self._arms).astype(np.float64)

    def _own_mixture(self) -> Floats:
        """[K] m, in the metric's squared unit. It is 0 where the pair shows no spread at all."""
        if self._metric == "conversions":
            return np.full(self._arms, MIXTURE)
        n, y, scatter, other_n, other_y, other_scatter = self._rows.T
        between = (y / n - other_y / other_n) ** 2 * n * other_n / (n + other_n)
        spread = self._sum(scatter + other_scatter + between)
        unit = 4 * spread / np.maximum(self._sum(n + other_n - 1), 1)
        if self._metric == "amounts":  # Where most visitors pay nothing: what one order weighs.
            total = self._sum(y + other_y)
            unit = np.maximum(unit, (spread / np.where(total > 0, total, np.inf)) ** 2)
        return MIXTURE * unit

    def _first_step(self, start: Floats) -> Floats:
        """[K]: about an interval's half-width, or 0 for an arm that shares no period."""
        n, y, _, other_n, other_y, _ = self._rows.T
        share = n / (n + other_n)
        signed = self._metric == "signed"
        slope = self._sum(share * other_n if signed else share * (1 - share) * (y + other_y))
        spread = self.sums(start)[1] + self._mixture
        step: Floats = 3.5 * np.sqrt(spread) / np.where(slope > 0, slope, np.inf)
        return step if signed else np.minimum(step, 1.0)


@kernel
def _add_steps(
    arm: Ints, rows: Floats, ratios: Floats, shifts: Floats, binary: bool, sums: Floats
) -> None:
    """A row holds the arm's visitors, total and squares about its mean, then the reference's."""
    for row in range(len(arm)):
        a = arm[row]
        n, y, scatter = rows[row, 0], rows[row, 1], rows[row, 2]
        other_n, other_y, other_scatter = rows[row, 3], rows[row, 4], rows[row, 5]
        q, rest = ratios[a] * n / (ratios[a] * n + other_n), other_n / (ratios[a] * n + other_n)
        u = rest * y - q * other_y - shifts[a] * q * other_n
        scatter, other_scatter = scatter + u * u / n, other_scatter + u * u / other_n
        unbiased = (n + other_n) / (n + other_n - 1)  # The period's own level was fitted.
        sums[0, a] += u
        sums[1, a] += unbiased * (rest * rest * scatter + q * q * other_scatter)
        if binary:
            # Each arm's own rate counts, and Y·(Y - 1)/distinct is unbiased for the square of Y.
            both = y + other_y
            distinct = q * q * (1 - 1 / n) + rest * rest * (1 - 1 / other_n) + 2 * q * rest
            crowding = (both - 1) / distinct * q * rest * (1 / n + 1 / other_n)
            sums[2, a] += both * q * rest * max(1 - crowding, 0.0)
        else:
            sums[2, a] += unbiased * q * rest * (scatter + other_scatter)
