"""Gymnasium's toy-text environments as `tabular_mdp` models."""

from typing import Any

import numpy as np

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.kinds.tabular_mdp import TabularMDP


def from_gymnasium(env: Any, horizon: int, return_range: float | None = None) -> TabularMDP:
    """The model of an environment with a table `P`, such as FrozenLake, Taxi or CliffWalking.

    States and actions keep their numbers. In these environments a transition ends the episode,
    not a state: Taxi's drop-off leads to a state that has moves of its own. So the model has one
    more state, the last, which is terminal, and every such transition leads there.
    """
    inner = getattr(env, "unwrapped", env)
    if not (hasattr(inner, "P") and hasattr(inner, "initial_state_distrib")):
        message = "must be a toy-text environment, with `P` and `initial_state_distrib`"
        raise InvalidRequest.at(("env",), message)
    if getattr(inner, "fickle_passenger", False):
        raise InvalidRequest.at(("env",), "has a fickle passenger, which its table `P` leaves out")
    end = len(inner.initial_state_distrib)
    entries = [
        (state, action, end if ends else reached, chance, reward)
        for state, moves in inner.P.items()
        for action, outcomes in moves.items()
        for chance, reached, reward, ends in outcomes
    ]
    names = "state", "action", "next", "probability", "reward"
    fields: dict[str, Any] = {
        "horizon": horizon,
        "transitions": dict(zip(names, np.array(entries, np.float64).T, strict=True)),
        "initial": np.append(inner.initial_state_distrib, 0.0),
        "terminal": [end],
        "return_range": return_range,
    }
    return TabularMDP(**fields)
