"""A finite-horizon MDP, its best policy for any rewards, and where a policy goes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapweight.solvers.compiled import Bools, Floats, Ints, kernel, vector_kernel
from gapweight.solvers.deadline import Deadline

States = NDArray[np.uint32]

_ENTRIES_BETWEEN_CHECKS = 20_000_000
_TIE = 1e-15  # Values this close, relatively, differ only by round-off.


class MDP(NamedTuple):
    """H steps, S states and A actions, with the transitions in compressed rows.

    Row (layer·S + s)·A + a holds the entries from starts[row] to starts[row + 1], in the order of
    their next states. There is one layer for every step, or one for all. A terminal state is one
    with no available action. Rows of unavailable actions are empty, and the others sum to 1.
    """

    horizon: int
    initial: Floats
    """[S]"""
    available: Bools
    """[S][A]"""
    rewards: Floats
    """[1][S][A] or [H][S][A], to be maximised. 0 where the action is not available."""
    starts: Ints
    nexts: States
    chances: Floats

    @property
    def shape(self) -> tuple[int, int, int]:
        """H, S and A."""
        return self.horizon, len(self.available), self.available.shape[1]

    @property
    def layers(self) -> int:
        return (len(self.starts) - 1) // self.available.size

    @property
    def step_work(self) -> int:
        """What visiting every row of one step costs, counted in entries."""
        return len(self.chances) // self.layers + 8 * self.available.size


class Plan(NamedTuple):
    """The result of backward induction."""

    value: float
    """The best expected return."""
    policy: Ints
    """[H][S]: the first of the best actions, and 0 in a terminal state."""
    shortfalls: Floats
    """[H][S][A]: Δ_h(s, a) = V_h(s) - Q_h(s, a), which is infinite for an unavailable action.

    Any policy falls short of `value` by its expected sum of Δ.
    """


def plan(mdp: MDP, rewards: Floats, deadline: Deadline) -> Plan:
    """Backward induction for `rewards` [1][S][A] or [H][S][A], which must be C-contiguous."""
    policy, shortfalls = np.zeros(mdp.shape[:2], np.int64), np.empty(mdp.shape)
    values = np.zeros(len(mdp.initial))
    for first, stop in reversed(stretches(mdp)):
        deadline.check()
        _induct(mdp, rewards, first, stop, values, policy, shortfalls)
    return Plan(float((mdp.initial * values).sum()), policy, shortfalls)


def occupancy(mdp: MDP, policy: Ints, deadline: Deadline) -> Floats:
    """[H][S]: the chance that `policy` [H][S] acts in each state at each step.

    It is 0 in terminal states, where nothing acts.
    """
    flows = visits(mdp, as_randomised(policy, mdp.shape[2]), deadline)
    return flows @ np.ones(mdp.shape[2])


def as_randomised(policy: Ints, actions: int) -> Floats:
    """[H][S] actions as [H][S][A] probabilities."""
    return np.asarray(policy[:, :, None] == np.arange(actions), np.float64)


def visits(mdp: MDP, policy: Floats, deadline: Deadline) -> Floats:
    """[H][S][A]: the chance of each triple under a randomised `policy` [H][S][A]."""
    result, arriving = np.zeros(mdp.shape), mdp.initial.copy()
    for first, stop in stretches(mdp):
        deadline.check()
        _advance(mdp, policy, first, stop, arriving, result)
    return result


def normalised(shortfalls: Floats) -> tuple[Floats, float]:
    """Δ as shares of the largest, with 0 for unavailable actions, and that largest (or 1)."""
    finite = np.where(shortfalls < np.inf, shortfalls, 0.0)
    largest = float(finite.max()) or 1.0
    return finite / largest, largest


def reachable(mdp: MDP, deadline: Deadline) -> Bools:
    """[H][S]: whether some policy has a chance of acting in each state at each step."""
    result = np.zeros((mdp.horizon + 1, len(mdp.initial)), np.bool_)
    result[0] = mdp.initial > 0
    for first, stop in stretches(mdp):
        deadline.check()
        _spread(mdp, first, stop, result)
    return result[:-1] & mdp.available.any(1)


def stretches(mdp: MDP) -> list[tuple[int, int]]:
    """Runs of steps that are short enough to go between two checks of a deadline."""
    length = max(_ENTRIES_BETWEEN_CHECKS // mdp.step_work, 1)
    return [(first, min(first + length, mdp.horizon)) for first in range(0, mdp.horizon, length)]


@vector_kernel
def _induct(
    mdp: MDP,
    rewards: Floats,
    first: int,
    stop: int,
    values: Floats,
    policy: Ints,
    shortfalls: Floats,
) -> None:
    """Take `values` [S] from step `stop` back to step `first`."""
    _, _, available, _, starts, nexts, chances = mdp
    states, actions = available.shape
    layers = (len(starts) - 1) // available.size
    for h in range(stop - 1, first - 1, -1):
        later, row = values.copy(), h % layers * available.size
        reward, q = rewards[h % len(rewards)], shortfalls[h]
        for s in range(states):
            best = -np.inf
            for a in range(actions):
                start, count = np.uint64(starts[row]), np.uint64(starts[row + 1] - starts[row])
                row += 1
                ahead = 0.0
                if count == np.uint64(states):
                    for i in range(count):
                        ahead += chances[start + i] * later[i]
                else:
                    for i in range(start, start + count):
                        ahead += chances[i] * later[nexts[i]]
                q[s, a] = reward[s, a] + ahead if available[s, a] else -np.inf
                best = max(best, q[s, a])
            values[s] = best = best if best > -np.inf else 0.0
            for a in range(actions - 1, -1, -1):
                q[s, a] = best - q[s, a]
                if q[s, a] <= _TIE * abs(best):
                    q[s, a], policy[h, s] = 0.0, a


@vector_kernel
def _advance(
    mdp: MDP, policy: Floats, first: int, stop: int, arriving: Floats, result: Floats
) -> None:
    """Take the chances of `arriving` [S] from step `first` on to step `stop`."""
    _, _, available, _, starts, nexts, chances = mdp
    states, actions = available.shape
    layers = (len(starts) - 1) // available.size
    for h in range(first, stop):
        here = arriving.copy()
        arriving.fill(0.0)
        for s in range(states):
            for a in range(actions):
                mass = here[s] * policy[h, s, a]
                if mass > 0 and available[s, a]:
                    result[h, s, a] = mass
                    row = (h % layers * states + s) * actions + a
                    start, count = np.uint64(starts[row]), np.uint64(starts[row + 1] - starts[row])
                    if count == np.uint64(states):
                        for i in range(count):
                            arriving[i] += mass * chances[start + i]
                    else:
                        for i in range(start, start + count):
                            arriving[nexts[i]] += mass * chances[i]


@kernel
def _spread(mdp: MDP, first: int, stop: int, reached: Bools) -> None:
    """Fill the rows of `reached` after `first`, up to `stop`."""
    _, _, available, _, starts, nexts, _ = mdp
    states, actions = available.shape
    layers = (len(starts) - 1) // available.size
    for h in range(first, stop):
        repeats = layers == 1 and h > 0
        for s in range(states):
            repeats &= reached[h, s] == reached[h - 1, s]
        for s in range(states):
            if repeats:
                reached[h + 1, s] = reached[h, s]
            elif reached[h, s]:
                row = (h % layers * states + s) * actions
                for i in range(np.uint64(starts[row]), np.uint64(starts[row + actions])):
                    reached[h + 1, nexts[i]] = True
