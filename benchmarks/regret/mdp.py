"""Episodic MDPs. Regret is the best expected return less that of each policy played, summed.

Every method is told the same: the sizes, the range of one reward, the terminal states, and
whether the steps share their transitions. Each sees its counts anew whenever the episodes have
grown by 2 %, and draws a policy for every episode until then.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numba
import numpy as np
from numpy.random import Generator

import gapweight
from benchmarks.regret.mdp_problems import PROBLEMS
from benchmarks.regret.report import OURS, Result, Target, report
from gapweight.client import TabularEstimator
from gapweight.client.simulation.environments import Episodes
from gapweight.schemas.fields.arrays import Bools, Floats, Ints

GROWTH, RUNS, FIRST_SEED = 0.02, 400, 120_000
SAMPLING, UCBVI, GREEDY = "Posterior sampling, tuned prior", "UCBVI", "Greedy on our estimate"

Method = Callable[[Episodes, TabularEstimator, int, Generator], Ints]
"""Chooses n policies [n][H][S]. It reads the counts so far, and only the shape of the problem."""


def stepwise(problem: Episodes, seen: TabularEstimator, n: int, rng: Generator) -> Ints:
    """What a `Learner` plays, with the draws made here."""
    p = gapweight.decide(seen.counts()).choice.action_probabilities
    assert p is not None
    return np.asarray((p / rng.exponential(size=(n, *p.shape))).argmax(3))


def pc_igw(problem: Episodes, seen: TabularEstimator, n: int, rng: Generator) -> Ints:
    decision = gapweight.decide(seen.counts(), include=["policies"], key="unused")
    assert decision.policies is not None
    return rng.choice(decision.policies, n, p=decision.probabilities)


def posterior_sampling(
    problem: Episodes, seen: TabularEstimator, n: int, rng: Generator, prior: tuple[float, float]
) -> Ints:
    """`prior` is the total weight of each row's Dirichlet, and each parameter of the Beta."""
    visits, width = seen.moves.sum(3), seen.high - seen.low
    shapes = np.broadcast_to(seen.moves + prior[0] / len(problem.initial), (n, *seen.moves.shape))
    moves = rng.gamma(shapes)
    while (lost := moves.sum(4) < 1e-200).any():  # Draws from tiny shapes can all underflow.
        moves[lost] = rng.gamma(shapes[lost])
    wins = np.clip((seen.sums - visits * seen.low) / width, 0, visits)
    rewards = seen.low + width * rng.beta(
        wins + prior[1], visits - wins + prior[1], shapes.shape[:4]
    )
    return _plan(problem, moves / moves.sum(4, keepdims=True), rewards, n, rng)


def ucbvi(problem: Episodes, seen: TabularEstimator, n: int, rng: Generator) -> Ints:
    """The bonus is 1/√n + (H - h)/n, as used in practice: the proof's own is far larger."""
    visits, width = np.maximum(seen.moves.sum(3), 1e-9), seen.high - seen.low
    left = np.arange(problem.horizon, 0, -1)
    rewards = seen.sums / visits + width * (visits**-0.5 + left[:, None, None] / visits)
    moves = seen.moves / visits[..., None]
    return _plan(problem, moves[None], rewards[None], n, rng, left * seen.high)


def greedy(problem: Episodes, seen: TabularEstimator, n: int, rng: Generator) -> Ints:
    model, shape = seen.estimate(), (1, *seen.moves.shape)
    moves, rewards = model["transitions"].reshape(shape), model["rewards"].reshape(shape[:4])
    return _plan(problem, moves, rewards, n, rng)


METHODS: dict[str, Method] = {
    OURS: stepwise,
    "Our `pc_igw`": pc_igw,
    SAMPLING: partial(posterior_sampling, prior=(0.03, 0.1)),
    "Posterior sampling, usual prior": partial(posterior_sampling, prior=(1.0, 1.0)),
    UCBVI: ucbvi,
    GREEDY: greedy,
}


def run(method: Method, problem: Episodes, batches: list[int], rng: Generator) -> float:
    """The regret of playing so many episodes after each look at the counts."""
    seen, regret = problem.estimator(), 0.0
    payments = np.broadcast_to(problem.rewards, problem.transitions.shape).copy()
    world = problem.initial, problem.transitions, payments, problem.available
    for n in batches:
        policies = method(problem, seen, n, rng)
        luck = rng.random((n, problem.horizon + 1, 2))
        tallies = seen.moves, seen.sums, seen.squares, seen.starts
        _play(*world, problem.coins, policies, luck, seen.low, *tallies)
        regret += n * problem.best_value - _total_value(*world, policies)
    return regret


def _plan(
    problem: Episodes,
    moves: Floats,
    rewards: Floats,
    n: int,
    rng: Generator,
    caps: Floats | None = None,
) -> Ints:
    """Backward induction in 1 or n MDPs, with capped values, and ties broken at random."""
    values, live = np.zeros((1, len(problem.initial))), problem.available.any(1)
    q = 1e-12 * rng.random((n, problem.horizon, *problem.available.shape))
    for step in reversed(range(problem.horizon)):
        later = np.einsum("nsat,nt->nsa", moves[:, step % moves.shape[1]], values)
        ahead = rewards[:, step % rewards.shape[1]] + later
        q[:, step] += ahead
        values = live * (ahead.max(2) if caps is None else np.minimum(ahead.max(2), caps[step]))
    return np.asarray(q.argmax(3))


@numba.njit  # type: ignore[untyped-decorator]
def _play(
    initial: Floats,
    transitions: Floats,
    payments: Floats,
    available: Bools,
    coins: bool,
    policies: Ints,
    luck: Floats,
    origin: float,
    moves: Floats,
    sums: Floats,
    squares: Floats,
    starts: Floats,
) -> None:
    """Run each policy once, and count as `TabularEstimator.observe` does, many times faster."""
    for policy, dice in zip(policies, luck):  # noqa: B905
        state = np.searchsorted(initial.cumsum()[:-1], dice[-1, 0], "right")
        starts[state] += 1
        for step in range(len(policy)):
            row = step % len(moves), state, policy[step, state]
            if not available[row[1:]]:
                break
            state = np.searchsorted(transitions[row].cumsum()[:-1], dice[step, 0], "right")
            paid = payments[row][state]
            paid = 1.0 * (dice[step, 1] < paid) if coins else paid
            moves[row][state] += 1
            sums[row] += paid
            squares[row] += (paid - origin) ** 2


@numba.njit  # type: ignore[untyped-decorator]
def _total_value(
    initial: Floats, transitions: Floats, payments: Floats, available: Bools, policies: Ints
) -> float:
    total, states = 0.0, len(initial)
    for policy in policies:
        values = np.zeros(states)
        for step in range(len(policy) - 1, -1, -1):
            later, values = values, np.zeros(states)
            for state in range(states):
                row = step % len(payments), state, policy[step, state]
                for to in range(states if available[row[1:]] else 0):
                    values[state] += transitions[row][to] * (payments[row][to] + later[to])
        total += (initial * values).sum()
    return total


def _batches(episodes: int) -> list[int]:
    ends = [0]
    while ends[-1] < episodes:
        ends.append(min(ends[-1] + 1 + int(GROWTH * ends[-1]), episodes))
    return [stop - start for start, stop in pairwise(ends)]


def results() -> Iterator[Result]:
    for name, (make, episodes) in PROBLEMS.items():
        regrets: dict[str, list[float]] = {method: [] for method in METHODS}
        batches = _batches(episodes)
        for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
            problem = make(np.random.default_rng([seed, 0]))
            for label, method in METHODS.items():
                regrets[label].append(
                    run(method, problem, batches, np.random.default_rng([seed, 1]))
                )
        yield Result(name, regrets)


def main() -> None:
    report("MDPs", results(), [Target(SAMPLING, 0.6), Target(UCBVI, 0.4), Target(GREEDY, 1.0)])
