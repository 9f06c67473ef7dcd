"""Arms with no context."""

import numpy as np

from gapweight.client.documents import Document
from gapweight.client.estimators.base import (
    BuiltIn,
    CountOrIds,
    Outcome,
    Trial,
    numbers,
    read_arms,
    refuse_context,
)
from gapweight.client.estimators.periods import ANSWERED, SPREAD, TOTAL, WAITING, Periods
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats
from gapweight.schemas.fields.ids import Id

_DIGITS_LOST = 1e-9  # With a variance under this share of mean², sums of squares cannot show it.


class CountEstimator(BuiltIn):
    """Each arm's visitors and rewards, period by period, sent as an `experiment`.

    Arms are compared within periods, so drift and late conversions favour none of them. While
    every reward is 0 or 1, a decision with no reward is a visitor who has not converted yet.

    Args:
        arms: How many there are, or their ids.
        half_life: A visitor counts half as much after this many more decisions. By default
            nothing is forgotten.
    """

    learned = ("arms", "amounts")
    version = 2

    def __init__(self, arms: CountOrIds, *, half_life: float | None = None) -> None:
        size, ids = read_arms(arms)
        if half_life is not None and (half_life := float(numbers("half_life", half_life, 0))) < 1:
            raise InvalidRequest.at(("half_life",), "must be a number of decisions, at least 1")
        self.arms: int | list[Id] = ids or size
        self.settings = {"arms": self.arms, "half_life": half_life}
        self.amounts = 0
        """How many rewards are other than 0 or 1."""
        self._periods = Periods(size, half_life)

    @property
    def counts_unanswered(self) -> bool:
        return not self.amounts

    @property
    def counts(self) -> Floats:
        """[K]: how many rewards each arm has had."""
        return np.asarray(self._periods.cells[ANSWERED].sum((0, 1)))

    @property
    def sums(self) -> Floats:
        """[K]: their sum."""
        return np.asarray(self._periods.cells[TOTAL].sum((0, 1)))

    def request(self, context: object, key: str) -> Document:
        """Each slot of a slate is a period of its own, as its position matters to every arm."""
        refuse_context(context)
        waiting, answered, total, spread = self._periods.cells
        if self.amounts:
            visitors = answered
            columns = {"visitors": visitors} | _moments(answered, total, spread)
        else:
            visitors = waiting + answered
            columns = {"visitors": visitors, "conversions": np.rint(total)}
        if (weights := self._periods.weights()) is not None:
            columns = {name: column * weights for name, column in columns.items()}
        arms = visitors.shape[2]
        filled = visitors.ravel().nonzero()[0]
        period, arm = np.divmod(filled, arms)
        ids = list(range(arms)) if isinstance(self.arms, int) else self.arms
        model = {"kind": "experiment", "ids": ids, "continuous": True}
        model["arm"] = [ids[a] for a in arm.tolist()]
        if len(set(periods := period.tolist())) < len(periods):  # Some period holds two arms.
            model["period"] = periods
        return {"model": model | {name: each.take(filled) for name, each in columns.items()}}

    def expose(self, trial: Trial) -> None:
        if (cell := self._periods.enter(trial)) is not None:
            cell[WAITING] += 1

    def withdraw(self, trial: Trial) -> None:
        if (cell := self._periods.cell(trial)) is not None:
            cell[WAITING] -= 1

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        if trial.round < 0:
            self.expose(trial)
        self.amounts += outcome.reward not in (0, 1)
        if (cell := self._periods.cell(trial)) is not None:
            cell[WAITING] -= 1
            _count(cell, outcome.reward, 1)

    def revise(self, trial: Trial, old: Outcome, new: Outcome) -> None:
        self.amounts += (new.reward not in (0, 1)) - (old.reward not in (0, 1))
        if (cell := self._periods.cell(trial)) is not None:
            _count(cell, old.reward, -1)
            _count(cell, new.reward, 1)

    def add_arm(self, id: Id) -> None:
        self._periods.add_arm()
        self.arms = self.arms + 1 if isinstance(self.arms, int) else [*self.arms, id]

    def state(self) -> Document:
        return super().state() | {"periods": self._periods.state()}

    def restore(self, state: Document) -> None:
        super().restore(state)
        self._periods.restore((state if "periods" in state else self.upgrade(state))["periods"])

    def upgrade(self, state: Document) -> Document:
        """Version 1 pooled all its rewards, which become one period. Its pending ones join that."""
        counts = state["counts"]
        cells = np.stack([0 * counts, counts, state["sums"], state["squares"]])[:, None, None]
        periods = {"cells": cells, "starts": [0], "ends": [0], "clock": [0, 1, 1]}
        amounts = 0 if state["binary"] else int(counts.sum())
        return state | {"arms": state["settings"]["arms"], "amounts": amounts, "periods": periods}


def _count(cell: Floats, reward: float, sign: int) -> None:
    """Put a reward in, or take it out, by Welford's update."""
    _, n, total, spread = cell.tolist()
    after = n + sign
    if n and after:
        spread += sign * (reward - total / n) ** 2 * n / after
    cell[ANSWERED], cell[TOTAL] = after, total + sign * reward if after else 0
    cell[SPREAD] = max(spread, 0) if after > 1 else 0


def _moments(n: Floats, total: Floats, spread: Floats) -> dict[str, Floats]:
    """Rewards that hardly vary beside their size are sent as differences from their mean."""
    mean, count = total.sum() / (n.sum() or 1), np.maximum(n, 1)
    if 0 < spread.sum() < _DIGITS_LOST * mean * total.sum():
        total = total - mean * n
    return {"total": total, "squares": spread + total**2 / count}
