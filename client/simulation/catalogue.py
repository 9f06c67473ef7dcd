"""The problems that can be simulated: the built-in ones, and those that a model describes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from gapweight.client.estimators.base import numbers, table
from gapweight.client.simulation.environments import (
    Environment,
    Episodes,
    FixedArms,
    Logistic,
    Member,
)
from gapweight.mdp.load import load_mdp
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.model import Query
from gapweight.solvers.mdp.transitions import to_dense

Maker = Callable[[Generator], Environment]
"""Draws the problem for one run."""


def river_swim(states: int = 6, horizon: int = 20) -> Episodes:
    """Going left is sure, and pays 0.005 at the bank. The far right pays 1, against a current."""
    moves, rewards = np.zeros((1, states, 2, states)), np.zeros((1, states, 2, 1))
    for state in range(states):
        left, right = max(state - 1, 0), min(state + 1, states - 1)
        moves[0, state, 0, left] = 1
        swim = (0.4, 0, 0.6) if state in (0, states - 1) else (0.05, 0.6, 0.35)
        np.add.at(moves[0, state, 1], [left, state, right], swim)
    rewards[0, 0, 0], rewards[0, -1, 1] = 0.005, 1
    return _from_state_zero(horizon, moves, rewards)


def deep_sea(rng: Generator, depth: int = 10) -> Episodes:
    """Only going right at every step finds the treasure, and each such step has a small cost.

    A state is a column, and which action goes right is drawn for each column at each depth.
    """
    moves, rewards = np.zeros((depth, depth, 2, depth)), np.zeros((depth, depth, 2, 1))
    for step, column in np.ndindex(depth, depth):
        right = rng.integers(2)
        moves[step, column, right, min(column + 1, depth - 1)] = 1
        moves[step, column, 1 - right, max(column - 1, 0)] = 1
        rewards[step, column, right] = (step == column == depth - 1) - 0.01 / depth
    return _from_state_zero(depth, moves, rewards)


def random_mdp(
    rng: Generator, states: int = 10, actions: int = 4, horizon: int = 10, evenness: float = 0.1
) -> Episodes:
    """Rows drawn from Dirichlet(`evenness`), and 0/1 rewards whose rates are uniform."""
    moves = rng.dirichlet(np.full(states, evenness), (1, states, actions))
    return _from_state_zero(horizon, moves, rng.random((1, states, actions, 1)), coins=True)


def _finite(rng: Generator) -> Member:
    return Member({"models": rng.uniform(0.2, 0.8, (200, 20)), "family": "bernoulli"}, 0)


BUILT_IN: dict[str, Maker] = {
    "bernoulli": lambda rng: FixedArms(rng.uniform(0.02, 0.2, 5)),
    "revenue": lambda rng: FixedArms(rng.uniform(40, 60, 5), np.full(5, 25.0)),
    "contextual": lambda rng: Logistic(rng.normal(0, 0.7, (5, 6))),
    "finite": _finite,
    "riverswim": lambda rng: river_swim(),
    "deepsea": deep_sea,
    "random-mdp": random_mdp,
}


def from_query(query: Query[Any], scope: Scope, noise: float | None) -> Maker:
    """The problem in which the query's model is the truth. `noise` is a reward's deviation."""
    model = query.model
    for name in ("feedback", "costs"):
        if getattr(model, name, None) is not None:
            raise InvalidRequest.at(("model", name), "cannot be simulated; leave it out")
    if model.kind in ("bandit", "linear"):
        if query.chosen_strategy != model.strategies[0]:
            message = "cannot be simulated, as the learner's intervals need `dec`; leave it out"
            raise InvalidRequest.at(("strategy",), message)
        arms = _arms(model, query.sign, scope, noise)
        return lambda rng: arms
    if noise is not None:
        raise InvalidRequest.at(("noise",), "applies only to `bandit` and `linear` models")
    if model.kind == "tabular_mdp":
        episodes = _episodes(model, query.sign)
        return lambda rng: episodes
    if model.kind != "finite" or model.family == "table":
        message = "must be bandit, linear, tabular_mdp, or finite with a family other than table"
        raise InvalidRequest.at(("model", "kind"), message)
    return _members(model, query.sign, scope)


def _arms(model: Any, sign: float, scope: Scope, noise: float | None) -> FixedArms:
    features, variances = getattr(model, "features", None), getattr(model, "variances", None)
    means = features @ model.theta if model.means is None else model.means
    deviations = None if variances is None else np.sqrt(variances)
    if noise is not None:
        deviations = np.full(len(means), numbers("noise", noise, 0))
    if deviations is None and not ((means >= 0) & (means <= 1)).all():
        message = "is needed, as the means are not all rates from 0 to 1"
        raise InvalidRequest.at(("noise",), message, "missing")
    return FixedArms(means, deviations, model.ids, features, sign, scope)


def _members(model: Any, sign: float, scope: Scope) -> Maker:
    """The truth is drawn from the class by `weights`, or evenly."""
    if sign < 0:
        raise InvalidRequest.at(("objective",), "cannot be simulated for a finite class")
    names = ("models", "family", "sigma", "outcome_rewards", "ids")
    arguments = {name: getattr(model, name) for name in names}
    prior = None if model.weights is None else model.weights / model.weights.sum()
    return lambda rng: Member(arguments, int(rng.choice(len(model.models), p=prior)), scope)


def _episodes(model: Any, sign: float) -> Episodes:
    """Each step pays its mean reward."""
    horizon, states, actions = model.sizes[:3]
    mdp = load_mdp(model, sign)
    layers = table(max(mdp.layers, len(mdp.rewards)), states, actions, states)
    layers += to_dense(mdp)
    return Episodes(horizon, layers, mdp.rewards[..., None], mdp.initial, mdp.available)


def _from_state_zero(horizon: int, moves: Floats, rewards: Floats, coins: bool = False) -> Episodes:
    states, actions = moves.shape[1:3]
    return Episodes(
        horizon, moves, rewards, np.eye(states)[0], np.full((states, actions), True), coins
    )
