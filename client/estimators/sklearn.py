"""Any scikit-learn regressor as the estimator of a contextual bandit."""

import warnings
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gapweight.client.documents import Document
from gapweight.client.estimators.base import Arms, BuiltIn, Outcome, Trial, numbers, whole
from gapweight.client.estimators.contextual import Layout, noise, scale
from gapweight.errors import InvalidValue
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats

SCALE = 1.0
"""γ = SCALE·√(K·t)/σ, where σ is the root mean square of the errors in predicting rewards."""


class SklearnEstimator(BuiltIn):
    """Predictions from clones of `regressor`, one for each arm or one over action features.

    A regressor with `partial_fit` takes each reward as it comes, unless `refit` is set. Any other
    is fitted afresh each time its data double. An arm with fewer than `warmup` rewards counts as
    the best. A fit that fails, as some do on few rows, warns and leaves the model as it was. The
    state is the data, so restoring it trains the models again.
    """

    learned = ("squared_error", "scored")

    def __init__(
        self,
        regressor: Any,
        *,
        dimension: int,
        arms: Arms | None = None,
        refit: bool = False,
        warmup: int = 8,
    ) -> None:
        from sklearn.base import BaseEstimator, clone, is_classifier

        if not isinstance(regressor, BaseEstimator) or is_classifier(regressor):
            message = "must be a scikit-learn regressor; a classifier predicts labels, not means"
            raise InvalidRequest.at(("regressor",), message)
        unseeded = [
            name
            for name, value in regressor.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        template = clone(regressor).set_params(**dict.fromkeys(unseeded, 0))
        self._layout = Layout(arms, dimension)
        self._online = hasattr(template, "partial_fit") and not refit
        self._warmup = whole("warmup", warmup)
        self._fresh = partial(clone, template)
        self.settings = self._layout.settings | {
            "regressor": type(template).__name__,
            "refit": not self._online,
            "warmup": self._warmup,
        }
        self.models: list[Any] = [None] * self._layout.models
        """The fitted regressors, or None where there are too few rewards."""
        self._data = [bytearray() for _ in self.models]
        self.squared_error, self.scored = 0.0, 0

    def predict(self, context: ArrayLike | None) -> Floats:
        """[K]: each arm's mean reward in this context."""
        rows = self._layout.rows(None if context is None else numbers("context", context, 1, 2))
        known = [None if model is None else _predict(model, rows) for model in self.models]
        best = max((means.max() for means in known if means is not None), default=0.0)
        return np.concatenate([np.full(len(rows), best) if m is None else m for m in known])

    def request(self, context: Floats | None, key: str) -> Document:
        means = self.predict(context)
        seen = sum(len(self._table(model)) for model in range(len(self.models)))
        gamma = SCALE * scale(len(means), seen, noise(self.squared_error, self.scored))
        return {
            "model": {"kind": "bandit", "ids": self._layout.ids, "means": means},
            "gamma": gamma,
        }

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        model, features = self._layout.played(trial)
        self._data[model] += np.append(features, outcome.reward).tobytes()
        if self.models[model] is not None:
            with suppress(ValueError):  # Such as a new category, which the next fit will know.
                error = outcome.reward - float(_predict(self.models[model], features[None])[0])
                self.squared_error += error * error
                self.scored += 1
        self._train(model, len(self._table(model)))

    def state(self) -> Document:
        tables = [self._table(model).copy() for model in range(len(self.models))]
        return super().state() | {"data": tables}

    def restore(self, state: Document) -> None:
        super().restore(state)
        self._data = [bytearray(np.asarray(rows, float).tobytes()) for rows in state["data"]]
        self.models = [None] * len(self._data)
        for model, rows in enumerate(state["data"]):
            counts = range(self._warmup, len(rows) + 1)
            for count in counts if self._online else reversed(counts):
                self._train(model, count)
                if not self._online and self.models[model] is not None:
                    break

    def _table(self, model: int) -> Floats:
        """[n][d + 1]: a view of the model's features and rewards, which must not be kept."""
        return np.frombuffer(self._data[model]).reshape(-1, self._layout.dimension + 1)

    def _train(self, model: int, count: int) -> None:
        """Whatever the schedule asks for at `count` rewards.

        The reward is logged and kept by now, so an error here would recur in every `load`.
        """
        warmups, extra = divmod(count, self._warmup)
        try:
            if self._online and self.models[model] is not None:
                row = self._table(model)[count - 1 : count].copy()
                self.models[model].partial_fit(row[:, :-1], row[:, -1])
            elif not extra and warmups.bit_count() == 1:
                rows, fresh = self._table(model)[:count].copy(), self._fresh()
                (fresh.partial_fit if self._online else fresh.fit)(rows[:, :-1], rows[:, -1])
                _predict(fresh, rows[:1, :-1])  # Nearest neighbours fail only here.
                self.models[model] = fresh
        except ValueError as error:
            message = f"the regressor could not learn from {count} rewards, which are kept: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def _predict(model: Any, rows: Floats) -> Floats:
    means = np.asarray(model.predict(rows), float).reshape(len(rows))
    if not (np.abs(means) <= 1e100).all():
        raise InvalidValue("the regressor has diverged; scale its features, or lower its step size")
    return means
