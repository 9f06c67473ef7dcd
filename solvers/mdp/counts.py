"""What was seen in an MDP, and the estimate that it gives.

With the range of rewards scaled to 1, and T the visits of all states in one layer, each state and
action gets some imagined experience:

- 0.05 + 4.4/(m + 5) + 0.15·log(1 + T/40,000) rewards at the top of the range, where m actions have
  been tried twice or more. The more of them were seen, the less likely one is to hide a prize;
- 8·w + 1.5·v·log(N + 3) more, where N is the state's visits, v the variance of its rewards, and w
  that of an action's rewards, on average over the whole MDP;
- 0.05 + 0.18·u·log(T + 3) moves, spread over the states, where u is the chance that two tries of an
  action end in different states, on average.

So a world with no noise is soon believed, and no bad luck lasts for ever.
"""

import math
from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.mdp import transitions
from gapweight.solvers.mdp.planning import MDP

LEAST_MOVES = 0.05
_MOVES_PER_NOISE = 0.18
_LEAST_REWARDS, _SHARED_REWARDS = 0.05, 4.4
_LATE_REWARDS, _LATE = 0.15, 40_000
_REWARDS_PER_NOISE, _REWARDS_PER_OWN_NOISE = 8.0, 1.5
_MOST_DESTINATIONS = 64  # So that a large, sparse MDP stays sparse.
_GAMMA = 300.0


class Experience(NamedTuple):
    """Counts, with the imagined experience that is to be added to them."""

    mdp: MDP
    """The frequencies of the moves, with empty rows where nothing was tried.

    Its rewards [L][S][A] already hold the imagined ones.
    """
    visits: Floats
    """[L][S][A], for the MDP's L layers."""
    averages: Floats
    """[L][S][A]: the plain rewards, and the bottom of the range where nothing was tried."""
    variances: Floats
    """[L][S][A]: those of the rewards, over `width` squared."""
    width: float
    """Of the range of rewards."""
    imagined_moves: float
    destinations: Ints
    """The states that imagined moves are spread over: all, or evenly spaced ones."""
    luck: float
    """How far a few good tries may be luck: 4·u + 16·w + 3/(1 + m), at most 1."""
    quiet: float
    """How nearly an action always pays the same: 1 - 8·w, at least 0."""


def experience(counted: MDP, variances: Floats | None, low: float, high: float) -> Experience:
    """From an MDP that has counts for its chances, and plain averages in [low, high] for rewards.

    Without `variances`, each reward is taken to be as noisy as its average allows.
    """
    shape, width = (counted.layers, *counted.available.shape), high - low
    rows = transitions.entry_rows(counted.starts)
    visits = np.bincount(rows, counted.chances, math.prod(shape)).astype(np.float64)
    chances = counted.chances / visits[rows]
    agreement = np.bincount(rows, chances**2, len(visits))
    noise = min(_mean_spread(np.maximum(1 - agreement, 0), visits), 1.0)
    elapsed, repeated = visits.sum() / shape[0], np.count_nonzero(visits >= 2)
    moves = LEAST_MOVES + _MOVES_PER_NOISE * noise * math.log(elapsed + 3)

    visits = visits.reshape(shape)
    averages = np.where(visits > 0, counted.rewards.clip(low, high), low)
    below = (high - averages) / width
    relative = below * (1 - below)
    if variances is not None:
        relative = np.minimum(variances, relative * width**2) / width**2
    total = visits.sum(2, keepdims=True)
    pooled = (visits * relative).sum(2, keepdims=True) / (total + 1)
    overall = _mean_spread(relative, visits)
    local = _REWARDS_PER_OWN_NOISE * pooled * np.log(total + 3)
    hidden = _SHARED_REWARDS / (repeated + 5) + _LATE_REWARDS * math.log1p(elapsed / _LATE)
    hoped = _LEAST_REWARDS + hidden + _REWARDS_PER_NOISE * overall + local
    luck = float(min(4 * noise + 16 * overall + 3 / (1 + repeated), 1.0))
    quiet = max(1 - 8 * overall, 0.0)
    rewards = (averages + (high - averages) * (hoped / (visits + hoped))) * counted.available

    states = shape[1]
    count = min(states, _MOST_DESTINATIONS)
    destinations = np.arange(1, count + 1) * states // count - 1
    mdp = counted._replace(rewards=rewards, chances=chances)
    return Experience(mdp, visits, averages, relative, width, moves, destinations, luck, quiet)


def _mean_spread(spreads: Floats, visits: Floats) -> float:
    """The mean over the actions tried twice or more, with Bessel's correction. 0 if none was."""
    repeated = visits >= 2
    corrected = spreads[repeated] / (1 - 1 / visits[repeated])
    return float(corrected.sum() / max(len(corrected), 1))


def estimate(seen: Experience) -> MDP:
    """The MDP with the imagined moves added."""
    mdp, visits, count = seen.mdp, seen.visits.reshape(-1), len(seen.destinations)
    real = transitions.entry_rows(mdp.starts)
    read = np.flatnonzero(np.broadcast_to(mdp.available, seen.visits.shape))
    rows = np.append(real, read.repeat(count))
    nexts = np.append(mdp.nexts.astype(np.int64), np.tile(seen.destinations, len(read)))
    weights = np.full(len(rows), seen.imagined_moves / count)
    weights[: len(real)] = mdp.chances * visits[real]
    weights /= visits[rows] + seen.imagined_moves
    merged = transitions.from_entries(rows, nexts, weights, len(visits), len(mdp.initial))
    return MDP(mdp.horizon, mdp.initial, mdp.available, mdp.rewards, *merged)


def add_half(counts: Floats) -> Floats:
    """Krichevsky and Trofimov's estimate of each row of counts [..., S]."""
    return np.asarray((counts + 0.5) / (counts + 0.5).sum(-1, keepdims=True))


def add_half_error(rows: int, states: int, episodes: int, delta: float) -> float:
    """A bound on the squared Hellinger error of `add_half`, summed over episodes of an MDP.

    Each row is visited at most once an episode, so its log loss exceeds the truth's by at most
    (S - 1)/2·log T + log S. The paper's Lemma A.13 turns their sum into this, with chance 1 - δ.
    """
    each = (states - 1) / 2 * math.log(episodes) + math.log(states)
    return rows * each + 2 * math.log(1 / delta)


def cover_gamma(seen: Experience) -> float:
    """The γ for PC-IGW: 300·S·A·√(T/H + 1)/width, where T/H stands for the episodes so far."""
    episodes = seen.visits.sum() / seen.mdp.horizon
    return _GAMMA * seen.mdp.available.size * math.sqrt(episodes + 1) / seen.width
