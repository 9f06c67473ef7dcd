"""What is known of a curve f on points [K][d], as rows G·f <= h that each sum to 0.

On a line the points rise, and a shape has about K rows. In several dimensions it has far more, of
which few ever bind, so they are found as curves break them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.polytope.hull import tightest_rows
from gapweight.solvers.polytope.rules import Rule, joined

_MIRRORED = {"convex", "decreasing"}
_DOMES_PER_AXIS = 16
_NEIGHBOURS_PER_AXIS = 4


class Trait(NamedTuple):
    """One thing that is known of the curve."""

    first: Rule
    """All its rows on a line, and otherwise those among near points."""
    tightest: Callable[[Floats], Rule] | None = None
    """For curves [n][K], the n·K rows that hold each point of each most tightly."""
    peaks: Ints | None = None
    """Points that hold a maximum of every such curve, if there are few."""
    spread: float = np.inf
    """The most that two values of such a curve can differ by."""

    def broken(self, curve: Floats) -> Rule:
        """Rows that `curve` breaks by more than round-off, if it breaks any.

        That of single precision counts too, while it is small beside the curve's spread.
        """
        rule = self.first if self.tightest is None else self.tightest(curve[None])
        spread, size = np.ptp(curve), np.abs(curve).max()
        round_off = max(1e-7 * spread, min(2e-7 * size, 1e-5 * spread)) + 1e-15 * size
        return rule.only(rule.about(curve).limits < -round_off)


def rising(points: Floats) -> Ints:
    """An order of points [K][d] that keeps near points near, and so the matrices narrow."""
    levels = [len(np.unique(axis)) for axis in points.T] if points.shape[1] > 1 else [0]
    return np.lexsort(points.T[np.argsort(levels)])


def peaks(traits: list[Trait]) -> Ints | None:
    """The fewest points that some trait shows to hold a maximum."""
    return min((trait.peaks for trait in traits if trait.peaks is not None), key=len, default=None)


def shape_trait(points: Floats, shape: str, sign: float) -> Trait:
    """sign·f is `concave`, `convex` or, on a line, `increasing` or `decreasing`, not strictly."""
    size, side = len(points), -sign if shape in _MIRRORED else sign
    if shape in ("increasing", "decreasing"):
        steps = _differences(np.arange(size - 1), np.arange(1, size), np.zeros(size - 1))
        peak = np.array([size - 1 if side > 0 else 0])
        return Trait(steps._replace(entries=side * steps.entries), peaks=peak)
    if points.shape[1] > 1:
        return _bent(points, side)
    widths = np.diff(points[:, 0])  # Each point is on or above the chord between its neighbours.
    left, right = widths[:-1], widths[1:]
    entries = np.stack((right, -left - right, left), axis=1) / (left + right)[:, None]
    chords = Rule(np.arange(len(left))[:, None] + np.arange(3), side * entries, np.zeros(len(left)))
    return Trait(chords, peaks=None if side > 0 else np.unique([0, size - 1]))


def lipschitz_trait(points: Floats, constant: float) -> Trait:
    """No two values differ by more than `constant` times the Euclidean distance."""
    size, width = points.shape
    if width == 1:
        left, right = np.arange(size - 1), np.arange(1, size)
        limits = constant * np.diff(points[:, 0])
        both = joined(_differences(left, right, limits), _differences(right, left, limits))
        return Trait(both, spread=float(limits.sum()))
    moved = points - points[0]
    unit = np.abs(moved).max() or 1.0
    limits = constant * unit * cdist(moved / unit, moved / unit)

    def tightest(curves: Floats) -> Rule:
        high = np.concatenate([(curve - limits).argmax(axis=1) for curve in curves])
        low = np.tile(np.arange(size), len(curves))
        return _differences(high, low, limits[high, low])

    near = limits.argsort(axis=1)[:, : _NEIGHBOURS_PER_AXIS * width + 1]
    low, high = np.indices(near.shape)[0].ravel(), near.ravel()
    return Trait(_differences(high, low, limits[high, low]), tightest, spread=float(limits.max()))


def _differences(high: Ints, low: Ints, limits: Floats) -> Rule:
    """f[high] - f[low] <= limits."""
    return Rule(np.stack((high, low), axis=1), (high != low)[:, None] * [1.0, -1.0], limits)


def _bent(points: Floats, side: float) -> Trait:
    """side·f is concave."""
    size, width = points.shape
    cube = np.ascontiguousarray(_from_0_to_1(points.T))

    def tightest(curves: Floats) -> Rule:
        columns, entries = tightest_rows(cube, _from_0_to_1(side * curves))
        return Rule(columns, side * entries, np.zeros(len(columns)))

    # Domes that are long in various directions bring out the rows among near points.
    dice = np.random.default_rng(0)
    stretches = dice.normal(size=(_DOMES_PER_AXIS * width, width, width))
    stretches[1:, 0] *= 10 ** dice.uniform(0, 2, (len(stretches) - 1, 1))
    first = tightest(-side * ((stretches @ cube) ** 2).sum(axis=1))
    corners = np.flatnonzero(first.entries[:size, 0] == 0)
    return Trait(first, tightest, None if side > 0 else corners)


def _from_0_to_1(rows: Floats) -> Floats:
    spreads = np.ptp(rows, axis=1, keepdims=True)
    return np.asarray((rows - rows.min(axis=1, keepdims=True)) / np.where(spreads > 0, spreads, 1))
