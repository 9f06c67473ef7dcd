"""A finite-horizon MDP, estimated from the episodes played in it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh64_intdigest

from gapweight.client.documents import Document
from gapweight.client.estimators.base import (
    BuiltIn,
    Outcome,
    Trial,
    numbers,
    read_array,
    refuse_context,
    table,
    whole,
)
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, Bools, Floats, require, require_shape

PRIOR_REWARDS = 1.5
"""How many imagined rewards, at the top of the range, each state and action starts with."""
NOISE_WEIGHT = 3.0
"""Bad luck can hide a good action, so add NOISE_WEIGHT·log(t + 3)·(relative variance) more."""
PRIOR_MOVES = 0.5
"""How many imagined moves, spread over all states, each starts with."""
SCALE = 300.0
"""γ = SCALE·S·A·√t/(the width of the reward range)."""

_SAMPLING_PRIOR = 0.2
_GREEDY = 1e15


class TabularEstimator(BuiltIn):
    """Smoothed frequencies of the next state and optimistic mean rewards, for PC-IGW.

    Steps share their counts, unless `layered` says that the MDP differs from step to step. One
    step's reward is taken to lie in `reward_range`, which widens to hold any that does not.
    `available` and `terminal` are as in a `tabular_mdp` model. With `sampling`, each episode
    plays the best policy of an MDP drawn from the posterior.
    """

    learned = ("moves", "sums", "squares", "starts", "endings", "low", "high")

    def __init__(
        self,
        states: int,
        actions: int,
        horizon: int,
        *,
        layered: bool = False,
        reward_range: tuple[float, float] = (0.0, 1.0),
        available: ArrayLike | None = None,
        terminal: Sequence[int] = (),
        sampling: bool = False,
    ) -> None:
        states, actions = whole("states", states), whole("actions", actions)
        self.horizon = whole("horizon", horizon)
        layers = self.horizon if layered else 1
        self.moves = table(layers, states, actions, states)
        self.sums = table(layers, states, actions)
        self.squares = table(layers, states, actions)
        """Of rewards less the first `low`, so that a large offset costs no digits."""
        self.starts = table(states)
        self.endings = table(states)
        """How many episodes stopped in each state before the horizon."""
        ends = numbers("reward_range", reward_range, 1)
        if len(ends) != 2 or not ends[1] - ends[0] >= 1e-40:
            raise InvalidRequest.at(("reward_range",), "must be (low, high), with low below high")
        self.low, self.high = ends.tolist()
        self._origin = self.low
        self._available, self._terminal = _structure(states, actions, available, terminal)
        self._sampling = sampling
        self.settings = {
            "states": states,
            "actions": actions,
            "horizon": self.horizon,
            "layered": bool(layered),
            "reward_range": ends,
            "available": self._available,
            "terminal": np.flatnonzero(self._terminal),
            "sampling": bool(sampling),
        }

    def estimate(self) -> Document:
        """The estimate, as a `tabular_mdp` model."""
        visits = self.moves.sum(3)
        moves = self.moves + PRIOR_MOVES / len(self.starts)
        moves /= (visits + PRIOR_MOVES)[..., None]
        hope = PRIOR_REWARDS + NOISE_WEIGHT * math.log(self.starts.sum() + 3) * self._noise(visits)
        return self._model(moves, (self.sums + hope * self.high) / (visits + hope))

    def sample(self, rng: np.random.Generator) -> Document:
        """A model from the posterior: Dirichlet transitions, and Beta rewards over the range."""
        visits, width = self.moves.sum(3), self.high - self.low
        shapes = self.moves + _SAMPLING_PRIOR / len(self.starts)
        # A Gamma(α) draw underflows for small α, so take the log of Gamma(α + 1)·U^(1/α).
        logs = np.log(rng.gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
        moves = np.exp(logs - logs.max(3, keepdims=True))
        wins = np.clip((self.sums - visits * self.low) / width, 0, visits)
        rewards = self.low + width * rng.beta(
            wins + _SAMPLING_PRIOR, visits - wins + _SAMPLING_PRIOR
        )
        return self._model(moves / moves.sum(3, keepdims=True), rewards)

    def request(self, context: Floats | None, key: str) -> Document:
        refuse_context(context)
        unit = self._available.size / (self.high - self.low)
        if self._sampling:
            rng = np.random.default_rng(xxh64_intdigest(key.encode(errors="replace")))
            return {"model": self.sample(rng), "gamma": _GREEDY * unit}
        return {"model": self.estimate(), "gamma": SCALE * unit * math.sqrt(self.starts.sum() + 1)}

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        """An episode: a (state, action, reward, next state) for each step, in order."""
        if isinstance(feedback, list | tuple) and not feedback:
            message = "has no steps, and so nothing to learn from; `discard` the decision"
            raise InvalidRequest.at(("episode",), message, "too_short")
        steps = numbers("episode", feedback, 2)
        if steps.shape[1] != 4 or len(steps) > self.horizon:
            message = f"must list 1 to {self.horizon} steps of (state, action, reward, next_state)"
            raise InvalidRequest.at(("episode",), message, "shape")
        states, actions = self._available.shape
        for column, name, size in (
            (0, "state", states),
            (1, "action", actions),
            (3, "next_state", states),
        ):
            index = steps[:, column]
            valid = (index >= 0) & (index < size) & (index == np.floor(index))
            require(valid, ("episode",), f"its {name} must be an index, from 0 to {size - 1}")
        state, action = steps[:, :2].astype(int).T
        follows = np.append(True, steps[1:, 0] == steps[:-1, 3])
        require(follows, ("episode",), "must start in the next_state of the step before")
        allowed = self._available[state, action] & ~self._terminal[state]
        require(allowed, ("episode",), "takes an unavailable action, or acts in a terminal state")
        return Outcome(float(steps[:, 2].sum()), steps)

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        steps = outcome.observation
        state, action, _, following = steps.T
        layer = np.arange(len(steps)) % len(self.moves)
        where = layer, state.astype(int), action.astype(int)
        np.add.at(self.moves, (*where, following.astype(int)), 1)
        np.add.at(self.sums, where, steps[:, 2])
        np.add.at(self.squares, where, (steps[:, 2] - self._origin) ** 2)
        self.starts[int(state[0])] += 1
        self.endings[int(following[-1])] += len(steps) < self.horizon
        self.low = min(self.low, float(steps[:, 2].min()))
        self.high = max(self.high, float(steps[:, 2].max()))

    def _noise(self, visits: Floats) -> float:
        """The variance of a reward over the range's width squared, averaged over tried actions."""
        repeated = visits > 1
        n = visits[repeated]
        deviations = self.squares[repeated] - (self.sums[repeated] - n * self._origin) ** 2 / n
        variance = float((deviations / (n - 1)).sum()) / max(len(n), 1)
        return max(variance, 0.0) / float(self.high - self.low) ** 2

    def _model(self, moves: Floats, rewards: Floats) -> Document:
        """A state where episodes have stopped early, and none has gone on, is terminal."""
        terminal = self._terminal | ((self.endings > 0) & ~self.moves.any((0, 2, 3)))
        starts = self.starts + ~terminal / (1e3 * len(terminal))
        # A policy names action 0 in a terminal state, and an episode may yet go on from one that
        # was only guessed. Where that action is unavailable, stay put for nothing on one that is.
        available = self._available.copy()
        for state in np.flatnonzero(terminal & ~self._terminal & ~available[:, 0]):
            available[state, available[state].argmax() + 1 :] = terminal[state] = False
            moves[:, state], rewards[:, state] = np.arange(len(terminal)) == state, 0
        shared = len(moves) == 1
        return {
            "kind": "tabular_mdp",
            "horizon": self.horizon,
            "transitions": moves[0] if shared else moves,
            "rewards": rewards[0] if shared else rewards,
            "initial": starts / starts.sum(),
            "available": available,
            "terminal": np.flatnonzero(terminal),
            "return_range": self.horizon * (max(self.high, 0) - min(self.low, 0)),
        }


def _structure(
    states: int, actions: int, available: ArrayLike | None, terminal: Sequence[int]
) -> tuple[Bools, Bools]:
    """Which actions [S][A] may be taken, and which states [S] are terminal."""
    allowed = np.ones((states, actions), bool)
    if available is not None:
        allowed = read_array("available", available, Array((2,), "boolean"))
        require_shape(allowed, ("available",), "[S][A]", (states, actions))
    listed = read_array("terminal", terminal, Array((1,), "integer", may_be_empty=True))
    message = f"must be the index of a state, from 0 to {states - 1}"
    require((listed >= 0) & (listed < states), ("terminal",), message)
    ends = np.isin(np.arange(states), listed)
    if ends.all():
        raise InvalidRequest.at(("terminal",), "must leave a state to act in")
    message = "must hold an available action, as this state is not in `terminal`"
    require(allowed.any(1) | ends, ("available",), message)
    return allowed, ends
