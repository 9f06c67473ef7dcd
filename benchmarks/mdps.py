"""The MDPs that the `tabular_mdp` benchmarks solve."""

from typing import Any

import numpy as np

Model = dict[str, Any]


def dense(rng: np.random.Generator, horizon: int, states: int, actions: int) -> Model:
    """Every transition is possible, and returns lie in [0, 1]."""
    return {
        "kind": "tabular_mdp",
        "horizon": horizon,
        "transitions": rng.dirichlet(np.ones(states), (states, actions)),
        "rewards": rng.random((states, actions)) / horizon,
        "initial": np.full(states, 1 / states),
        "return_range": 1,
    }


def sparse(rng: np.random.Generator, horizon: int, states: int, actions: int, fan: int) -> Model:
    """Each action leads to `fan` random states."""
    state, action, _ = np.indices((states, actions, fan)).reshape(3, -1)
    columns = {
        "state": state,
        "action": action,
        "next": rng.integers(states, size=len(state)),
        "probability": rng.dirichlet(np.ones(fan), states * actions).reshape(-1),
        "reward": rng.random(len(state)) / horizon,
    }
    return {"kind": "tabular_mdp", "horizon": horizon, "transitions": columns, "initial": 0}


def chain(states: int) -> Model:
    """A combination lock: one action moves on, at a small cost, and the other starts again."""
    state, action = np.indices((states, 2)).reshape(2, -1)
    columns = {
        "state": state,
        "action": action,
        "next": np.minimum(state + 1, states - 1) * action,
        "probability": np.ones(len(state)),
        "reward": np.where(state == states - 1, 1.0, -0.01 / states * action),
    }
    return {"kind": "tabular_mdp", "horizon": states, "transitions": columns, "initial": 0}


def limited(rng: np.random.Generator, model: Model) -> Model:
    """`model`, with a cost limit that binds for most policies."""
    costs = rng.random(model["rewards"].shape)
    costs[:, 0] = 0
    return {**model, "costs": costs, "cost_limit": 0.2 * model["horizon"]}


def counted(rng: np.random.Generator, model: Model, tries: int) -> Model:
    """A sparse `model` as the counts of about `tries` tries of each action."""
    columns = dict(model["transitions"])
    columns["count"] = rng.poisson(tries * columns.pop("probability"))
    return model | {"transitions": None, "counts": columns, "reward_range": [0, 1]}
