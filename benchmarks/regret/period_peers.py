"""Other ways to split an experiment's traffic. Each maps a `Table` to probabilities."""

from typing import Any, NamedTuple

import numba
import numpy as np

DRAWS = 1000


class Table(NamedTuple):
    """[periods][arms] results so far, for the arms that have joined."""

    visitors: Any
    totals: Any
    squares: Any
    remaining: float


def thompson(table: Table, rng: np.random.Generator) -> Any:
    """On pooled counts, with a uniform prior. For revenue, on normal posteriors."""
    n, totals, squares = (column.sum(0) for column in table[:3])
    if (totals == squares).all():
        return _wins(rng.beta(1 + totals, 1 + n - totals, (DRAWS, len(n))))
    n, pooled = np.maximum(n, 1), squares.sum() / n.sum()
    errors = np.sqrt((squares - totals**2 / n + pooled) / n**2)
    return _wins(totals / n + errors * rng.standard_normal((DRAWS, len(n))))


def growthbook(table: Table, rng: np.random.Generator) -> Any:
    """Means weighted by the periods' traffic, the chance of being in the top two, a 1 % floor."""
    n = np.maximum(table.visitors, 1)
    weights = table.visitors.sum(1, keepdims=True) * (table.visitors > 0)
    weights = weights / np.maximum(weights.sum(0), 1)
    means = table.totals / n
    errors = np.sqrt((weights**2 * (table.squares / n - means**2).clip(0) / n).sum(0))
    errors[errors == 0] = 1e3  # An arm that has shown no variance keeps its flat prior.
    draws = (weights * means).sum(0) + errors * rng.standard_normal((DRAWS, len(errors)))
    top_two = np.bincount(np.argsort(-draws)[:, :2].ravel(), minlength=len(errors))
    p = np.maximum(top_two / top_two.sum(), 0.01)
    return p / p.sum()


def period_thompson(table: Table, rng: np.random.Generator) -> Any:
    """On the posterior of the lifts, given each period's total."""
    return _wins(_lifts(table, 1.0, rng))


def period_thompson_to_the_end(table: Table, rng: np.random.Generator) -> Any:
    """The same, with its spread scaled by the root of the share of the test still to come."""
    share = table.remaining / (table.remaining + table.visitors.sum())
    return _wins(_lifts(table, np.sqrt(share), rng))


def information_directed(table: Table, rng: np.random.Generator) -> Any:
    """The split with the least squared regret over information, on the same posterior."""
    draws = _lifts(table, 1.0, rng)
    return _least_ratio(draws, draws.argmax(1))


def _wins(draws: Any) -> Any:
    return np.bincount(draws.argmax(1), minlength=draws.shape[1]) / len(draws)


def _lifts(table: Table, spread: float, rng: np.random.Generator) -> Any:
    """[DRAWS][arms] log lifts, by Laplace's approximation under a standard normal prior."""
    total = max(table.totals.sum(), 1e-9)
    dispersion = max(table.squares.sum() / total - total / table.visitors.sum(), 0.01)
    mode, information = _posterior(table.visitors, table.totals / dispersion)
    root = np.linalg.cholesky(np.linalg.inv(information))
    return mode + spread * rng.standard_normal((DRAWS, len(mode))) @ root.T


@numba.njit
def _posterior(visitors: Any, totals: Any) -> tuple[Any, Any]:
    periods, arms = visitors.shape
    mode = np.zeros(arms)
    for _ in range(6):
        score, information, lifts = -mode, np.eye(arms), np.exp(mode)
        for j in range(periods):
            total, shares = totals[j].sum(), visitors[j] * lifts
            shares /= shares.sum()
            for a in range(arms):
                score[a] += totals[j, a] - total * shares[a]
                for c in range(arms):
                    information[a, c] += total * shares[a] * ((a == c) - shares[c])
        step = np.linalg.solve(information, score)
        mode += step / max(np.abs(step).max(), 1.0)
    return mode, information


@numba.njit
def _least_ratio(draws: Any, best: Any) -> Any:
    """Variance-based information-directed sampling (Russo and Van Roy), by Frank-Wolfe steps.

    A period's level is unknown, so only contrasts inform: the information of p is the variance
    under p of each arm's expected lift given the best arm, averaged over which arm that is.
    """
    size, arms = draws.shape
    chance, shift, means, top = np.zeros(arms), np.zeros((arms, arms)), np.zeros(arms), 0.0
    for i in range(size):
        chance[best[i]] += 1 / size
        top += draws[i, best[i]] / size
        for a in range(arms):
            shift[best[i], a] += draws[i, a] / size
            means[a] += draws[i, a] / size
    apart = np.zeros((arms, arms))  # The information is p·apart·p.
    for b in np.flatnonzero(chance):
        moved = shift[b] / chance[b] - means
        for a in range(arms):
            for c in range(arms):
                apart[a, c] += chance[b] * (moved[a] - moved[c]) ** 2 / 2
    p, gaps = chance, top - means
    for step in range(100 if chance.max() < 1 - 1e-9 else 0):
        pull = apart @ p
        toward = np.argmin(gaps / (gaps @ p) - pull / (pull @ p))
        p *= 1 - 2 / (step + 6)
        p[toward] += 2 / (step + 6)
    return p / p.sum()
