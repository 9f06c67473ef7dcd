"""A table of period × slot × arm that stays small however long it runs."""

from bisect import bisect_right

import numpy as np

from gapweight.client.documents import Document
from gapweight.client.estimators.base import HISTORY, Trial, table
from gapweight.schemas.fields.arrays import Floats

WAITING, ANSWERED, TOTAL, SPREAD = range(4)
"""The columns. SPREAD sums squared deviations from the cell's mean, which keep their digits."""

FIRST = 60
"""A period lasts at least this many decisions for each arm."""
SHORTEST, LONGEST = 0.05, 0.5
"""It lasts between these shares of all the decisions before it."""
JUMP = 0.3
"""It ends early once the split is this far, in total variation, from what it has served so far."""
MOST_CELLS = 160
FEWEST_PERIODS, MOST_PERIODS = 4, 24
PER_HALF_LIFE = 3
FORGOTTEN = 7
"""After this many half-lives, a period may be dropped."""


class Periods:
    """Each period starts at a `round`. Past the most that fit, the two most alike become one.

    Args:
        arms: How many there are at first.
        half_life: If given, periods stay short beside it, and the oldest are dropped.
    """

    def __init__(self, arms: int, half_life: float | None) -> None:
        self._half_life = half_life
        self.cells = table(4, 1, 1, arms)[:, :0]
        """[4][P][S][K]"""
        self.starts: list[int] = []
        self.ends: list[int] = []
        """When each last took a visitor, as a number of decisions."""
        self.now, self.may_close, self.closes = 0, 0, 0
        """Decisions so far, and the rounds at which the last period may end, and must."""

    def cell(self, trial: Trial) -> Floats | None:
        """[4]: a view of where the trial was counted, unless that has been forgotten."""
        period = bisect_right(self.starts, trial.round) - 1
        if period < 0 or (self._half_life and self.starts[period] < 0 <= trial.round):
            return None
        cell: Floats = self.cells[:, period, trial.slot, trial.index]
        return cell

    def enter(self, trial: Trial) -> Floats | None:
        """`cell` for a new visitor, who may begin a period."""
        self.now = max(self.now, trial.round + 1)
        if trial.slot >= (slots := self.cells.shape[2]):
            self._widen(2, trial.slot + 1 - slots)
        if trial.round >= self.closes or (
            trial.round >= self.may_close and self._has_jumped(trial)
        ):
            self._begin(trial.round)
            self.may_close, self.closes = (
                trial.round + self._length(x) for x in (SHORTEST, LONGEST)
            )
        elif trial.round < 0 and trial.round not in self.starts:
            self._begin(trial.round)
        if (cell := self.cell(trial)) is not None:
            self.ends[bisect_right(self.starts, trial.round) - 1] = self.now
        return cell

    def add_arm(self) -> None:
        self._widen(3, 1)
        self.closes = self.now

    def weights(self) -> Floats | None:
        """[P][1][1]: how much of each period is not yet forgotten.

        The ages are not whole, so that two visitors at half weight never read as a single one.
        """
        if self._half_life is None:
            return None
        ages = self.now + 1 / np.pi - np.array(self.ends, float)
        return np.asarray(np.exp2(-ages / self._half_life))[:, None, None]

    def state(self) -> Document:
        lists = {"starts": list(self.starts), "ends": list(self.ends)}
        return {
            "cells": self.cells.copy(),
            "clock": [self.now, self.may_close, self.closes],
        } | lists

    def restore(self, state: Document) -> None:
        self.cells, (self.now, self.may_close, self.closes) = state["cells"].copy(), state["clock"]
        self.starts, self.ends = list(state["starts"]), list(state["ends"])

    def _has_jumped(self, trial: Trial) -> bool:
        """Looking at every 16th decision is enough, and costs less."""
        if trial.slot or trial.round % 16 or np.shape(trial.probabilities) != self.cells.shape[3:]:
            return False
        served = self.cells[WAITING, -1, 0] + self.cells[ANSWERED, -1, 0]
        apart = np.abs(served - served.sum() * trial.probabilities).sum() / 2
        return bool(apart > JUMP * served.sum())

    def _length(self, share: float) -> int:
        length = max(FIRST * self.cells.shape[3], share * self.now)
        return int(min(length, (self._half_life or np.inf) / PER_HALF_LIFE)) + 1

    def _widen(self, axis: int, more: int) -> None:
        shape = [more if each == axis else size for each, size in enumerate(self.cells.shape)]
        self.cells = np.concatenate([self.cells, table(*shape)], axis)

    def _begin(self, start: int) -> None:
        _, periods, slots, arms = self.cells.shape
        if self._half_life and periods >= MOST_PERIODS:
            oldest = int(np.argmin(self.ends[: bisect_right(self.starts, HISTORY) + 1]))
            if self.now - self.ends[oldest] > FORGOTTEN * self._half_life:
                self._remove(oldest)
            else:
                self._merge()
        elif not self._half_life and periods >= np.clip(
            MOST_CELLS // (slots * arms), FEWEST_PERIODS, MOST_PERIODS
        ):
            self._merge()
        place = bisect_right(self.starts, start)
        self.cells = np.insert(self.cells, place, 0, 1)
        self.starts.insert(place, start)
        self.ends.insert(place, self.now)

    def _merge(self) -> None:
        """Pooling two periods biases a comparison only as far as their splits differ."""
        visitors = (self.cells[WAITING] + self.cells[ANSWERED]).sum(1)[:-1]
        sizes = visitors.sum(1) + 1e-9
        splits = visitors / sizes[:, None]
        apart = (np.diff(splits, axis=0) ** 2 / (splits[1:] + splits[:-1] + 1e-9)).sum(1)
        apart[np.diff(np.array(self.starts[:-1]) < 0)] = np.inf  # History may yet come between.
        first = int(np.argmin(apart / (1 / sizes[1:] + 1 / sizes[:-1])))
        kept, other = self.cells[:, first], self.cells[:, first + 1]
        n, m = kept[ANSWERED], other[ANSWERED]
        between = (kept[TOTAL] * m - other[TOTAL] * n) ** 2 / np.maximum(n * m * (n + m), 1)
        kept += other
        kept[SPREAD] += between
        self.ends[first] = max(self.ends[first : first + 2])
        self._remove(first + 1)

    def _remove(self, period: int) -> None:
        self.cells = np.delete(self.cells, period, 1)
        del self.starts[period], self.ends[period]
