"""The allowed distributions: {p : floor <= p <= cap, sum(p) = 1}, which must not be empty."""

import numpy as np

from gapweight.solvers.compiled import Floats, kernel


@kernel
def total(values: Floats) -> float:
    """Kahan's sum, whose error does not grow with the number of terms."""
    result = lost = 0.0
    for value in values:
        term = value - lost
        moved = result + term
        lost = (moved - result) - term
        result = moved
    return result


@kernel
def is_distribution(p: Floats) -> bool:
    return len(p) > 0 and p.min() >= 0 and abs(total(p) - 1) <= 5e-13


@kernel
def settle(p: Floats, floor: Floats, cap: Floats) -> Floats:
    """Remove a solver's round-off from p [K]: the bounds then hold exactly, and the sum is 1.

    Each entry moves in proportion to its size, so zeros stay zero wherever they can.
    """
    p = np.minimum(np.maximum(p, floor), cap)
    missing = 1.0 - total(p)
    if abs(missing) < 1e-15:
        top = p.argmax()
        if floor[top] <= p[top] + missing <= cap[top] and p[top] > 0.75:
            p[top] += missing  # So that a decision with all the mass has exactly 1.
        return p
    room = np.minimum(cap - p, p) if missing > 0 else p - floor
    if missing > max(total(room), 1e-13):
        room = cap - p
    if total(room) > 0:
        p = np.minimum(np.maximum(p + room / total(room) * missing, floor), cap)
    return p


@kernel
def fill(values: Floats, floor: Floats, cap: Floats) -> Floats:
    """The allowed p that maximises <p, values>. Equal values rise to an equal share."""
    p = floor.copy()
    left = 1.0 - total(p)
    order = np.argsort(-values)
    start = 0
    while left > 1e-15 and start < len(p):
        stop = start + 1
        while stop < len(p) and values[order[stop]] == values[order[start]]:
            stop += 1
        tied = order[start:stop]
        p[tied] = _level(floor[tied], cap[tied], left)
        left -= total(p[tied] - floor[tied])
        start = stop
    return p


@kernel
def _level(floor: Floats, cap: Floats, extra: float) -> Floats:
    """clip(level, floor, cap), at the level that adds `extra` to the floors, or at the caps."""
    edges = np.concatenate((floor, cap))
    level, rising = 0.0, 0
    for edge in np.argsort(edges):
        needed = rising * (edges[edge] - level)
        if needed >= extra:
            level += extra / rising
            break
        extra -= needed
        level = edges[edge]
        rising += 1 if edge < len(floor) else -1
    return np.minimum(np.maximum(level, floor), cap)
