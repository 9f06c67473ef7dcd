"""Vovk's aggregating algorithm over a finite class of models."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gapweight.client.documents import Document
from gapweight.client.estimators.base import BuiltIn, Outcome, Trial, numbers, refuse_context
from gapweight.client.estimators.contexts import Context
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.limits import DEFAULT_LIMITS
from gapweight.schemas.parse import parse
from gapweight.schemas.request import DecideRequest
from gapweight.solvers.finite.aggregation import Laws, plausible, posterior

SCALE = 3.0
"""γ = SCALE·σ·√(K·t/log M), for rewards of standard deviation σ."""


class VovkEstimator(BuiltIn):
    """The mixture of M models, each weighted by its likelihood of the outcomes so far.

    If one of the models is true, the mixture's summed squared Hellinger error stays under
    R² = log M + 2·log(1/δ), with probability 1 - δ.

    Args:
        models: As in a `finite` model; or M functions, each from a context to one such model.
        family: What an outcome is.
        sigma: For `gaussian`, the noise's standard deviation.
        outcome_rewards: For `categorical`, each outcome's reward.
        ids: Names for the decisions.
        delta: δ. If given, decisions guard only against the models in a confidence set.
    """

    learned = ("log_weights", "distances", "hopes", "kept", "seen")
    version = 2

    def __init__(
        self,
        models: ArrayLike | Sequence[Callable[[Any], ArrayLike]],
        family: Literal["bernoulli", "gaussian", "categorical"] = "bernoulli",
        *,
        sigma: ArrayLike | None = None,
        outcome_rewards: ArrayLike | None = None,
        ids: Sequence[Id] | None = None,
        delta: float | None = None,
    ) -> None:
        if family not in ("bernoulli", "gaussian", "categorical"):
            raise InvalidRequest.at(("family",), "must be bernoulli, gaussian or categorical")
        self._delta = delta = None if delta is None else float(numbers("delta", delta, 0))
        if not (delta is None or 0 < delta < 1):
            raise InvalidRequest.at(("delta",), "must be a probability, above 0 and below 1")
        if models is None:
            message = "is needed; to load models that are functions, pass a new `estimator`"
            raise InvalidRequest.at(("models",), message, "missing")
        self._fields: Document = {"family": family, "ids": ids}
        self._fields |= {"sigma": sigma, "outcome_rewards": outcome_rewards}
        listed = list(models) if isinstance(models, Sequence) else []
        self._functions = [each for each in listed if callable(each)]
        self.takes_names = bool(listed) and len(self._functions) == len(listed)
        self._fixed = None if self.takes_names else self._checked(models)
        size = len(listed if self._fixed is None else self._fixed[0]["models"])
        self.settings = {"models": None, "delta": delta} | self._fields
        self.settings |= self._fixed[0] if self._fixed else {}
        self.log_weights, self.distances, self.hopes = np.zeros((3, size))
        self.kept = np.arange(size)
        """The confidence set, as indices of `models`."""
        self.seen = 0

    @property
    def arms(self) -> int | list[Id] | None:
        ids = self.settings["ids"]
        return ids if ids or self._fixed is None else int(self._fixed[1].table.shape[1])

    @property
    def weights(self) -> Floats:
        """[M]: each model's share of the mixture."""
        weights = np.zeros(len(self.log_weights))
        weights[self.kept] = posterior(self.log_weights[self.kept])
        return weights

    def request(self, context: Context | None, key: str) -> Document:
        fields, laws = self._at(context)
        size, arms = laws.table.shape[:2]
        unit = SCALE * laws.deviation() * math.sqrt(arms / math.log(size + 1))
        model = {"models": fields["models"][self.kept], "weights": self.weights[self.kept]}
        gamma = max(unit * math.sqrt(self.seen + 1), 1e-100)
        return {"model": {"kind": "finite"} | fields | model, "gamma": gamma}

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        """The reward, or for `categorical` the index of the outcome."""
        value, laws = super().read(trial, feedback).reward, self._at(trial.context)[1]
        if laws.sigma is not None:
            return Outcome(value)
        payoffs = laws.payoffs[trial.index]
        if not (value.is_integer() and 0 <= value < len(payoffs)):
            wanted = f"the index of an outcome, from 0 to {len(payoffs) - 1}"
            message = f"must be {'0 or 1' if self._fields['family'] == 'bernoulli' else wanted}"
            raise InvalidRequest.at(("reward",), message)
        if not laws.table[:, trial.index, int(value)].any():
            raise InvalidRequest.at(("reward",), "is impossible under every model of the class")
        return Outcome(float(payoffs[int(value)]), int(value))

    def expose(self, trial: Trial) -> None:
        if self._delta is not None:
            self.hopes = self.hopes + self._at(trial.context)[1].hope(trial.index)

    def withdraw(self, trial: Trial) -> None:
        if self._delta is not None and trial.round >= 0:
            self.hopes = np.maximum(self.hopes - self._at(trial.context)[1].hope(trial.index), 0)

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        if self._delta is not None and trial.probabilities is not None:
            laws, weights = self._at(trial.context)[1], self.weights[self.kept]
            self.distances[self.kept] += laws.distances(self.kept, weights, trial.probabilities)
        self.withdraw(trial)
        self._weigh(self._fit(trial, outcome))
        self.seen += 1

    def revise(self, trial: Trial, old: Outcome, new: Outcome) -> None:
        self._weigh(self._fit(trial, new) - self._fit(trial, old))

    def upgrade(self, state: Document) -> Document:
        return state | {"hopes": np.zeros(len(state["distances"]))}

    def _fit(self, trial: Trial, outcome: Outcome) -> Floats:
        seen = outcome.reward if outcome.observation is None else outcome.observation
        fit = self._at(trial.context)[1].log_likelihood(trial.index, seen)
        return np.asarray(fit - fit.max())

    def _weigh(self, fit: Floats) -> None:
        self.log_weights = self.log_weights + fit
        if self._delta is not None:
            self.kept = plausible(self.log_weights, self.hopes, self.distances, self._delta)

    def _at(self, context: Context | None) -> tuple[Document, Laws]:
        """The class in this context."""
        if self._fixed is not None:
            refuse_context(context)
            return self._fixed
        if context is None:
            raise InvalidRequest.at(("context",), "is needed, as the models are functions of it")
        return self._checked([function(context) for function in self._functions])

    def _checked(self, models: Any) -> tuple[Document, Laws]:
        """The fields of a valid `finite` model, and its laws."""
        table = numbers("models", models, 2, 3)
        model = {"kind": "finite", "models": table, "weights": np.full(len(table), 1 / len(table))}
        request = {"model": model | self._fields, "gamma": 1.0}
        checked = parse(DecideRequest, request, DEFAULT_LIMITS).query.model
        fields = {name: getattr(checked, name) for name in ("models", *self._fields)}
        if checked.sigma is not None:
            return fields, Laws(table, np.full(table.shape[1], checked.sigma), np.zeros(0))
        if table.ndim == 2:
            table = np.stack([1 - table, table], 2)
        payoffs = [0.0, 1.0] if checked.outcome_rewards is None else checked.outcome_rewards
        chances = table / table.sum(2, keepdims=True)
        return fields, Laws(chances, None, np.broadcast_to(payoffs, table.shape[1:]))
