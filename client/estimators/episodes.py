"""Episodes as callers report them, and the layout of the MDP that they are played in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gapweight.client.estimators.base import Outcome, numbers, read_array
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, Bools, Floats, Ints, require, require_shape


def read_episode(feedback: Any, horizon: int, acts: Bools) -> Outcome:
    """A (state, action, reward, next state) for each step, where `acts` [S][A] may be taken."""
    if isinstance(feedback, list | tuple) and not feedback:
        message = "has no steps, and so nothing to learn from; `discard` the decision"
        raise InvalidRequest.at(("episode",), message, "too_short")
    steps = numbers("episode", feedback, 2)
    if steps.shape[1] != 4 or len(steps) > horizon:
        message = f"must list 1 to {horizon} steps of (state, action, reward, next_state)"
        raise InvalidRequest.at(("episode",), message, "shape")
    states, actions = acts.shape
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
    allowed = acts[state, action]
    require(allowed, ("episode",), "takes an unavailable action, or acts in a terminal state")
    return Outcome(float(steps[:, 2].sum()), steps)


def moves_of(steps: Floats, layers: int) -> tuple[Ints, Ints, Ints, Ints]:
    """The layer, state, action and next state of each of an episode's steps [n][4]."""
    state, action, following = steps[:, [0, 1, 3]].astype(np.int64).T
    return np.arange(len(steps)) % layers, state, action, following


def read_layout(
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
