"""A finite class whose models are tabular MDPs and whose decisions are policies."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from gapweight.mdp.load import load_mdp
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, require, require_shape
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.mdp.model import SUM_TOLERANCE, MDPModel, SparseTransitions
from gapweight.solvers.compiled import Floats
from gapweight.solvers.mdp import trajectories
from gapweight.solvers.mdp.planning import MDP

RewardLaw = Literal["bernoulli", "gaussian", "deterministic", "unobserved"]
AnyMDP = MDPModel | Mapping[str, Any]


def table_from_mdps(
    mdps: Sequence[AnyMDP],
    policies: ArrayLike,
    estimate: AnyMDP,
    *,
    reward_law: RewardLaw = "bernoulli",
    sigma: float | None = None,
) -> dict[str, Any]:
    """The `finite` model, of family `table`, for M candidate MDPs and K policies.

    `mdps` and `estimate` are `tabular_mdp` models with the same horizon, states and actions.
    `policies` is [K][S] or [K][H][S] actions, or [K][H][S][A] probabilities. The table holds each
    policy's value in each MDP, and the squared Hellinger distance between the laws of its episodes
    there and under the estimate. `reward_law` says how each step's reward falls about its mean:
    `gaussian` needs `sigma`, and `unobserved` counts only the states and actions.
    """
    _check_law(reward_law, sigma)
    if not isinstance(mdps, Sequence) or not mdps:
        raise InvalidRequest.at(("mdps",), "must be a list of at least one MDP", "list_type")
    with _within("estimate"):
        reference = _load(estimate, reward_law)
    with _within("policies"):
        chances = _read_policies(policies, reference)
    values, distances = [], []
    for position, model in enumerate(mdps):
        with _within("mdps", position):
            mdp = _load(model, reward_law)
            if mdp.shape != reference.shape or (mdp.available != reference.available).any():
                message = "must have the estimate's horizon, states, `available` and `terminal`"
                raise InvalidRequest.at((), message, "shape")
        rewards = _reward_distances(mdp.rewards, reference.rewards, reward_law, sigma or 1.0)
        values.append(trajectories.values(mdp, chances))
        distances.append(trajectories.hellinger(mdp, reference, rewards, chances))
    return {
        "kind": "finite",
        "family": "table",
        "models": np.array(values),
        "divergences": np.array(distances),
        "estimate": trajectories.values(reference, chances),
        "divergence": "hellinger",
    }


def _check_law(law: RewardLaw, sigma: float | None) -> None:
    if law not in get_args(RewardLaw):
        raise InvalidRequest.at(("reward_law",), f"must be one of {', '.join(get_args(RewardLaw))}")
    if law != "gaussian" and sigma is not None:
        raise InvalidRequest.at(("sigma",), "applies only to `gaussian` rewards", "not_applicable")
    if law == "gaussian" and not (isinstance(sigma, int | float) and 0 < sigma < math.inf):
        raise InvalidRequest.at(("sigma",), "must be a number above 0 for `gaussian` rewards")


@contextmanager
def _within(*loc: str | int) -> Iterator[None]:
    """Make a refusal's location start at this argument."""
    try:
        yield
    except InvalidRequest as error:
        fault = error.detail[0]
        inner = (step for step in fault["loc"][1:] if step != "model")
        raise InvalidRequest.at((*loc, *inner), fault["msg"], fault["type"]) from None


def _load(model: AnyMDP, law: RewardLaw) -> MDP:
    if not isinstance(model, MDPModel | Mapping):
        raise InvalidRequest.at((), "must be a `tabular_mdp` model", "model_type")
    typed = model if isinstance(model, MDPModel) else TabularMDP(**model)
    mdp = load_mdp(typed, 1.0)
    moves = typed.transitions
    if law != "unobserved" and isinstance(moves, SparseTransitions) and moves.reward is not None:
        message = 'ties rewards to next states, so it needs `reward_law="unobserved"`'
        raise InvalidRequest.at(("transitions", "reward"), message)
    if law == "bernoulli" and not ((mdp.rewards >= 0) & (mdp.rewards <= 1)).all():
        message = "must be from 0 to 1 to be `bernoulli`; choose another `reward_law`"
        raise InvalidRequest.at(("rewards",), message)
    return mdp


def _read_policies(policies: ArrayLike, mdp: MDP) -> Floats:
    """[K][H][S][A] probabilities, which are 0 in terminal states."""
    table, (horizon, states, actions) = Array((2, 3, 4)).read(policies), mdp.shape
    count, acts = len(table), mdp.available.any(axis=1)
    shapes = (count, states), (count, horizon, states), (count, *mdp.shape)
    require_shape(table, (), "actions, or probabilities of actions", *shapes)
    if table.ndim == 4:
        require(table >= 0, (), "must be a probability, at least 0")
        chances, message = table, "must sum to 1 over the available actions"
    else:
        chances, message = table[..., None] == np.arange(actions), "must be an available action"
    chances = chances * mdp.available
    sums = chances.sum(axis=-1)
    require((np.abs(sums - 1) <= SUM_TOLERANCE) | ~acts, (), message)
    chances = chances / np.where(acts, sums, 1)[..., None]
    return np.broadcast_to(chances.reshape(count, -1, states, actions), shapes[2])


def _reward_distances(first: Floats, second: Floats, law: RewardLaw, sigma: float) -> Floats:
    """The squared Hellinger distance between the laws of rewards with these means."""
    if law == "bernoulli":
        ones, zeros = np.sqrt(first) - np.sqrt(second), np.sqrt(1 - first) - np.sqrt(1 - second)
        return np.asarray(np.minimum(ones**2 + zeros**2, 2.0))
    if law == "gaussian":
        apart = np.minimum(np.abs(first - second), 40 * sigma) / sigma
        return np.asarray(-2 * np.expm1(apart**2 / -8))
    return np.asarray(2.0 * (first != second) * (law == "deterministic"))
