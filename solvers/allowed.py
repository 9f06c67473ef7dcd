"""The allowed distributions: {p : floor <= p <= cap, sum(p) = 1}, which must not be empty."""

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, kernel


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
    negative = False
    for share in p:
        negative |= share < 0
    return not negative and abs(total(p) - 1) <= 5e-13


@kernel
def settle(found: Floats, floor: Floats, cap: Floats) -> Floats:
    """Remove a solver's round-off from `found` [K]: the bounds then hold exactly, and the sum is 1.

    Each entry moves in proportion to its size, so zeros stay zero wherever they can.
    """
    p, room = np.empty(len(found)), np.empty(len(found))
    for a in range(len(p)):
        p[a] = min(max(found[a], floor[a]), cap[a])
    missing = 1.0 - total(p)
    if abs(missing) < 1e-15:
        for a in range(len(p)):
            if p[a] > 0.75 and floor[a] <= p[a] + missing <= cap[a]:
                p[a] += missing  # So that a decision with all the mass has exactly 1.
        return p
    for a in range(len(p)):
        room[a] = min(cap[a] - p[a], p[a]) if missing > 0 else p[a] - floor[a]
    if missing > max(total(room), 1e-13):
        for a in range(len(p)):
            room[a] = cap[a] - p[a]
    whole = total(room)
    for a in range(len(p)):
        if room[a] > 0:
            p[a] = min(max(p[a] + room[a] / whole * missing, floor[a]), cap[a])
    return p


def fill(values: Floats, floor: Floats, cap: Floats) -> Floats:
    """The allowed p that maximises <p, values>. Equal values rise to an equal share."""
    p = floor.copy()
    _fill(values, (-values).argsort(), cap, 1.0 - total(p), p)
    return p


@kernel
def _fill(values: Floats, order: Ints, cap: Floats, left: float, p: Floats) -> None:
    """Add `left` to p, going through the values in `order`, from the greatest."""
    start = 0
    while left > 1e-15 and start < len(p):
        stop, room = start + 1, cap[order[start]] - p[order[start]]
        while stop < len(p) and values[order[stop]] == values[order[start]]:
            stop, room = stop + 1, room + (cap[order[stop]] - p[order[stop]])
        tied = order[start:stop]
        level = 1.0 if room <= left else _level(tied, p, cap, left)
        for a in tied:
            p[a] = min(max(level, p[a]), cap[a])
        left, start = left - room, stop


@kernel
def _level(tied: Ints, floor: Floats, cap: Floats, extra: float) -> float:
    """The level at which clip(level, floor, cap) adds `extra` to the floors of the `tied`.

    What it adds is piecewise linear. Newton's method, kept inside a bracket, ends on the piece.
    """
    low, high, level = 0.0, 1.0, float(floor[tied[0]])
    for _ in range(200):
        lacking, rising = extra, 0
        for a in tied:
            lacking -= min(max(level, floor[a]), cap[a]) - floor[a]
            rising += floor[a] <= level < cap[a]
        low, high = (level, high) if lacking > 0 else (low, level)
        if abs(lacking) <= 2e-16 * len(tied) * extra or high - low <= 2e-16 * high:
            break
        level += lacking / rising
        level = level if low < level < high else (low + high) / 2
    return level


def raise_floor(floor: Floats, cap: Floats, wanted: Floats) -> Floats:
    """`floor` plus as much of `wanted` [K] as the caps and the other floors leave room for."""
    extra = np.minimum(wanted, cap - floor)
    spare, asked = max(1.0 - total(floor), 0.0), total(extra)
    return np.minimum(floor + (extra if asked <= spare else extra * (spare / asked)), cap)
