"""`linear_mdp`: against `tabular_mdp` on the same MDP."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gapweight
from benchmarks.harness import Comparison, Workload, seconds

ACTIONS = 5


def model(rng: np.random.Generator, horizon: int, states: int, width: int) -> dict[str, Any]:
    """A dense linear MDP: each pair mixes `width` laws of the reward and the next state."""
    features = rng.dirichlet(np.full(width, 0.5), (states, ACTIONS))
    return {
        "kind": "linear_mdp",
        "horizon": horizon,
        "features": features,
        "transitions": features @ rng.dirichlet(np.ones(states), width),
        "rewards": features @ rng.random(width) / horizon,
        "initial": np.full(states, 1 / states),
        "return_range": 1,
    }


def not_linear(rng: np.random.Generator, problem: dict[str, Any]) -> dict[str, Any]:
    states = len(problem["initial"])
    return problem | {"transitions": rng.dirichlet(np.ones(states), (states, ACTIONS))}


def chain(states: int) -> dict[str, Any]:
    """Eight blocks in a line, sent sparse. One action moves on, and the others go back."""
    state, action = np.divmod(np.arange(states * ACTIONS), ACTIONS)
    block = np.where(action == 0, np.minimum(state % 8 + 1, 7), 0)
    moves = {"state": state, "action": action, "next": block, "probability": np.ones(len(state))}
    return {
        "kind": "linear_mdp",
        "horizon": 10,
        "features": np.eye(8)[block].reshape(states, ACTIONS, 8),
        "transitions": moves | {"reward": (block == 0) / 100 + (block == 7) / 10},
        "initial": 0,
        "return_range": 1,
    }


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng()
    linear = model(rng, 10, 500, 8)
    for problem, note in ((linear, ""), (not_linear(rng, linear), ", transitions not linear")):
        tabular = {name: value for name, value in problem.items() if name != "features"}
        ours, theirs = (
            seconds(partial(gapweight.decide, each, gamma=500_000))
            for each in (problem, tabular | {"kind": "tabular_mdp"})
        )
        work = f"`linear_mdp`, H = 10, S = 500, A = 5, d = 8, dense{note}"
        yield Comparison(work, "`tabular_mdp` on the same MDP", ours, theirs, 5)


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    for size, shape in (("small", (3, 5, 3)), ("usual", (10, 160, 8)), ("large", (10, 500, 8))):
        problem = model(rng, *shape)
        rows = {
            "": {},
            ", pc_igw_theory": {"strategy": "pc_igw_theory", "gamma": 1e9},
            ", tiny γ": {"gamma": 1e-6},
            ", huge γ": {"gamma": 1e14},
            ", budget": {"gamma": None, "regret_budget": 0.002},
            ", many ties": {"model": problem | {"rewards": 0 * problem["rewards"]}},
            ", not linear": {"model": not_linear(rng, problem)},
            ", a deterministic chain": {"model": chain(max(shape[1] ** 2 // 100, 8))},
        }
        for name, fields in rows.items():
            yield Workload(f"linear_mdp{name}", size, {"model": problem, "gamma": 1e5} | fields)
