"""The two moves of the log-det solver. Each raises <p, c> + log det M and keeps p allowed.

Both take points [m][n] that are whitened, so that M = Σ p_a·z_a·z_aᵀ is the identity on entry.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Floats, vector_kernel
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.logdet_wide import ascend

MOST_FACTORED = 1000
"""The most points whose Hessian is factored. A step on more may also move points off a bound."""

_ACCURACY = 0.03
_RIDGE = 1e-11  # Repeated points make the Hessian singular.
_PATH_WORK = 2e8


@vector_kernel
def exchange(points: Floats, c: Floats, floor: Floats, cap: Floats, p: Floats, passes: int) -> None:
    """Trade mass, by the best amount, between each point in turn and one that is carried along.

    The point of the pair with more room is carried on. Passes after the first skip the points
    that are at a bound.
    """
    n = points.shape[1]
    inverse = np.zeros((n, n))
    for i in range(n):
        inverse[i, i] = 1.0
    va, vb = np.empty(n), np.empty(n)
    b = 0
    db = _apply(inverse, points[b], vb)
    for visit in range(1, passes * len(p)):
        a = visit % len(p)
        if a == b or (visit >= len(p) and not floor[a] < p[a] < cap[a]):
            continue
        da, dab = _apply(inverse, points[a], va), 0.0
        for i in range(n):
            dab += va[i] * points[b, i]
        most = min(cap[a] - p[a], p[b] - floor[b])
        least = max(floor[a] - p[a], p[b] - cap[b])
        t, ratio = _best_trade(da, db, dab, c[a] - c[b], least, most)
        if t != 0:
            aa, ab, bb = t * (1 - t * db) / ratio, t * t * dab / ratio, -t * (1 + t * da) / ratio
            for i in range(n):
                left, right = aa * va[i] + ab * vb[i], ab * va[i] + bb * vb[i]
                for j in range(n):
                    inverse[i, j] -= left * va[j] + right * vb[j]
            p[a], p[b] = _moved(p[a], t, floor[a], cap[a]), _moved(p[b], -t, floor[b], cap[b])
        swap = min(p[a] - floor[a], cap[a] - p[a]) >= min(p[b] - floor[b], cap[b] - p[b])
        if swap or t != 0:
            b = a if swap else b
            db = _apply(inverse, points[b], vb)


@vector_kernel
def _apply(matrix: Floats, vector: Floats, out: Floats) -> float:
    """Set out = matrix·vector, and return <vector, out>."""
    form = 0.0
    for i in range(len(vector)):
        entry = 0.0
        for j in range(len(vector)):
            entry += matrix[i, j] * vector[j]
        out[i] = entry
        form += entry * vector[i]
    return form


@vector_kernel
def _best_trade(
    da: float, db: float, dab: float, gain: float, least: float, most: float
) -> tuple[float, float]:
    """The t in [least, most] that maximises gain·t + log(ratio), and that ratio.

    Moving t from b to a multiplies det M by ratio = 1 + t·(da - db) - t²·(da·db - dab²).
    """
    tilt, area = da - db, max(da * db - dab * dab, 0.0)
    if tilt + gain == 0:
        return 0.0, 1.0
    middle = 2 * area - gain * tilt
    root = math.sqrt(4 * area * area + gain * gain * (tilt * tilt + 4 * area))
    # One root of a quadratic, in whichever form does not cancel.
    t = 2 * (tilt + gain) / (root + middle) if middle >= 0 else (root - middle) / (2 * gain * area)
    t = min(max(t, least), most)
    while 1 + t * (tilt - t * area) < 0.01:  # Keeps the updated inverse accurate.
        t *= 0.9
    return t, 1 + t * (tilt - t * area)


@vector_kernel
def _moved(value: float, step: float, floor: float, cap: float) -> float:
    """value + step, and exactly the bound if the step reaches one."""
    return floor if step <= floor - value else cap if step >= cap - value else value + step


def newton(
    points: Floats, c: Floats, floor: Floats, cap: Floats, p: Floats, deadline: Deadline
) -> Floats:
    """p after one Newton step, which holds each point that reaches a bound on the way.

    The Hessian is -<z_a, z_b>². Steps are measured in units of 1/|z_a|², which makes its
    diagonal 1. It is fastest with the points likeliest to reach a bound last.
    """
    leverage = np.einsum("ij,ij->i", points, points)
    unit = 1 / leverage
    directions = points * np.sqrt(unit)[:, None]
    slopes, weights = leverage + c, unit * unit * ((floor < p) & (p < cap))
    slopes -= slopes @ weights / weights.sum()
    if len(p) > MOST_FACTORED:
        low, high = (floor - p) / unit, (cap - p) / unit
        s = ascend(directions, slopes * unit, unit, low, high, _ACCURACY, deadline)
        near = 1e-12 * (high - low).clip(max=np.abs(s))
        target = np.where(s <= low + near, floor, np.where(s >= high - near, cap, p + s * unit))
    else:
        hessian = directions @ directions.T
        hessian *= hessian
        hessian.reshape(-1)[:: len(p) + 1] += _RIDGE
        factor = np.ascontiguousarray(np.linalg.cholesky(hessian).T)
        target = p.copy()
        _follow(factor, slopes * unit, unit, floor, cap, target)
    step = target - p
    change = points.T @ (points * step[:, None])
    size = math.sqrt(np.vdot(change, change))
    # No spectrum of that size loses more than a single negative eigenvalue does.
    changes = np.array([-size] if size < 0.5 else np.linalg.eigvalsh(change), np.float64)
    length = _step_length(float(slopes @ step), changes)
    return target if length == 1 else np.clip(p + length * step, floor, cap)


@vector_kernel
def _step_length(slope: float, changes: Floats) -> float:
    """Backtrack. A step of t multiplies det M by the product of 1 + t·change."""
    t = 1.0
    for _ in range(40):
        gain = 0.99 * t * slope
        for change in changes:
            gain += math.log1p(t * change) - t * change if t * change > -0.99 else -np.inf
        if gain > 0:
            return t
        t *= 0.6
    return 0.0


@vector_kernel
def _follow(
    factor: Floats, slopes: Floats, unit: Floats, floor: Floats, cap: Floats, p: Floats
) -> None:
    """Move p by unit·s, for s that raises <slopes, s> - |factor·s|²/2 with <unit, s> = 0.

    Head for the maximum. Where a bound is in the way, hold that point there, and head for the
    maximum over the rest. `factor` [m][m] is upper triangular, and is overwritten.
    """
    m = len(p)
    free, pull, mass, step = np.arange(m), slopes.copy(), unit.copy(), np.empty(m)
    for i in range(m):  # Solve factorᵀ·pull = slopes and factorᵀ·mass = unit.
        pull[i] /= factor[i, i]
        mass[i] /= factor[i, i]
        _subtract(pull[i + 1 :], pull[i], factor[i, i + 1 :])
        _subtract(mass[i + 1 :], mass[i], factor[i, i + 1 :])
    for size in range(m, max(1, m - 1 - int(_PATH_WORK / (m * m))), -1):
        level = _inner(pull[:size], mass[:size]) / _inner(mass[:size], mass[:size])
        _subtract(pull[:size], level, mass[:size])
        for i in range(size - 1, -1, -1):
            step[i] = (pull[i] - _inner(factor[i, i + 1 : size], step[i + 1 : size])) / factor[i, i]
        share, blocker = 1.0, -1
        for i in range(size):
            a = free[i]
            room = (cap[a] - p[a] if step[i] > 0 else p[a] - floor[a]) / (abs(step[i]) * unit[a])
            if room < share:
                share, blocker = room, i
        for i in range(size):
            a = free[i]
            move = step[i] * np.inf if i == blocker else share * step[i] * unit[a]
            p[a] = _moved(p[a], move, floor[a], cap[a])
            pull[i] *= 1 - share
        if blocker < 0:
            return
        for i in range(blocker, size - 1):
            free[i] = free[i + 1]
        _remove_column(factor, size, blocker, pull, mass)


@vector_kernel
def _remove_column(factor: Floats, size: int, column: int, pull: Floats, mass: Floats) -> None:
    """Delete a column, and rotate the rows of factor, pull and mass until it is triangular."""
    for i in range(size):
        row = factor[i, max(column, i - 1) : size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(column, size - 1):
        upper, lower = factor[i, i : size - 1], factor[i + 1, i : size - 1]
        length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        pull[i], pull[i + 1] = cos * pull[i] + sin * pull[i + 1], cos * pull[i + 1] - sin * pull[i]
        mass[i], mass[i + 1] = cos * mass[i] + sin * mass[i + 1], cos * mass[i + 1] - sin * mass[i]


@vector_kernel
def _inner(x: Floats, y: Floats) -> float:
    result = 0.0
    for i in range(len(x)):
        result += x[i] * y[i]
    return result


@vector_kernel
def _subtract(x: Floats, times: float, y: Floats) -> None:
    for i in range(len(x)):
        x[i] -= times * y[i]
