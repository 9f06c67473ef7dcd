"""The loop that `RidgeEstimator` and `KernelEstimator` share: encode, update, and fit when due."""

from copy import copy
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from gapweight.client.documents import Document
from gapweight.client.estimators.base import Outcome, Trial
from gapweight.client.estimators.contexts import Context, read_context
from gapweight.client.estimators.contextual import Contextual
from gapweight.schemas.fields.arrays import Bools, Floats, Ints
from gapweight.schemas.fields.ids import Id
from gapweight.solvers.regression.box import LEVERAGE, MEAN
from gapweight.solvers.regression.rewards import Rewards

_GROWTH = 1.25


class Prediction(NamedTuple):
    means: Floats
    """[K]"""
    errors: Floats
    """[K]: the standard error of each mean."""
    deviation: float
    """σ, the standard deviation of a reward around its mean."""


class Regression(Protocol):
    """As `solvers.regression.ridge.Ridge` describes."""

    @property
    def full(self) -> bool: ...
    @property
    def squared_error(self) -> float: ...
    def recent(self) -> tuple[Floats, Floats]: ...
    def predict(self, rows: Floats, offset: float) -> Floats: ...
    def add(self, model: int, row: Floats, reward: float) -> None: ...
    def revise(self, model: int, row: Floats, old: float, new: float) -> None: ...
    def add_model(self) -> None: ...
    def renew(self, fresh: list[int], numeric: Bools, features: Ints) -> None: ...
    def fit(
        self, scaling: Floats, features: Ints, differs: Bools | None, rewards: Rewards
    ) -> None: ...


R = TypeVar("R", bound=Regression)


def saved_parts(regression: Regression) -> Document:
    return {name: copy(x) for name, x in vars(regression).items() if name[0] != "_"}


class Bayesian(Contextual, Generic[R]):
    """A regression that is updated by each reward, and fitted when the data have grown by 25 %."""

    learned: ClassVar[tuple[str, ...]] = ("arms", "counts", "due")
    regression: R
    due = 0.0
    """The number of rewards at which the next fit comes."""

    def predict(self, context: Any) -> Prediction:
        """Each arm's mean reward in this context, which may be anything that `decide` takes."""
        prediction, deviation = self._predict(read_context(context, self.arms is not None))
        errors = deviation * np.sqrt(np.maximum(prediction[LEVERAGE], 0))
        return Prediction(prediction[MEAN], errors, deviation)

    def request(self, context: Context | None, key: str) -> Document:
        return self._boxed(*self._predict(context))

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        (model, played), columns, regression = self._played(trial), self.columns, self.regression
        rows, fresh, young = columns.learn(self._formed(trial.context), played)
        if fresh:
            regression.renew(fresh, columns.numeric, columns.features())
        self.counts[model] += 1
        regression.add(model, rows[played : played + 1], self.rewards.add(outcome.reward))
        if young:  # A wide table's fit is dear, so it waits for more news.
            self.due = min(self.due, self.rewards.seen + len(columns.keys) ** 2 // 2048)
        if self.rewards.seen >= self.due or regression.full:
            self._fit()

    def revise(self, trial: Trial, old: Outcome, new: Outcome) -> None:
        model, played = self._played(trial)
        row = self.columns.encode(self._formed(trial.context))[played : played + 1]
        self.rewards.replace(old.reward, new.reward)
        offset = self.rewards.offset
        self.regression.revise(model, row, old.reward - offset, new.reward - offset)
        self.due -= 1

    def add_arm(self, id: Id) -> None:
        super().add_arm(id)
        self.regression.add_model()
        self._fit()

    def state(self) -> Document:
        return super().state() | {"regression": saved_parts(self.regression)}

    def _resume(self, state: Document) -> None:
        super()._resume(state)
        vars(self.regression).update({name: copy(x) for name, x in state["regression"].items()})

    def _predict(self, context: Context | None) -> tuple[Floats, float]:
        context = self._checked(context)
        prediction = self.regression.predict(self.columns.encode(context), self.rewards.offset)
        return prediction, self.rewards.deviation(self.regression.squared_error)

    def _fit(self) -> None:
        columns, rewards = self.columns, self.rewards
        scaling = columns.measure(*self.regression.recent())
        differs = columns.differs if self.arms is None else None
        self.regression.fit(scaling, columns.features(), differs, rewards)
        self.due = _GROWTH * rewards.seen
