"""Episodic MDPs. Regret is the best expected return less that of each policy played, summed.

Every method is told the same: the sizes, the range of one reward, the terminal states, and
whether the steps share their transitions.
"""

from collections.abc import Callable, Iterator
from functools import partial

import gymnasium
import numpy as np
from numpy.random import Generator

from benchmarks.regret.report import OURS, Result, Target, report
from gapweight.client import Learner, Outcome, TabularEstimator, Trial
from gapweight.client.simulation.catalogue import deep_sea, random_mdp, river_swim
from gapweight.client.simulation.environments import Episodes
from gapweight.client.simulation.run import play
from gapweight.schemas.fields.arrays import Floats, Ints

EPISODES, RUNS, FIRST_SEED = 1000, 20, 10_000
SAMPLING, UCBVI = "Posterior sampling, tuned prior", "UCBVI"

Planner = Callable[[Episodes, TabularEstimator, Generator], Ints]
"""Chooses a policy [H][S]. It reads the counts so far, and only the shape of the problem."""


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


PROBLEMS: dict[str, Callable[[Generator], Episodes]] = {
    "RiverSwim": lambda rng: river_swim(),
    "FrozenLake": lambda rng: frozen_lake(),
    "DeepSea": deep_sea,
    "Random, sparse": random_mdp,
    "Random, dense": partial(random_mdp, states=8, actions=3, evenness=1.0),
}


def ours(problem: Episodes, rng: Generator) -> float:
    learner = Learner(problem.estimator(), seed=int(rng.integers(2**63)))
    return sum(played.regret for played in play(problem, learner, EPISODES, rng))


def posterior_sampling(
    problem: Episodes, seen: TabularEstimator, rng: Generator, prior: tuple[float, float]
) -> Ints:
    """`prior` is the total weight of each row's Dirichlet, and each parameter of the Beta."""
    visits, width = seen.moves.sum(3), seen.high - seen.low
    moves = rng.gamma(seen.moves + prior[0] / len(problem.initial))
    while (lost := moves.sum(3) < 1e-200).any():  # Draws from tiny shapes can all underflow.
        moves[lost] = rng.gamma(seen.moves[lost] + prior[0] / len(problem.initial))
    wins = np.clip((seen.sums - visits * seen.low) / width, 0, visits)
    rewards = seen.low + width * rng.beta(wins + prior[1], visits - wins + prior[1])
    return _plan(problem, moves / moves.sum(3, keepdims=True), rewards, rng)


def ucbvi(problem: Episodes, seen: TabularEstimator, rng: Generator) -> Ints:
    """The bonus is 1/√n + (H - h)/n, as used in practice: the proof's own is far larger."""
    visits, width = np.maximum(seen.moves.sum(3), 1e-9), seen.high - seen.low
    left = np.arange(problem.horizon, 0, -1)
    bonus = width * (visits**-0.5 + left[:, None, None] / visits)
    moves = seen.moves / visits[..., None]
    return _plan(problem, moves, seen.sums / visits + bonus, rng, left * seen.high)


def greedy(problem: Episodes, seen: TabularEstimator, rng: Generator) -> Ints:
    model, shape = seen.estimate(), seen.moves.shape
    moves, rewards = model["transitions"].reshape(shape), model["rewards"].reshape(shape[:3])
    return _plan(problem, moves, rewards, rng)


PEERS: dict[str, Planner] = {
    SAMPLING: partial(posterior_sampling, prior=(0.03, 0.1)),
    "Posterior sampling, usual prior": partial(posterior_sampling, prior=(1.0, 1.0)),
    UCBVI: ucbvi,
    "Greedy on our estimator": greedy,
}


def peer(planner: Planner, problem: Episodes, rng: Generator) -> float:
    seen, regret = problem.estimator(), 0.0
    for _ in range(EPISODES):
        policy = planner(problem, seen, rng)
        regret += problem.regret(policy)
        steps = np.array(problem.episode(policy, rng))
        seen.observe(Trial(None, 0, np.ones(1)), Outcome(steps[:, 2].sum(), steps))
    return regret


def _plan(
    problem: Episodes, moves: Floats, rewards: Floats, rng: Generator, caps: Floats | None = None
) -> Ints:
    """Backward induction, with each step's values capped, and ties broken at random."""
    values, live = np.zeros(len(problem.initial)), problem.available.any(1)
    q = 1e-12 * rng.random((problem.horizon, *problem.available.shape))
    for step in reversed(range(problem.horizon)):
        ahead = rewards[step % len(rewards)] + moves[step % len(moves)] @ values
        q[step] += ahead
        values = live * (ahead.max(1) if caps is None else np.minimum(ahead.max(1), caps[step]))
    return np.asarray(q.argmax(2))


def results() -> Iterator[Result]:
    methods = {OURS: ours} | {name: partial(peer, planner) for name, planner in PEERS.items()}
    for name, make in PROBLEMS.items():
        regrets: dict[str, list[float]] = {method: [] for method in methods}
        for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
            problem = make(np.random.default_rng([seed, 0]))
            for method, run in methods.items():
                regrets[method].append(run(problem, np.random.default_rng([seed, 1])))
        yield Result(name, regrets)


def main() -> None:
    report("MDPs", results(), [Target(SAMPLING, 1.0), Target(UCBVI, 0.4)])
