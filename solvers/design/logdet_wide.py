"""A Newton step of the log-det solver for a support too wide to factor its Hessian.

A product with the Hessian -<z_a, z_b>² takes two thin matrix products, so accelerated projected
gradient ascent maximises the quadratic model without forming it. Single precision is enough,
since each round of the solver starts from exact slopes.
"""

import math

import numpy as np

from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline

_ITERATIONS = 400


def ascend(
    directions: Floats,
    slopes: Floats,
    unit: Floats,
    low: Floats,
    high: Floats,
    accuracy: float,
    deadline: Deadline,
) -> Floats:
    """The s [m] in [low, high] with <unit, s> = 0 that about maximises <slopes, s> - |Σ s·d·dᵀ|²/2.

    The directions d [m][n] have length 1. It stops once a step has shrunk by `accuracy`.
    """
    single, scale = directions.astype(np.float32), float(np.abs(slopes).max()) or 1.0
    slopes, low, high = slopes / scale, low / scale, high / scale

    def bend(s: Floats) -> Floats:
        change = single.T @ (single * s.astype(np.float32)[:, None])
        return np.asarray(np.vecdot(single @ change, single))

    s = ahead = np.zeros(len(slopes))
    gradient = gradient_ahead = slopes
    curvature, momentum, first = 1.0, 1.0, 0.0
    for _ in range(_ITERATIONS):
        deadline.check()
        moved = _project(ahead + gradient_ahead / curvature, unit, low, high)
        step = moved - ahead
        size, bent = float(step @ step), bend(step)
        if step @ bent > curvature * size:
            curvature = 1.2 * float(step @ bent) / size
            continue
        first = first or size * curvature**2
        if size * curvature**2 <= first * accuracy**2:
            return moved * scale
        last, momentum = momentum, (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        if step @ (moved - s) < 0:  # It has overshot, so start again from rest.
            last = momentum = 1.0
        carry, gradient_moved = (last - 1) / momentum, gradient_ahead - bent
        ahead = moved + carry * (moved - s)
        gradient_ahead = gradient_moved + carry * (gradient_moved - gradient)
        s, gradient, curvature = moved, gradient_moved, 0.97 * curvature
    return s * scale


def _project(s: Floats, unit: Floats, low: Floats, high: Floats) -> Floats:
    """The nearest point in [low, high] with <unit, s> = 0, by a bracketed Newton's method."""
    level, under, over, squares = 0.0, -math.inf, math.inf, unit * unit
    for _ in range(100):
        wanted = s - level * unit
        moved: Floats = np.minimum(np.maximum(wanted, low), high)
        mass, slope = float(unit @ moved), float(squares @ (moved == wanted))
        if abs(mass) <= 1e-13 * (unit @ np.abs(moved)):
            break
        under, over = (level, over) if mass > 0 else (under, level)
        level += mass / slope if slope else mass / squares.sum() + math.copysign(level, mass)
        if not under < level < over:
            level = (under + over) / 2
    return moved
