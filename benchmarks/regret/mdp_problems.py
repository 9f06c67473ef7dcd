"""The MDPs of the regret suite. No constant of ours or of a peer was chosen on them."""

from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np
from numpy.random import Generator

from gapweight.client.simulation.catalogue import deep_sea, random_mdp, river_swim
from gapweight.client.simulation.environments import Episodes


def frozen_lake() -> Episodes:
    """Gymnasium's slippery 4 × 4 lake, for 20 steps."""
    table = gymnasium.make("FrozenLake-v1").unwrapped.P  # type: ignore[attr-defined]
    moves, rewards = np.zeros((2, 1, 16, 4, 16))
    available = np.full((16, 4), True)
    for state, action in np.ndindex(16, 4):
        for chance, following, reward, ends in table[state][action]:
            moves[0, state, action, following] += chance
            rewards[0, state, action, following] = reward
            available[following] = not ends
    return Episodes(20, moves, rewards, np.eye(16)[0], available)


def combination_lock(rng: Generator) -> Episodes:
    """In each of ten states one action of three moves on. The others pay 0.01, and start again."""
    moves, rewards = np.zeros((1, 10, 3, 10)), np.full((1, 10, 3, 1), 0.01)
    moves[..., 0] = 1
    for state, key in enumerate(rng.integers(3, size=10)):
        moves[0, state, key] = np.eye(10)[min(state + 1, 9)]
        rewards[0, state, key] = state == 9
    return Episodes(12, moves, rewards, np.eye(10)[0], np.full((10, 3), True))


def funnel(rng: Generator, prices: tuple[float, ...]) -> Episodes:
    """Three pages with three variants each. After the first, a visitor is one of two types.

    A variant moves its page's rate by about 15 %. On the last page, it sells at one of `prices`.
    """
    gone, states = 5, 6 + len(prices)
    moves, rewards = np.zeros((1, states, 3, states)), np.zeros((1, states, 3, states))
    rewards[..., gone + 1 :] = prices
    pages = [(0.4, [1, 2]), (0.5, [3, 4]), (0.3, list(range(gone + 1, states)))]
    for state in range(gone):
        rate, onward = pages[(state + 1) // 2]
        rates = rate * rng.uniform(0.7, 1.3) * np.exp(0.15 * rng.normal(size=(3, 1)))
        moves[0, state][:, onward] = rates.clip(0, 1) * rng.dirichlet(np.full(len(onward), 3), 3)
    moves[..., gone] = 1 - moves.sum(3)
    available = np.repeat(np.arange(states)[:, None] < gone, 3, 1)
    return Episodes(3, moves, rewards, np.eye(states)[0], available)


PROBLEMS: dict[str, tuple[Callable[[Generator], Episodes], int]] = {
    "RiverSwim": (lambda rng: river_swim(), 1000),
    "FrozenLake": (lambda rng: frozen_lake(), 1000),
    "DeepSea": (deep_sea, 1000),
    "Combination lock": (combination_lock, 1000),
    "Random, sparse": (random_mdp, 1000),
    "Random, dense": (partial(random_mdp, states=8, actions=3, evenness=1.0), 1000),
    "Long, sparse": (partial(random_mdp, horizon=20), 5000),
    "Long, dense": (partial(random_mdp, states=8, actions=3, evenness=1.0), 10_000),
    "Funnel, conversions": (partial(funnel, prices=(1.0,)), 20_000),
    "Funnel, revenue": (partial(funnel, prices=(10.0, 25.0, 60.0)), 20_000),
}
"""Each problem's maker, and its episodes."""
