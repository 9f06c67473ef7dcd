"""An MDP that depends on the visitor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gapweight.client.documents import Document
from gapweight.client.estimators.base import Outcome, Trial, table, whole
from gapweight.client.estimators.columns import Columns
from gapweight.client.estimators.contexts import Context, has_action_rows
from gapweight.client.estimators.episodes import moves_of
from gapweight.client.estimators.tabular import TabularEstimator
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.solvers.mdp.contextual import local_counts
from gapweight.solvers.regression.scaling import CENTRE, HIGH, LOW, STRETCH, standardise

_SPARE_COLUMNS = 32
_WILD = 30  # A column whose spread shrinks this much had a wild early value, and starts again.


class ContextualMDPEstimator(TabularEstimator):
    """Each action's reward and chances of moving, as linear functions of the episode's context.

    Args:
        states: How many states there are, numbered from 0.
        actions: How many actions.
        horizon: The most steps in an episode.
        dimension: How many numbers a context holds. Named features need none.
        layered: Whether the MDP differs from step to step.
        reward_range: The least and the most that one step pays. It widens to hold what is seen.
        available: [S][A]: whether each action may be taken in each state.
        terminal: The states that end an episode.
    """

    takes_names = True
    learned = (*TabularEstimator.learned, "gram", "moments", "origins", "scaling")

    def __init__(
        self,
        states: int,
        actions: int,
        horizon: int,
        *,
        dimension: int | None = None,
        layered: bool = False,
        reward_range: tuple[float, float] = (0.0, 1.0),
        available: ArrayLike | None = None,
        terminal: Sequence[int] = (),
    ) -> None:
        layout: dict[str, Any] = {"available": available, "terminal": terminal}
        super().__init__(
            states, actions, horizon, layered=layered, reward_range=reward_range, **layout
        )
        del self.settings["sampling"]
        self.settings["dimension"] = None if dimension is None else whole("dimension", dimension)
        self.columns = Columns(self.settings["dimension"], _SPARE_COLUMNS)
        self.gram = table(*self.sums.shape, 1, 1)
        self.moments = table(*self.sums.shape, 1, len(self.starts) + 1)
        """Sums over the columns in their own units, so that a new scaling needs no old rows."""
        self.origins, self.scaling = np.empty(0), np.empty((4, 0))
        """`origins` are the columns' first values, which the sums are measured from."""

    def request(self, context: Any, key: str) -> Document:
        if context is None or has_action_rows(context):
            message = "must be one row of features, which describes the visitor"
            raise InvalidRequest.at(("context",), message)
        self.columns.check(context)
        units = np.append(1.0, self.scaling[STRETCH])
        counts, rewards = local_counts(self.gram, self.moments, self._features(context), units)
        return {"model": self._counted(counts, rewards + self._origin)}

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        assert trial.context is not None
        rows, fresh, _ = self.columns.learn(trial.context)
        if more := rows.shape[1] - len(self.origins):
            self._widen(more)
        before, self.scaling = self.scaling[STRETCH], self.columns.measure(rows, np.ones(1))
        shrunk = (before > 0) & (self.scaling[STRETCH, : len(before)] > _WILD * before)
        fresh += np.flatnonzero(shrunk).tolist()
        lost = np.array(fresh, np.int64) + 1
        self.gram[..., lost, :] = self.gram[..., lost] = self.moments[..., lost, :] = 0
        self.origins[fresh] = np.nan
        unset = np.isnan(self.origins)
        inside = rows[0].clip(self.scaling[LOW], self.scaling[HIGH])
        self.origins[unset] = np.where(self.columns.numeric, inside, 0.0)[unset]
        super().observe(trial, outcome)

    def state(self) -> Document:
        return super().state() | {"columns": self.columns.state()}

    def restore(self, state: Document) -> None:
        super().restore(state)
        self.columns.restore(state["columns"])

    def _add(self, trial: Trial, steps: Floats, times: int) -> None:
        super()._add(trial, steps, times)
        assert trial.context is not None
        z, moves = self._features(trial.context), moves_of(steps, len(self.moves))
        outcomes = np.zeros((len(steps), 1, len(self.starts) + 1))
        outcomes[np.arange(len(steps)), 0, moves[3]] = 1
        outcomes[:, 0, -1] = steps[:, 2] - self._origin
        np.add.at(self.gram, moves[:3], times * np.outer(z, z))
        np.add.at(self.moments, moves[:3], times * z[:, None] * outcomes)

    def _features(self, context: Context) -> Floats:
        """A 1, and then each column less its origin, clipped. A missing number is at its origin."""
        scaling = self.scaling.copy()
        scaling[CENTRE], scaling[STRETCH] = self.origins, scaling[STRETCH] > 0
        known = self.columns.encode(context)[:, : len(self.origins)].copy()
        return np.asarray(standardise(known, scaling)[0])

    def _widen(self, more: int) -> None:
        size, old = len(self.origins) + 1, (self.gram, self.moments)
        self.gram = table(*self.sums.shape, size + more, size + more)
        self.moments = table(*self.sums.shape, size + more, self.moments.shape[-1])
        self.gram[..., :size, :size], self.moments[..., :size, :] = old
        self.origins = np.append(self.origins, np.full(more, np.nan))
