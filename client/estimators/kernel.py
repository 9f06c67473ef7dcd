"""A Gaussian process, for contextual bandits whose rewards are not linear."""

from gapweight.client.documents import Document
from gapweight.client.estimators.base import CountOrIds, table
from gapweight.client.estimators.bayesian import Bayesian
from gapweight.solvers.regression.process import Process, room


class KernelEstimator(Bayesian[Process]):
    """Like `RidgeEstimator`, for rewards that are not linear. There is nothing to tune.

    It learns how smooth the rewards are, which features matter, and how the arms move together.
    The time and memory of a round are bounded, as rows that lie close together are merged.

    Args:
        arms: Their number or ids, where a context is one row. Leave it out where a context has a
            row for each action.
        dimension: The length of a row of unnamed features. By default, that of the first.
    """

    def __init__(self, *, arms: CountOrIds | None = None, dimension: int | None = None) -> None:
        super().__init__(arms, dimension)
        self.regression = Process(self.size, self.columns.numeric)

    def _check_width(self, features: int) -> None:
        table(room(self.size), max(room(self.size), features))

    def _resume(self, state: Document) -> None:
        super()._resume(state)
        self.regression.factorise()
