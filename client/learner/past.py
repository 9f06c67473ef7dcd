"""A table of decisions made elsewhere, as events to learn from."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from xxhash import xxh32_intdigest

from gapweight.client.estimators.base import Estimator, Outcome, Trial, numbers
from gapweight.client.estimators.contexts import Context, has_action_rows, read_context
from gapweight.client.learner.arms import arm_ids
from gapweight.client.learner.rewards import read_outcome
from gapweight.client.records.events import Event, learned
from gapweight.client.records.log import Logged, choices, read_log
from gapweight.schemas.errors import InvalidRequest

_ROWS_PER_EVENT = 200
_MOST_PERIODS = 2**30
_LOGGED_PERIOD = 200  # Decisions. A learner's split moves little over so few.
_NOT_FEATURES = ("period", "key", "propensity", "probability")
_UNKNOWN: Any = None


class _Row(NamedTuple):
    context: Any
    arm: Any
    reward: Any
    period: Any
    slot: int = 0
    place: int | None = None
    """The position of the arm, where that is known apart from its id."""


def context_for(estimator: Estimator, given: Any) -> Context | None:
    """An estimator that does not take names gets a Series or a data frame as an array."""
    if not getattr(estimator, "takes_names", False) and hasattr(given, "__array__"):
        return numbers("context", given, 1, 2)
    return read_context(given, getattr(estimator, "arms", None) is not None)


@dataclass
class Past:
    """Reads a table for an estimator. The fields are the arguments of `Learner.learn`."""

    estimator: Estimator
    arm: str
    reward: str
    features: Sequence[str] | None
    missing_reward: float | None

    def events(self, table: Any) -> list[Event]:
        """Every row, checked, period by period."""
        periods: dict[str | None, list[tuple[Trial, Outcome]]] = {}
        places: dict[Any, int] = {}
        for number, record in enumerate(_records(table)):
            try:
                for row in (
                    _logged(record, number) if isinstance(record, Logged) else [self._row(record)]
                ):
                    context = context_for(self.estimator, row.context)
                    if not periods and not has_action_rows(context):
                        ids = arm_ids(self.estimator, context) or ()
                        places = {id: place for place, id in enumerate(ids)}
                    trial = self._trial(row, context, places)
                    if not periods:  # Refuses a context that does not fit.
                        self.estimator.request(trial.context, "learn")
                    label = None if row.period is None else str(row.period)
                    periods.setdefault(label, []).append((trial, self._outcome(trial, row.reward)))
            except InvalidRequest as error:
                raise error.under("table", number) from None
        return _in_periods(periods)

    def _row(self, record: Any) -> _Row:
        record = record._asdict() if hasattr(record, "_asdict") else record
        if not isinstance(record, Mapping):
            raise InvalidRequest.at((), f"must be a dict with `{self.arm}` and `{self.reward}`")
        for name in (self.reward, *(self.features or ())):
            if name not in record:
                message = f"is missing; the columns are {', '.join(map(repr, list(record)[:20]))}"
                raise InvalidRequest.at((name,), message, "missing")
        arm, reward = record.get(self.arm), record[self.reward]
        return _Row(self._context(record), arm, reward, record.get("period"))

    def _context(self, record: Mapping[str, Any]) -> Any:
        by_name = getattr(self.estimator, "takes_names", False)
        if self.features is not None:
            named = {name: record[name] for name in self.features}
            return named if by_name else list(named.values())
        if "context" in record or not by_name:
            return record.get("context")
        others = (self.arm, self.reward, *_NOT_FEATURES)
        return {name: value for name, value in record.items() if name not in others} or None

    def _trial(self, row: _Row, context: Any, places: Mapping[Any, int]) -> Trial:
        if has_action_rows(context):
            index = row.arm if row.place is None else row.place
            index = 0 if len(context) == 1 else index
            if index not in range(len(context)):
                message = f"must be the index of the row played, from 0 to {len(context) - 1}"
                raise InvalidRequest.at((self.arm,), message)
        elif places:
            if not isinstance(row.arm, str | Real) or row.arm not in places:
                message = "must be one of the estimator's arms, matching in case and type"
                raise InvalidRequest.at((self.arm,), message)
            index = places[row.arm]
        else:  # With no fixed arms, a context is the features of the action played.
            index, context = 0, None if context is None else read_context([context])
        return Trial(context, int(index), _UNKNOWN, slot=row.slot)

    def _outcome(self, trial: Trial, reward: Any) -> Outcome:
        if reward is None or (isinstance(reward, float) and reward != reward):
            if self.missing_reward is None:
                message = "is missing; pass `missing_reward=0` if that means 0, or drop the row"
                raise InvalidRequest.at((self.reward,), message, "missing")
            reward = self.missing_reward
        return read_outcome(self.estimator, trial, reward)


def _records(table: Any) -> Iterable[Any]:
    if isinstance(table, str | os.PathLike):
        return read_log(table)
    if isinstance(table, Mapping):
        lengths = {len(each) if hasattr(each, "__len__") else -1 for each in table.values()}
        if len(lengths) > 1 or -1 in lengths:
            raise InvalidRequest.at(("table",), "must have columns of one length", "shape")
        return (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
    if hasattr(table, "columns"):
        import narwhals

        frame = narwhals.from_native(table)
        table = (frame.collect() if hasattr(frame, "collect") else frame).iter_rows(named=True)
    if not isinstance(table, Iterable):
        message = "must be a data frame, a dict of columns, a list of dicts, or a log"
        raise InvalidRequest.at(("table",), message)
    return table


def _logged(logged: Logged, number: int) -> Iterator[_Row]:
    slate = choices(logged.decision)
    rewards = logged.rewards or [logged.reward] * len(slate)
    if len(slate) > 1 and logged.reward is not None and len(logged.rewards or ()) != len(slate):
        raise InvalidRequest.at(("reward",), "was not logged for each slot")
    for slot, (choice, reward) in enumerate(zip(slate, rewards, strict=True)):
        feedback = logged.observation
        if feedback is None and reward is not None:
            feedback = logged.sign * reward
        arm = choice.index if choice.id is None else choice.id
        yield _Row(logged.context, arm, feedback, number // _LOGGED_PERIOD, slot, choice.index)


def _in_periods(periods: Mapping[str | None, list[tuple[Trial, Outcome]]]) -> list[Event]:
    """A table's periods take consecutive rounds below 0, apart from those of any other table."""
    first = -_MOST_PERIODS * (2 + xxh32_intdigest(ascii(list(periods)).encode()) // 2)
    pairs = [
        (trial if label is None else trial._replace(round=first + number), outcome)
        for number, (label, rows) in enumerate(periods.items())
        for trial, outcome in rows
    ]
    starts = range(0, len(pairs), _ROWS_PER_EVENT)
    return [learned(*zip(*pairs[s : s + _ROWS_PER_EVENT], strict=True)) for s in starts]
