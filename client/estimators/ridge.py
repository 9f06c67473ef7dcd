"""Bayesian linear regression, for contextual bandits."""

import numpy as np

from gapweight.client.documents import Document
from gapweight.client.estimators.base import CountOrIds, table
from gapweight.client.estimators.bayesian import Bayesian
from gapweight.solvers.regression.rewards import Rewards
from gapweight.solvers.regression.ridge import Ridge
from gapweight.solvers.regression.scaling import CENTRE, SAMPLE, STRETCH


class RidgeEstimator(Bayesian[Ridge]):
    """Linear models that learn their own penalties. No unit or offset of a feature matters.

    Arms share a part of their weights. Where each action has a row, the features that are the same
    in every row are multiplied by the others, so that they can change the ranking.

    Args:
        arms: Their number or ids, where a context is one row. Leave it out where a context has a
            row for each action.
        dimension: The length of a row of unnamed features. By default, that of the first.
    """

    def __init__(self, *, arms: CountOrIds | None = None, dimension: int | None = None) -> None:
        super().__init__(arms, dimension)
        self.regression = Ridge(self.size, self.columns.numeric)

    def _check_width(self, features: int) -> None:
        table(self.size, features + 1, features + 1)

    def upgrade(self, state: Document) -> Document:
        """Version 1 held the same sums, of features measured from the first context."""
        new = RidgeEstimator(**state["settings"])
        if state["seen"]:
            total, offset = float(state["moments"][:, 0].sum()), state["offset"]
            binary = offset in (0, 1) and state["squares"] == total * (1 - 2 * offset)
            others = 0 if binary else state["seen"]
            new.rewards = Rewards(state["seen"], offset, total, state["squares"], others)
            new.counts = state["gram"][:, 0, 0].copy()
            ridge, origin = new.regression, state["origin"]
            ridge.gram, ridge.moments = state["gram"].copy(), state["moments"].copy()
            ridge.scaling[CENTRE], ridge.scaling[STRETCH] = origin, 1.0
            for row in origin + np.linspace(state["least"], state["most"], SAMPLE):
                new.columns.learn(row)
            new.columns.differs[:] = True  # The sums hold no products. New columns may have some.
            for _ in range(3):
                new._fit()
        return new.state()
