"""The Bayesian learner over a listed class of MDPs (§7.2)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from gapweight.client.documents import Document
from gapweight.client.estimators.base import BuiltIn, Outcome, Trial, refuse_context, table
from gapweight.client.estimators.episodes import read_episode
from gapweight.mdp.finite_class import AnyMDP, Divergence, MDPClass
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.solvers.finite.aggregation import posterior
from gapweight.solvers.finite.reward_laws import LawName

_SCALES = {"hellinger": 2.0, "bilinear": 10.0}
_LEAST_FIT = -700.0  # So that no run of episodes can leave every model with weight 0.


class MDPClassEstimator(BuiltIn):
    """The posterior over M candidate MDPs, from an even prior. The decisions are K policies.

    It sends a `finite` table of each model's divergence from the others, averaged under the
    posterior. Run the policy at `choice.index`, and report the episode's steps.

    Args:
        mdps: `tabular_mdp` models with the same horizon, states and actions.
        policies: [K][S] or [K][H][S] actions, or [K][H][S][A] probabilities.
        reward_law: How each step's reward falls about its mean.
        sigma: The standard deviation of `gaussian` rewards.
        divergence: `hellinger`, or `bilinear`, which sees models only by their Bellman errors.
    """

    learned = ("log_weights", "seen")

    def __init__(
        self,
        mdps: Sequence[AnyMDP],
        policies: ArrayLike,
        *,
        reward_law: LawName = "bernoulli",
        sigma: float | None = None,
        divergence: Divergence = "hellinger",
    ) -> None:
        self._class = listed = MDPClass(mdps, policies, reward_law, sigma, divergence)
        plain = [m.model_dump() if isinstance(m, BaseModel) else dict(m) for m in mdps]
        self.settings = {"mdps": plain, "policies": np.array(policies), "reward_law": reward_law}
        self.settings |= {"sigma": sigma, "divergence": divergence}
        size, count = listed.values.shape
        self._divergences = table(size, size, count)
        for row, reference in zip(self._divergences, listed.mdps, strict=True):
            row[:] = listed.divergences(reference)
        spread = float(np.ptp(listed.values)) or 1.0
        unit = 1 / spread if divergence == "bilinear" else spread
        self._unit = _SCALES[divergence] * unit * math.sqrt(count / math.log(size + 1))
        self.log_weights, self.seen = np.zeros(size), 0

    @property
    def weights(self) -> Floats:
        """[M]: the posterior."""
        return posterior(self.log_weights)

    def request(self, context: Any, key: str) -> Document:
        refuse_context(context)
        weights, listed = self.weights, self._class
        model = listed.table(weights @ listed.values, np.tensordot(weights, self._divergences, 1))
        return {"model": model, "gamma": self._unit * math.sqrt(self.seen + 1)}

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        """An episode: a (state, action, reward, next state) for each step, in order."""
        first = self._class.mdps[0]
        outcome = read_episode(feedback, first.horizon, first.available)
        if np.isinf(self._class.log_likelihood(outcome.observation)).all():
            raise InvalidRequest.at(("episode",), "is impossible under every model of the class")
        return outcome

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        self.log_weights = self.log_weights + self._fit(outcome)
        self.seen += 1

    def revise(self, trial: Trial, old: Outcome, new: Outcome) -> None:
        self.log_weights = self.log_weights + self._fit(new) - self._fit(old)

    def _fit(self, outcome: Outcome) -> Floats:
        fit = self._class.log_likelihood(outcome.observation)
        return np.asarray(np.maximum(fit - fit.max(), _LEAST_FIT))
