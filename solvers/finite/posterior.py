"""Strategies for a posterior `weights` [M] over a finite class with `regrets` [M][K]."""

import numpy as np

from gapweight.solvers.compiled import Floats, kernel
from gapweight.solvers.finite.families import Family, Merger


def probability_matching(regrets: Floats, weights: Floats) -> Floats:
    """Each decision gets the weight of the models that it is best for. Ties share equally."""
    best = regrets == 0
    return np.asarray((weights / best.sum(axis=1)) @ best)


def information_on_best(family: Family, regrets: Floats, weights: Floats) -> Floats:
    """[K]: the mean divergence from the mixture, once models with one best decision are merged.

    Under KL this is the mutual information between the best decision and the outcome.
    """
    groups = np.unique(regrets.argmin(axis=1), return_inverse=True)[1]
    masses = np.bincount(groups, weights)
    shares = weights / np.where(masses > 0, masses, 1.0)[groups]
    divergences = family.from_mixture(weights, Merger(groups, shares))
    return np.asarray(masses[masses > 0] @ divergences[masses > 0])


def least(costs: Floats) -> Floats:
    """The distribution with the least mean of costs [K]. Ties share equally."""
    best = costs == costs.min()
    return np.asarray(best / best.sum())


def information_directed(regret: Floats, information: Floats) -> Floats:
    """The p that minimises <p, regret>² / <p, information>, for regret and information [K].

    It mixes two neighbours on the lower convex hull of the points (information, regret).
    """
    if regret.min() == 0 or information.max() == 0:
        return least(regret)
    order = np.lexsort((-information, regret))
    first, second, share = _best_edge(
        regret[order] / regret.max(), information[order] / information.max()
    )
    p = np.zeros(len(regret))
    p[order[first]] += 1 - share
    p[order[second]] += share
    return p


@kernel
def _best_edge(regret: Floats, information: Floats) -> tuple[int, int, float]:
    """The two decisions to mix and the second's share, for decisions in order of regret."""
    hull, size = np.zeros(len(regret), np.int64), 1
    for c in range(1, len(regret)):
        if information[c] <= information[hull[size - 1]]:
            continue
        while size > 1:
            a, b = hull[size - 2], hull[size - 1]
            to_b = (regret[b] - regret[a]) / (information[b] - information[a])
            if to_b < (regret[c] - regret[a]) / (information[c] - information[a]):
                break
            size -= 1
        hull[size] = c
        size += 1
    best, lowest = (hull[0], hull[0], 0.0), np.inf
    for edge in range(size - 1):
        a, b = hull[edge], hull[edge + 1]
        more_regret, more_information = regret[b] - regret[a], information[b] - information[a]
        share = min(max(regret[a] / more_regret - 2 * information[a] / more_information, 0.0), 1.0)
        root = (regret[a] + share * more_regret) / np.sqrt(
            information[a] + share * more_information
        )
        if root < lowest:
            best, lowest = (a, b, share), root
    return best
