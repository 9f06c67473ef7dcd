"""The Graves-Lai allocation (§9.2): the cheapest way to rule out every model that misleads.

A model misleads if it agrees with the estimate at its best decisions but has a better one. Then

    minimise Σ w·gap  subject to  Σ w·KL(estimate ‖ model) >= 1 for each such model,  w >= 0.

With p = w·gap/constant, 1/constant is the value of the matrix game on KL/gap.
"""

import numpy as np

from gapweight.solvers.compiled import Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure
from gapweight.solvers.finite.game import Game, GameSolver

_AGREES = 1e-20  # A KL that round-off would explain.
_TIE = 1e-12


def allocate(gaps: Floats, regrets: Floats, kl: Floats, deadline: Deadline) -> tuple[float, Floats]:
    """The constant and w [K], for the estimate's gaps [K] and the models' regrets and KL [M][K].

    A model that makes one of the estimate's outcomes impossible is ruled out at no cost.
    """
    tie = _TIE * max(gaps.max(), regrets.max())
    best, weights = gaps <= tie, np.zeros(len(gaps))
    misleads = (kl[:, best] <= _AGREES).all(axis=1) & (regrets[:, best] > tie).all(axis=1)
    rates = kl[np.ix_(misleads & np.isfinite(kl).all(axis=1), ~best)] / gaps[~best]
    if not rates.size:
        return 0.0, weights
    size = rates.shape[1]
    game = Game(np.zeros(rates.shape), np.minimum(rates, 1e200), np.zeros(size), np.ones(size))
    found = GameSolver(game, deadline).solve(1.0)
    if not found.value < -1e-200:
        raise SolverFailure("a model that prefers another decision is too near the estimate")
    weights[~best] = found.p / gaps[~best] / -found.value
    return 1 / -found.value, weights
