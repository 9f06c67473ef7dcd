"""What the contextual estimators share: the two forms of context, and the scale γ."""

import math

import numpy as np

from gapweight.client.estimators.base import Arms, Trial, read_arms, whole
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats


class Layout:
    """Given `arms`, a context is [d] and each arm has a model of its own.

    Without, a context is [K][d], a row of features for each action, and one model serves them all.
    """

    def __init__(self, arms: Arms | None, dimension: int) -> None:
        self.dimension = whole("dimension", dimension)
        self.by_arm = arms is not None
        self.models, self.ids = (1, None) if arms is None else read_arms(arms)
        arms = self.ids or self.models if self.by_arm else None
        self.settings = {"arms": arms, "dimension": self.dimension}

    def rows(self, context: Floats | None) -> Floats:
        """The context as [1][d] or [K][d]."""
        if context is None or context.shape[not self.by_arm :] != (self.dimension,):
            wanted = (
                f"[{self.dimension}] features"
                if self.by_arm
                else f"[K][{self.dimension}], a row of features for each action"
            )
            found = "absent" if context is None else "".join(f"[{n}]" for n in context.shape)
            raise InvalidRequest.at(("context",), f"must be {wanted}, not {found}", "shape")
        return np.atleast_2d(context)

    def played(self, trial: Trial) -> tuple[int, Floats]:
        """The model that the trial informs, and the [d] features that it saw."""
        rows = self.rows(trial.context)
        return (trial.index, rows[0]) if self.by_arm else (0, rows[trial.index])


def noise(squared_error: float, seen: int) -> float:
    """The rewards' deviation around the predictions. Any unit will do until they differ at all."""
    return math.sqrt(squared_error / seen) if squared_error > 1e-150 else 1.0


def scale(arms: int, seen: int, deviation: float) -> float:
    """√(K·t)/σ, which balances the K/γ that a round explores against γ·Est."""
    return math.sqrt(arms * (seen + 1)) / deviation
