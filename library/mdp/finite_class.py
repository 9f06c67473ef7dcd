"""A finite class whose models are tabular MDPs and whose decisions are policies."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from gapweight.mdp.load import load_mdp
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, require, require_shape
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.mdp.model import SUM_TOLERANCE, MDPModel, SparseTransitions
from gapweight.solvers.compiled import Floats
from gapweight.solvers.finite import bellman
from gapweight.solvers.finite.reward_laws import LawName, RewardLaw, episode_log_likelihood
from gapweight.solvers.mdp import trajectories
from gapweight.solvers.mdp.planning import MDP

AnyMDP = MDPModel | Mapping[str, Any]
Divergence = Literal["hellinger", "bilinear"]


def table_from_mdps(
    mdps: Sequence[AnyMDP],
    policies: ArrayLike,
    estimate: AnyMDP,
    *,
    reward_law: LawName | None = None,
    sigma: float | None = None,
    divergence: Divergence = "hellinger",
) -> dict[str, Any]:
    """The `finite` model, of family `table`, for M candidate MDPs and K policies.

    Args:
        mdps: `tabular_mdp` models with the same horizon, states and actions.
        policies: [K][S] or [K][H][S] actions, or [K][H][S][A] probabilities.
        estimate: One more such model.
        reward_law: How each step's reward falls about its mean, by default `bernoulli`.
            `unobserved` counts only the states and actions. The bilinear divergence needs none.
        sigma: The standard deviation of `gaussian` rewards.
        divergence: `hellinger` is the squared distance between the laws of a policy's episodes.
            `bilinear` sums the squares of the model's mean Bellman errors under the estimate.
    """
    law = reward_law or ("unobserved" if divergence == "bilinear" else "bernoulli")
    listed = MDPClass(mdps, policies, law, sigma, divergence)
    with _within("estimate"):
        reference = listed.load(estimate)
    values = trajectories.values(reference, listed.policies)
    return listed.table(values, listed.divergences(reference))


class MDPClass:
    """The arguments of `table_from_mdps`, checked and loaded."""

    def __init__(
        self,
        mdps: Sequence[AnyMDP],
        policies: ArrayLike,
        law: LawName,
        sigma: float | None,
        divergence: Divergence,
    ) -> None:
        _check_law(law, sigma)
        if divergence not in get_args(Divergence):
            raise InvalidRequest.at(("divergence",), "must be hellinger or bilinear")
        if not isinstance(mdps, Sequence) or not mdps:
            raise InvalidRequest.at(("mdps",), "must be a list of at least one MDP", "list_type")
        self.law, self.divergence = RewardLaw(law, sigma or 1.0), divergence
        self.mdps: list[MDP] = []
        for position, model in enumerate(mdps):
            with _within("mdps", position):
                self.mdps.append(self.load(model))
        with _within("policies"):
            self.policies = _read_policies(policies, self.mdps[0])
        self.values = np.array([trajectories.values(mdp, self.policies) for mdp in self.mdps])

    def load(self, model: AnyMDP) -> MDP:
        mdp = _load(model, self.law.name)
        first = self.mdps[0] if self.mdps else mdp
        if mdp.shape != first.shape or (mdp.available != first.available).any():
            message = "must have the horizon, states, `available` and `terminal` of the first MDP"
            raise InvalidRequest.at((), message, "shape")
        return mdp

    def divergences(self, reference: MDP) -> Floats:
        """[M][K]: of each MDP from `reference`, under each policy."""
        if self.divergence == "bilinear":
            return bellman.divergences(*self._optimal_values, reference, self.policies)
        pairs = ((mdp, self.law.distances(mdp.rewards, reference.rewards)) for mdp in self.mdps)
        return np.array([trajectories.hellinger(m, reference, d, self.policies) for m, d in pairs])

    def log_likelihood(self, steps: Floats) -> Floats:
        """[M]: of one episode."""
        return np.array([episode_log_likelihood(mdp, self.law, steps) for mdp in self.mdps])

    def table(self, estimate: Floats, divergences: Floats) -> dict[str, Any]:
        model = {"kind": "finite", "family": "table", "models": self.values, "estimate": estimate}
        return model | {"divergences": divergences, "divergence": self.divergence}

    @cached_property
    def _optimal_values(self) -> tuple[Floats, Floats]:
        q, v = zip(*map(bellman.optimal_values, self.mdps), strict=True)
        return np.array(q), np.array(v)


def _check_law(law: LawName, sigma: float | None) -> None:
    if law not in get_args(LawName):
        raise InvalidRequest.at(("reward_law",), f"must be one of {', '.join(get_args(LawName))}")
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
        raise error.under(*loc, skip=error.detail[0]["loc"][1:2] == ["model"]) from None


def _load(model: AnyMDP, law: LawName) -> MDP:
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
