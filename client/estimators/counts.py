"""Arms with no context."""

import numpy as np

from gapweight.client.documents import Document
from gapweight.client.estimators.base import (
    Arms,
    BuiltIn,
    Outcome,
    Trial,
    read_arms,
    refuse_context,
    table,
)
from gapweight.schemas.fields.arrays import Floats


class CountEstimator(BuiltIn):
    """Each arm's count and sample mean, from which the service sets the intervals and γ.

    Once any reward is other than 0 or 1, it sends the sample variances too.
    """

    learned = ("counts", "sums", "squares", "binary")

    def __init__(self, arms: Arms) -> None:
        size, self.ids = read_arms(arms)
        self.settings = {"arms": self.ids or size}
        self.counts, self.sums = table(size), table(size)
        self.squares = table(size)
        """Summed squared deviations from each arm's mean, which keep their digits at any offset."""
        self.binary = True

    def request(self, context: Floats | None, key: str) -> Document:
        refuse_context(context)
        means = self.sums / np.maximum(self.counts, 1)
        model = {"kind": "bandit", "ids": self.ids, "means": means, "counts": self.counts}
        if not self.binary:
            model["variances"] = self.squares / np.maximum(self.counts - 1, 1)
        return {"model": model}

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        arm, reward = trial.index, outcome.reward
        if count := self.counts[arm]:
            self.squares[arm] += (reward - self.sums[arm] / count) ** 2 * count / (count + 1)
        self.counts[arm] += 1
        self.sums[arm] += reward
        self.binary &= reward in (0, 1)
