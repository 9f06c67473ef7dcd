"""A Gaussian process, for contextual bandits whose rewards are not linear."""

from typing import ClassVar

import numpy as np

from gapweight.client.documents import Document
from gapweight.client.estimators.base import CountOrIds, table
from gapweight.client.estimators.bayesian import Bayesian, saved_parts
from gapweight.solvers.regression.labels import Labelled
from gapweight.solvers.regression.likelihood import RANKED
from gapweight.solvers.regression.process import room


class KernelEstimator(Bayesian[Labelled]):
    """Like `RidgeEstimator`, for rewards that are not linear. There is nothing to tune.

    It learns how smooth the rewards are, which features matter, how the arms move together, and
    whether exactly one of them is right. The time and memory of a round are bounded.

    Args:
        arms: Their number or ids, where a context is one row. Leave it out where a context has a
            row for each action.
        dimension: The length of a row of unnamed features. By default, that of the first.
    """

    version: ClassVar = 3

    def __init__(self, *, arms: CountOrIds | None = None, dimension: int | None = None) -> None:
        super().__init__(arms, dimension)
        self.regression = Labelled(self.size, self.columns.numeric)

    def _check_width(self, features: int) -> None:
        table(room(self.size), max(room(self.size), features))

    def _resume(self, state: Document) -> None:
        super()._resume(state)
        self.regression.factorise()

    def upgrade(self, state: Document) -> Document:
        """Version 2 had a count in each cell for its precision, and no ranks in its kernel."""
        old = state["regression"]
        process, held = Labelled(old["models"], state["columns"]["numeric"]), old["held"]
        process.cells, process.held = np.delete(old["cells"], 1, 1), held
        process.precision, process.searched = np.diag(old["cells"][:held, 1]), 0
        process.added = min(held, len(process.window))
        process.window[: process.added] = process.cells[held - process.added : held]
        process.parameters = np.insert(old["parameters"], RANKED, 0.0)
        new = KernelEstimator(**state["settings"])
        new.restore(state | {"version": self.version, "regression": saved_parts(process)})
        new._fit()
        return new.state()
