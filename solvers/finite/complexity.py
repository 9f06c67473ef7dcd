"""The eluder dimension, star number and disagreement coefficient of a class (§6.2).

Each row f of errors [M][K] is a model's means less the estimate's. At a level v above the scale Δ,
a decision is a surprise after a set S if some f has |f| >= v there and Σ_S f² < v². The eluder
dimension is the longest list in which each decision is a surprise after those before it. In the
star number's list, each is a surprise after all the others. Only the values |f| matter as levels.
"""

from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, Words, kernel
from gapweight.solvers.deadline import Deadline

MOST_EXACT_WORK = 2e9
"""The most that 2^K·K·M may be for the recursion over subsets."""
GREEDY_LEVELS = 24
_NEAR = 1 - 1e-9  # Numbers that differ by round-off count as equal.
_WORK_AT_ONCE = 2e7


class Dimensions(NamedTuple):
    eluder: int
    star: int
    exact: bool
    """If not, both are lower bounds."""


def dimensions(errors: Floats, scale: float, deadline: Deadline) -> Dimensions:
    """Exact where subsets can be enumerated, or where a greedy list is as long as any can be."""
    large = np.abs(errors) * _NEAR > scale
    sizes = np.abs(errors[np.ix_(large.any(axis=1), large.any(axis=0))])
    if not sizes.size:
        return Dimensions(1, 1, True)
    levels = np.unique(sizes[sizes * _NEAR > scale])
    squares, levels = np.square(sizes.T / levels[-1], order="C"), (levels / levels[-1]) ** 2
    eluder = star = 1
    for level in np.unique(np.quantile(levels, np.linspace(0, 1, GREEDY_LEVELS), method="lower")):
        deadline.check()
        order = np.argsort(np.minimum(squares, level).sum(axis=1), kind="stable")
        lengths = _greedy(squares, order, level)
        eluder, star = max(eluder, *lengths), max(star, lengths[1])
    if star == min(squares.shape):
        return Dimensions(eluder, star, True)
    if len(squares) > np.log2(MOST_EXACT_WORK / squares.size):
        return Dimensions(eluder, star, False)
    return _enumerated(squares, levels, deadline)


def disagreement(errors: Floats, rho: Floats, scale: float, deadline: Deadline) -> float:
    """The most that v²/ε²·ρ(some f with E_ρ f² <= ε² has |f| >= v) can be, and at least 1."""
    sizes, rho = np.abs(errors[:, rho > 0]), rho[rho > 0]
    unit = float(sizes.max()) or 1.0
    squares = (sizes / unit) ** 2
    norms, counted = squares @ rho, np.where(sizes * _NEAR > scale, squares, 0.0)
    most, reached = 1.0, np.zeros(len(rho))
    for row in np.argsort(norms):
        if norms[row] > 0 and (counted[row] > reached).any():
            deadline.check()
            reached = np.maximum(reached, counted[row])
            order = np.argsort(-reached)
            most = max(most, float((reached[order] * np.cumsum(rho[order])).max() / norms[row]))
    return most


@kernel
def _greedy(squares: Floats, order: Ints, level: float) -> tuple[int, int]:
    """The lengths of two lists, each of which takes every decision in `order` that it can."""
    earlier, others = np.zeros(squares.shape[1]), np.zeros(squares.shape[1])
    witnesses, own = np.empty(len(order), np.int64), np.empty(len(order))
    eluder = star = 0
    for a in order:
        surprises, witness, least = False, -1, level * _NEAR
        for f in range(len(earlier)):
            if squares[a, f] >= level:
                surprises |= earlier[f] < level * _NEAR
                if others[f] < least:
                    witness, least = f, others[f]
        for i in range(star):
            if own[i] + squares[a, witnesses[i]] >= level * _NEAR:
                witness = -1
        for f in range(len(earlier)):
            earlier[f] += squares[a, f] * surprises
            others[f] += squares[a, f] * (witness >= 0)
        eluder += surprises
        if witness >= 0:
            for i in range(star):
                own[i] += squares[a, witnesses[i]]
            witnesses[star], own[star] = witness, least
            star += 1
    return eluder, star


def _enumerated(squares: Floats, levels: Floats, deadline: Deadline) -> Dimensions:
    """For each subset, a bit for each level at which it can be listed."""
    subsets, words = 2 ** len(squares), len(levels) // 64 + 1
    eluder, star = np.zeros((subsets, words), np.uint64), np.zeros((subsets, words), np.uint64)
    eluder[0], star[:] = ~eluder[0], ~star[0]
    tops = np.searchsorted(levels, squares, "right")
    orders, step = np.argsort(-tops, axis=1), max(int(_WORK_AT_ONCE / squares.size), 1)
    for first in range(0, subsets, step):
        deadline.check()
        _extend(
            squares, levels * _NEAR, tops, orders, first, min(first + step, subsets), eluder, star
        )
    lengths = np.bitwise_count(np.arange(subsets))
    longest = [int(lengths[table.any(axis=1)].max()) for table in (eluder, star)]
    return Dimensions(longest[0], longest[1], True)


@kernel
def _extend(
    squares: Floats,
    levels: Floats,
    tops: Ints,
    orders: Ints,
    first: int,
    stop: int,
    eluder: Words,
    star: Words,
) -> None:
    """Add each decision to each of these subsets. An f surprises at the levels [low, top)."""
    lows, surprising = np.zeros(squares.shape[1], np.int64), np.empty(eluder.shape[1], np.uint64)
    for subset in range(first, stop):
        listed = False
        for bits in eluder[subset]:
            listed |= bits != 0
        if listed:
            for f in range(len(lows)):
                total = 0.0
                for a in range(len(squares)):
                    total += squares[a, f] * (subset >> a & 1)
                lows[f] = np.searchsorted(levels, total, "right")
        for a in range(len(squares)):
            if subset >> a & 1:
                continue
            surprising[:] = 0
            done = len(levels) if listed else 0
            for f in orders[a]:
                top = min(tops[a, f], done)
                if top == 0:
                    break
                if lows[f] < top:
                    _set_bits(surprising, lows[f], top)
                    done = lows[f]
            for word in range(len(surprising)):
                eluder[subset | 1 << a, word] |= eluder[subset, word] & surprising[word]
                star[subset | 1 << a, word] &= surprising[word]


@kernel
def _set_bits(words: Words, start: int, stop: int) -> None:
    while start < stop:
        count = min(64 - start % 64, stop - start)
        words[start // 64] |= ~np.uint64(0) >> np.uint64(64 - count) << np.uint64(start % 64)
        start += count
