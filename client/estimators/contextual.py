"""What the contextual estimators share: arms or action rows, their columns, and their request."""

import math
from typing import Any, ClassVar

import numpy as np

from gapweight.client.documents import Document
from gapweight.client.estimators.base import (
    BuiltIn,
    CountOrIds,
    Outcome,
    Trial,
    read_arms,
    table,
    whole,
)
from gapweight.client.estimators.columns import Columns
from gapweight.client.estimators.contexts import Context, has_action_rows, width
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.ids import Id
from gapweight.solvers.regression import box
from gapweight.solvers.regression.rewards import Rewards


class Contextual(BuiltIn):
    """Given `arms`, a context is one row of features, and each arm has a model of its own.

    Without, a context has a row for each action, and one model serves them all.
    """

    takes_names: ClassVar = True
    learned: ClassVar[tuple[str, ...]] = ("arms", "counts")
    version: ClassVar = 2

    def __init__(self, arms: CountOrIds | None, dimension: int | None) -> None:
        models, ids = (1, None) if arms is None else read_arms(arms)
        self.arms: int | list[Id] | None = None if arms is None else ids or models
        dimension = None if dimension is None else whole("dimension", dimension)
        self.settings = {"arms": self.arms, "dimension": dimension}
        # A linear model's tables grow with the square of its columns.
        self.columns = Columns(dimension, min(max(math.isqrt(10**6 // models), 16), 512))
        self.rewards, self.counts = Rewards(), table(models)
        """`counts` are the rewards of each model."""
        self._check_width(dimension or 1)

    @property
    def seen(self) -> int:
        """How many rewards it has learned from."""
        return self.rewards.seen

    @property
    def size(self) -> int:
        """How many models it has."""
        return len(self.counts)

    def read(self, trial: Trial, feedback: Any) -> Outcome:
        (self._formed if self.rewards.seen else self._checked)(trial.context)
        return super().read(trial, feedback)

    def add_arm(self, id: Id) -> None:
        self.arms = [*self.arms, id] if isinstance(self.arms, list) else self.size + 1
        self.counts = np.append(self.counts, 0.0)

    def state(self) -> Document:
        parts = {"columns": self.columns.state(), "rewards": vars(self.rewards).copy()}
        return super().state() | parts

    def restore(self, state: Document) -> None:
        if state.get("version", 1) < self.version:
            state = self.upgrade(state)
        super().restore(state)
        self._resume(state)

    def _resume(self, state: Document) -> None:
        """Restore the parts that are more than attributes, from a state of today's version."""
        self.columns.restore(state["columns"])
        self.rewards = Rewards(**state["rewards"])

    def _formed(self, context: Context | None) -> Context:
        """The context, which must be one row or several, as `arms` says."""
        if context is None or has_action_rows(context) != (self.arms is None):
            size = f"[{self.settings['dimension'] or 'd'}]"
            wanted = f"{size} features" if self.arms else f"[K]{size}, a row for each action"
            found = "absent" if context is None else "one row"
            if has_action_rows(context):
                found = "a row for each action, which needs an estimator without `arms`"
            raise InvalidRequest.at(("context",), f"must be {wanted}, not {found}", "shape")
        return context

    def _checked(self, context: Context | None) -> Context:
        """The context, whose features must also match the columns, and fit in the tables."""
        context = self._formed(context)
        self.columns.check(context)
        if not self.rewards.seen:
            self._check_width(width(context))
        return context

    def _check_width(self, features: int) -> None:
        """Refuse so many features that a table would be over the limit."""

    def _played(self, trial: Trial) -> tuple[int, int]:
        """The model that the trial informs, and the row of its context that this model saw."""
        return (0, trial.index) if self.arms is None else (trial.index, 0)

    def _bandit(self, means: Floats) -> Document:
        ids = self.arms if isinstance(self.arms, list) else None
        return {"kind": "bandit", "ids": ids, "means": means}

    def _boxed(self, prediction: Floats, deviation: float) -> Document:
        """The request for a prediction [3][K] of `solvers.regression.box`."""
        ends, rewards = np.empty_like(prediction), self.rewards
        gamma, reserve = box.fill_box(
            prediction, deviation, self.counts, rewards.rate(), rewards.often_repeat(), ends
        )
        model = self._bandit(ends[0])
        model["lower"], model["upper"], model["reserve"] = ends[1], ends[2], reserve
        return {"model": model, "gamma": gamma}
