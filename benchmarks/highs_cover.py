"""The baseline for PC-IGW: the paper's whole LP, solved by HiGHS once for each (h, s, a)."""

import time

import highspy
import numpy as np
from scipy import sparse

from gapweight.solvers.backends.highs import new_highs
from gapweight.solvers.compiled import Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.planning import MDP, plan

RUN = 6
"""Consecutive targets timed at each place sampled."""
LONGEST = 1.0
"""A solve is cut off after this many seconds and counted as done, which favours the baseline."""


def seconds_for_every_target(mdp: MDP, eta: float, rng: np.random.Generator, places: int) -> float:
    """Extrapolated from runs of targets spread over the horizon, by the faster simplex method.

    Each solve starts from the basis of the target before. Building the LP is not counted.
    """
    triples = np.flatnonzero(np.broadcast_to(mdp.available, mdp.shape))
    starts = ((np.arange(places) + rng.random()) / places * (len(triples) - RUN)).astype(int)
    means = []
    for strategy in (1, 4):  # Dual, which is HiGHS's default, and primal.
        highs, basis = _program(mdp, eta, triples, strategy)
        times = []
        for start in starts.tolist():
            highs.setBasis(basis)
            times += [_solve(highs, column) for column in range(start, start + RUN + 1)][1:]
        means.append(float(np.mean(times)))
    return min(means) * len(triples)


def _solve(highs: highspy.Highs, column: int) -> float:
    highs.setOptionValue("time_limit", highs.getRunTime() + LONGEST)
    start = time.perf_counter()
    highs.changeColCost(column, -1.0)
    highs.run()
    highs.changeColCost(column, 0.0)
    return time.perf_counter() - start


def _program(
    mdp: MDP, eta: float, triples: Ints, strategy: int
) -> tuple[highspy.Highs, highspy.HighsBasis]:
    """The LP of a stationary MDP, over w and then t, and the basis of the greedy policy."""
    horizon, states, actions = mdp.shape
    best, weight = plan(mdp, mdp.rewards, Deadline()), eta / (2 * horizon * states * actions)
    moves = sparse.csr_array(
        (mdp.chances, mdp.nexts.astype(np.int64), mdp.starts), (states * actions, states)
    )
    leaving = sparse.kron(sparse.eye_array(horizon * states), np.ones((1, actions)))
    flows = sparse.csr_array(leaving - sparse.kron(sparse.eye_array(horizon, k=-1), moves.T))
    places = np.unique(triples // actions)
    starting = np.append(mdp.initial, np.zeros((horizon - 1) * states))[places, None]
    rewards = np.broadcast_to(mdp.rewards, mdp.shape).take(triples)[None]
    blocks = [
        [flows[places][:, triples], sparse.csr_array(-starting)],
        [sparse.csr_array(-weight * rewards), sparse.csr_array([[1 + weight * best.value]])],
    ]
    rows = sparse.csr_array(sparse.block_array(blocks))
    (count, width), sides = rows.shape, np.append(np.zeros(len(places)), 1.0)
    highs = new_highs(simplex_strategy=strategy)
    highs.addVars(width, np.zeros(width), np.full(width, np.inf))
    starts, indices = rows.indptr.astype(np.int32), rows.indices.astype(np.int32)
    highs.addRows(count, sides, sides, rows.nnz, starts, indices, rows.data)
    basis, status = highspy.HighsBasis(), highspy.HighsBasisStatus
    greedy = np.append(best.policy.take(triples // actions) == triples % actions, True)
    basis.col_status = [status.kBasic if basic else status.kLower for basic in greedy]
    basis.row_status = [status.kLower] * count
    return highs, basis
