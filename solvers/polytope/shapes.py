"""Shapes of a curve f on rising points [K], as rows G·f <= h, and the nearest curve that fits."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from gapweight.solvers.compiled import Bools, Floats, Ints
from gapweight.solvers.errors import SolverFailure

_MIRRORS = {"convex": "concave", "decreasing": "increasing"}


class Rule(NamedTuple):
    """rows [J][K] · f <= limits [J]. Each row sums to 0, and its largest entry in size is 1."""

    rows: Floats
    limits: Floats

    def broken(self, curve: Floats) -> Bools:
        """[J]: the rows that `curve` breaks by more than round-off.

        That of single precision counts too, while it is small beside the curve's spread.
        """
        spread, size = np.ptp(curve), np.abs(curve).max()
        round_off = max(1e-7 * spread, min(2e-7 * size, 1e-5 * spread)) + 1e-15 * size
        return np.asarray(self.slack(curve) < -round_off)

    def slack(self, curve: Floats) -> Floats:
        return np.asarray(self.limits - self.rows @ (curve - curve[0]))


def shape_rule(points: Floats, shape: str) -> Rule:
    """`concave`, `convex`, `increasing` or `decreasing`, none of them strictly."""
    if shape in _MIRRORS:
        rows, limits = shape_rule(points, _MIRRORS[shape])
        return Rule(-rows, limits)
    rows = -_steps(points)
    if shape == "concave":  # Each point is on or above the chord between its neighbours.
        widths = np.diff(points)[:, None]
        rows = (widths[1:] * rows[:-1] - widths[:-1] * rows[1:]) / (widths[:-1] + widths[1:])
    return Rule(rows, np.zeros(len(rows)))


def lipschitz_rule(points: Floats, constant: float) -> Rule:
    steps = _steps(points)
    return Rule(np.vstack((steps, -steps)), np.tile(constant * np.diff(points), 2))


def joined(rules: list[Rule]) -> Rule:
    return Rule(*map(np.concatenate, zip(*rules, strict=True)))


def peaks(size: int, shapes: list[str], sign: float) -> Ints | None:
    """Positions that hold a maximum of sign·f for every f of these shapes, if there are few."""
    rising, falling = ("increasing", "decreasing")[:: int(sign)]
    if rising in shapes or falling in shapes:
        return np.array([size - 1 if rising in shapes else 0])
    return np.unique([0, size - 1]) if ("convex" if sign > 0 else "concave") in shapes else None


def project(curve: Floats, rule: Rule, lower: Floats, upper: Floats) -> Floats | None:
    """The nearest curve, in least squares, within the rule and the bounds. None if there is none.

    A fit's round-off is in proportion to the spread of `curve`. That can break the rule for a much
    flatter result, which is then made level or fitted again.
    """
    nearest = _fit(curve, rule, lower, upper)
    if nearest is None or not rule.broken(nearest).any():
        return nearest
    spread = np.ptp(np.concatenate((curve, nearest)))
    if np.ptp(nearest) <= 1e-9 * spread and lower.max() <= upper.min():
        return np.full(len(curve), np.clip(nearest.mean(), lower.max(), upper.min()))
    closer = _fit(nearest, rule, lower, upper)
    return nearest if closer is None else closer


def _fit(curve: Floats, rule: Rule, lower: Floats, upper: Floats) -> Floats | None:
    """One projection, by non-negative least squares.

    The least |x| with A·x <= b comes from the fit of -[A b]ᵀ·u to (0, 1) over u >= 0:
    with ρ its residual, x = -ρ[:K]/ρ[K], and ρ = 0 where the rows cannot all hold.
    """
    inside = np.clip(curve, lower, upper)
    if not rule.broken(inside).any():
        return inside
    ends = np.concatenate((curve, inside))
    scale, identity = float(np.ptp(ends)), np.eye(len(curve))
    limits = np.concatenate((rule.slack(curve), upper - curve, curve - lower))
    near = limits < 1e6 * scale
    rows = np.vstack((rule.rows, identity, -identity))[near]
    # The margin lets rows that pin the curve from both sides hold in spite of round-off.
    system = -np.vstack((rows.T, limits[near] / scale + 1e-14))
    target = np.append(np.zeros(len(curve)), 1.0)
    try:
        residual = system @ nnls(system, target, maxiter=30 * len(rows))[0] - target
    except RuntimeError:
        raise SolverFailure("the points are too unevenly spaced to project the means") from None
    if residual[-1] > -1e-9:
        return None
    nearest = np.clip(curve - scale * (residual[:-1] / residual[-1]), lower, upper)
    round_off = 1e-7 * scale + 1e-15 * np.abs(ends).max()
    return nearest if (rule.slack(nearest) >= -round_off).all() else None


def _steps(points: Floats) -> Floats:
    """The rows that give f[i + 1] - f[i]."""
    return np.diff(np.eye(len(points)), axis=0)
