"""Exploring an MDP from counts, with each step and state as a bandit whose means lie in a box.

One backward pass gives the boxes. With the range of rewards scaled to 1, n the tries of an
action, and N those of the state's A actions:

- An action's mean is its reward plus the value V of the next state, with the imagined experience
  of `counts`. Of the imagined moves that noise calls for, 0.85 lead to the best state that this
  state has been seen to lead to, since its actions tend to share their destinations. The rest, or
  all in a state never visited, lead to the best state of all, which steers earlier steps towards
  whatever is unknown.
- Its variance σ² is that of reward plus V, with one imagined try. That has the variance
  0.085 + 0.01·span(V)², plus 0.7 of what the state's actions have shown together.
- Its reach is β·σ/√(n + 1), where β = 0.4 + 0.2·log(1 + N/(A·(n + 1))) grows with neglect.
- γ = 0.2·√(H·A·(N + 1)/v), where v is σ² pooled over the actions.
- The state's V is the best mean, plus 0.12 of that action's reach.
- Each box then moves by `quiet` times ½·log(6/H), within ±0.6, of its reach. In a long episode
  the hope of the later steps adds up, and explores enough. In a short one it is thin.
- An untried action's box is level with the highest.

While the leading action has n < 10 tries, (10 - n)/200 of the state's share is spread evenly, or
less in an MDP that has shown little noise.
No bound on regret is proven for this rule. `benchmarks/regret/mdp.py` measures it.
"""

import math
from typing import NamedTuple

import numpy as np

from gapweight.solvers.bandit import box
from gapweight.solvers.compiled import Floats, Ints, kernel, vector_kernel
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.draw import draw_rows
from gapweight.solvers.mdp.counts import LEAST_MOVES, Experience
from gapweight.solvers.mdp.planning import stretches

_REWARD_VARIANCE, _VALUE_VARIANCE, _SHARED_VARIANCE = 0.085, 0.01, 0.7
_BETA, _BETA_PER_NEGLECT = 0.4, 0.2
_GAMMA = 0.2
_NEARBY = 0.85
_DOUBT_PASSED_BACK = 0.12
_MIDDLING_HORIZON, _MOST_LEAN = 6, 0.6
_FEW_TRIES, _MOST_HEDGED = 10, 0.05
_ACTIONS_BETWEEN_CHECKS = 50_000


class Boxes(NamedTuple):
    """A bandit for each step and state, in units of the range of rewards."""

    means: Floats
    """[H][S][A]: the centres, and -inf where the action is not available."""
    reach: Floats
    """[H][S][A]: how far the true mean may be from that, either way."""
    gammas: Floats
    """[H][S]"""


def explore(seen: Experience, deadline: Deadline) -> Floats:
    """[H][S][A]: the distribution over actions at each step and state, or 0s in a terminal one."""
    means, reach, gammas = find_boxes(seen, deadline)
    p, actions = np.empty(means.shape), means.shape[2]
    flat = means.reshape(-1, actions), reach.reshape(-1, actions), gammas.reshape(-1)
    for part in _parts(gammas.size, actions):
        deadline.check()
        box.solve_rows(flat[0][part], flat[1][part], flat[2][part], p.reshape(-1, actions)[part])
    _hedge(means, seen.visits, _MOST_HEDGED * seen.luck, p)
    return p


def find_boxes(seen: Experience, deadline: Deadline) -> Boxes:
    shape = seen.mdp.shape
    boxes, values = Boxes(np.empty(shape), np.empty(shape), np.empty(shape[:2])), np.zeros(shape[1])
    for first, stop in reversed(stretches(seen.mdp)):
        deadline.check()
        _induct(seen, LEAST_MOVES, first, stop, values, boxes)
    return boxes


def assess(seen: Experience, p: Floats, deadline: Deadline) -> tuple[float, float]:
    """The best expected return, and how far p [H][S][A] falls short of it, on the plain counts.

    Nothing is imagined here. An untried action pays the least, and leads to the worst state.
    """
    values, gaps = np.zeros((2, p.shape[1]))
    for first, stop in reversed(stretches(seen.mdp)):
        deadline.check()
        _assess(seen, p, first, stop, values, gaps)
    return float((seen.mdp.initial * values).sum()), float((seen.mdp.initial * gaps).sum())


def draw_policy(key: str, p: Floats, deadline: Deadline) -> Ints:
    """[H][S]: for step h and state s, the action that the key `{key}/{h}/{s}` draws from p."""
    policy: Ints = p.argmax(2)
    _, states, actions = p.shape
    rows = p.reshape(-1, actions)
    mixed = np.flatnonzero(np.take_along_axis(rows, policy.reshape(-1, 1), 1) < 1)
    for part in _parts(len(mixed), actions):
        deadline.check()
        places = mixed[part]
        keys = [f"{key}/{at // states}/{at % states}" for at in places.tolist()]
        policy.put(places, draw_rows(keys, rows[places]))
    return policy


def _parts(rows: int, actions: int) -> list[slice]:
    length = max(_ACTIONS_BETWEEN_CHECKS // actions, 1)
    return [slice(start, start + length) for start in range(0, rows, length)]


@vector_kernel
def _induct(
    seen: Experience, even: float, first: int, stop: int, values: Floats, boxes: Boxes
) -> None:
    """Take V [S] from step `stop` back to `first`. `even` imagined moves are spread evenly."""
    mdp, visits, _, variances, width, imagined, destinations, _, quiet = seen
    horizon, _, available, rewards, starts, nexts, chances = mdp
    lean = quiet * min(max(0.5 * math.log(_MIDDLING_HORIZON / horizon), -_MOST_LEAN), _MOST_LEAN)
    layers, states, actions = visits.shape
    squares = np.empty(actions)
    for h in range(stop - 1, first - 1, -1):
        layer, best = h % layers, values.max()
        later = values - best  # From the best, so that a large offset costs no digits.
        typical = later[destinations].mean()
        least_variance = _REWARD_VARIANCE + _VALUE_VARIANCE * later.min() ** 2
        for s in range(states):
            total, choices, pooled, leader = 0.0, 0, 0.0, 0
            for a in range(actions):
                total, choices = total + visits[layer, s, a], choices + available[s, a]
                boxes.means[h, s, a], boxes.reach[h, s, a] = -np.inf, 0.0
            first_row = (layer * states + s) * actions
            nearby = -np.inf if total else 0.0
            for i in range(np.uint64(starts[first_row]), np.uint64(starts[first_row + actions])):
                nearby = max(nearby, later[nexts[i]])
            hoped = even * typical + (imagined - even) * _NEARBY * nearby
            for a in range(actions):
                if not available[s, a]:
                    continue
                row, n = first_row + a, visits[layer, s, a]
                ahead = square = 0.0
                for i in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    ahead += chances[i] * later[nexts[i]]
                    square += chances[i] * later[nexts[i]] ** 2
                squares[a] = n * (variances[layer, s, a] + max(square - ahead**2, 0.0))
                pooled += squares[a]
                ahead = (n * ahead + hoped) / (n + imagined)
                boxes.means[h, s, a] = rewards[layer, s, a] / width + ahead + best
                leader = a if boxes.means[h, s, a] > boxes.means[h, s, leader] else leader
            supposed = least_variance + _SHARED_VARIANCE * pooled / (total + 1)
            values[s] = boxes.gammas[h, s] = 0.0
            if not choices:
                continue
            variance = (pooled + choices * supposed) / (total + choices)
            boxes.gammas[h, s] = _GAMMA * math.sqrt(horizon * choices * (total + 1) / variance)
            highest = -np.inf
            for a in range(actions):
                if available[s, a]:
                    n = visits[layer, s, a]
                    beta = _BETA + _BETA_PER_NEGLECT * math.log(1 + total / (choices * (n + 1)))
                    reach = boxes.reach[h, s, a] = beta * math.sqrt(squares[a] + supposed) / (n + 1)
                    if a == leader:
                        values[s] = boxes.means[h, s, a] + _DOUBT_PASSED_BACK * reach
                    boxes.means[h, s, a] += lean * reach
                    if n or a == leader:
                        highest = max(highest, boxes.means[h, s, a])
            for a in range(actions):
                if available[s, a] and not visits[layer, s, a]:
                    boxes.means[h, s, a] = highest


@vector_kernel
def _assess(
    seen: Experience, p: Floats, first: int, stop: int, values: Floats, gaps: Floats
) -> None:
    """Take the best `values` [S], and p's `gaps` [S], from step `stop` back to `first`."""
    mdp, visits, averages = seen[:3]
    _, _, available, _, starts, nexts, chances = mdp
    layers, states, actions = visits.shape
    q = np.empty(actions)
    for h in range(stop - 1, first - 1, -1):
        layer, values_later, gaps_later = h % layers, values.copy(), gaps.copy()
        worst = values.argmin()
        for s in range(states):
            best, gap = -np.inf, 0.0
            for a in range(actions):
                if not available[s, a]:
                    continue
                row = (layer * states + s) * actions + a
                value_ahead = gap_ahead = 0.0
                for i in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    value_ahead += chances[i] * values_later[nexts[i]]
                    gap_ahead += chances[i] * gaps_later[nexts[i]]
                if visits[layer, s, a] == 0:
                    value_ahead, gap_ahead = values_later[worst], gaps_later[worst]
                q[a] = averages[layer, s, a] + value_ahead
                gap += p[h, s, a] * gap_ahead
                best = max(best, q[a])
            for a in range(actions):
                gap += p[h, s, a] * (best - q[a]) if available[s, a] else 0.0
            values[s], gaps[s] = best if best > -np.inf else 0.0, gap


@kernel
def _hedge(means: Floats, visits: Floats, most: float, p: Floats) -> None:
    """Keep every action in play where the leader may only have been lucky."""
    horizon, states, actions = means.shape
    for h in range(horizon):
        for s in range(states):
            choices = leader = 0
            for a in range(actions):
                choices += means[h, s, a] > -np.inf
                leader = a if means[h, s, a] > means[h, s, leader] else leader
            spread = most * (1 - visits[h % len(visits), s, leader] / _FEW_TRIES)
            for a in range(actions if spread > 0 and choices > 1 else 0):
                if means[h, s, a] > -np.inf:
                    p[h, s, a] += spread * (1 / choices - p[h, s, a])
