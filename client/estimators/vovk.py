"""Vovk's aggregating algorithm over a finite class of models."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gapweight.client.documents import Document
from gapweight.client.estimators.base import BuiltIn, Outcome, Trial, numbers, refuse_context
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.limits import DEFAULT_LIMITS
from gapweight.schemas.parse import parse
from gapweight.schemas.request import DecideRequest
from gapweight.solvers.deadline import Deadline

SCALE = 3.0
"""γ = SCALE·σ·√(K·t/log M), for rewards of standard deviation σ."""

_LEAST_CHANCE = 1e-300  # So that no run of outcomes can leave every model with weight 0.


class VovkEstimator(BuiltIn):
    """The mixture of M models, each weighted by its likelihood of the outcomes so far.

    The arguments are those of a `finite` model. If one of the models is true, the mixture's summed
    squared Hellinger error stays under R² = log M + 2·log(1/δ), with probability 1 - δ. Given
    `delta`, a model leaves the class once its own summed distance from the mixtures passes R².
    """

    learned = ("log_weights", "distances", "kept", "seen")

    def __init__(
        self,
        models: ArrayLike,
        family: Literal["bernoulli", "gaussian", "categorical"] = "bernoulli",
        *,
        sigma: ArrayLike | None = None,
        outcome_rewards: ArrayLike | None = None,
        ids: Sequence[Id] | None = None,
        delta: float | None = None,
    ) -> None:
        if family not in ("bernoulli", "gaussian", "categorical"):
            raise InvalidRequest.at(("family",), "must be bernoulli, gaussian or categorical")
        delta = None if delta is None else float(numbers("delta", delta, 0))
        if not (delta is None or 0 < delta < 1):
            raise InvalidRequest.at(("delta",), "must be a probability, above 0 and below 1")
        laws = numbers("models", models, 2, 3)
        size, arms = laws.shape[:2]
        given = {"family": family, "sigma": sigma, "outcome_rewards": outcome_rewards, "ids": ids}
        model = {"kind": "finite", "models": laws, "weights": np.full(size, 1 / size)} | given
        checked = parse(DecideRequest, {"model": model, "gamma": 1.0}, DEFAULT_LIMITS).query.model
        self._fields = {name: getattr(checked, name) for name in given}
        self.settings = {"models": laws, "delta": delta} | self._fields
        self._laws = laws / laws.sum(2, keepdims=True) if family == "categorical" else laws
        self._sigma = np.broadcast_to(1.0 if sigma is None else checked.sigma, arms).copy()
        self._payoffs = np.array([0.0, 1.0]) if outcome_rewards is None else checked.outcome_rewards
        self._unit = SCALE * self._deviation() * math.sqrt(arms / math.log(size + 1))
        self._radius = None if delta is None else math.log(size) - 2 * math.log(delta)
        self.log_weights, self.distances = np.zeros(size), np.zeros(size)
        self.kept = np.arange(size)
        """The confidence set, as indices of `models`."""
        self.seen = 0

    @property
    def weights(self) -> Floats:
        """[M]: each model's share of the mixture."""
        logs, weights = self.log_weights[self.kept], np.zeros(len(self._laws))
        weights[self.kept] = np.exp(logs - logs.max())
        return np.asarray(weights / weights.sum())

    def request(self, context: Floats | None, key: str) -> Document:
        refuse_context(context)
        model = {"models": self._laws[self.kept], "weights": self.weights[self.kept]}
        gamma = max(self._unit * math.sqrt(self.seen + 1), 1e-100)
        return {"model": {"kind": "finite"} | self._fields | model, "gamma": gamma}

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        """The reward, or for `categorical` the index of the outcome."""
        value, family = super().read(trial, feedback).reward, self._fields["family"]
        if family == "gaussian":
            return Outcome(value)
        payoffs = self._payoffs if self._payoffs.ndim == 1 else self._payoffs[trial.index]
        if not (value.is_integer() and 0 <= value < len(payoffs)):
            wanted = f"the index of an outcome, from 0 to {len(payoffs) - 1}"
            message = f"must be {'0 or 1' if family == 'bernoulli' else wanted}"
            raise InvalidRequest.at(("reward",), message)
        if not self._chances(trial.index, int(value)).any():
            raise InvalidRequest.at(("reward",), "is impossible under every model of the class")
        return Outcome(float(payoffs[int(value)]), int(value))

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        arm = trial.index
        if self._radius is not None:
            self._narrow(trial.probabilities, self._radius)
        if self._fields["family"] == "gaussian":
            fit = -0.5 * ((outcome.reward - self._laws[:, arm]) / self._sigma[arm]) ** 2
        else:
            fit = np.log(np.maximum(self._chances(arm, outcome.observation), _LEAST_CHANCE))
        self.log_weights += fit - fit.max()
        self.seen += 1

    def _chances(self, arm: int, outcome: int) -> Floats:
        laws = self._laws[:, arm]
        return laws[:, outcome] if laws.ndim == 2 else laws if outcome else 1 - laws

    def _narrow(self, p: Floats, radius: float) -> None:
        """Add E_p[Hellinger²(model, mixture)] for each model. The nearest always stays."""
        from gapweight.solvers.finite import families  # Loads the solvers of `finite`.

        played = np.flatnonzero(p)
        laws = self._laws[self.kept].take(played, 1)
        family: families.Family
        if self._fields["family"] == "gaussian":
            family = families.Gaussian(laws, self._sigma[played], False, Deadline())
        else:
            family = (families.Bernoulli if laws.ndim == 2 else families.Categorical)(laws, False)
        self.distances[self.kept] += family.from_mixture(self.weights[self.kept]) @ p[played]
        distances = self.distances[self.kept]
        self.kept = self.kept[distances <= max(radius, distances.min())]

    def _deviation(self) -> float:
        """The standard deviation of a reward, under the even mixture and a typical decision."""
        laws = self._laws
        if self._fields["family"] == "gaussian":
            return math.sqrt((laws.var(0) + self._sigma**2).mean())
        chances = (laws if laws.ndim == 3 else np.stack([1 - laws, laws], 2)).mean(0)
        spread = self._payoffs - (chances * self._payoffs).sum(1, keepdims=True)
        return math.sqrt((chances * spread**2).sum(1).mean()) or 1.0
