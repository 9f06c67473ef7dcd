"""What a learner knows: its estimator, folded over the events of a ledger."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import astuple, dataclass
from typing import Any, get_args

from gapweight.client.documents import Document
from gapweight.client.estimators.base import Estimator
from gapweight.client.learner.arms import arm_ids
from gapweight.client.records.author import Author
from gapweight.client.records.events import Asked, Event, EventType, Ledger, size
from gapweight.client.records.store.database import StoreError
from gapweight.errors import InvalidValue
from gapweight.schemas.fields.ids import Id

_NUMBERS_PER_WEIGHT = 100  # A snapshot may copy this many numbers for each unit of events.
_SHORT_REPLAY = 1_000
_REPLAYED_PER_EVENT = 50


@dataclass(slots=True)
class Tally:
    """Enough to tell when a learner hears only of its conversions."""

    closed: int = 0
    """Decisions answered or discarded."""
    reached: int = 0
    """Decisions up to the newest of those."""
    gains: int = 0
    """Rewards above 0, or -1 once there has been any other."""


class Knowledge:
    """The same events give the same knowledge, in any process.

    Snapshots in the ledger start a new replica, and mend an estimator that was interrupted. An
    estimator with no `revise` is put back to an old snapshot, and taught its history as revised.
    """

    def __init__(self, estimator: Estimator, ledger: Ledger) -> None:
        self.estimator: Any = estimator
        self.ledger = ledger
        self.position, self.rounds, self.tally = 0, 0, Tally()
        self.retired: list[Id] = []
        self.torn = False
        """An event was only half applied."""
        self.behind = False
        """The ledger is known to hold later events."""
        self._revised_at: int | None = None
        self._kept, self._weight_to_snapshot = 0, 0
        self._exposes = hasattr(estimator, "expose")

    def record(self, events: Sequence[Event], asked: Asked | None, author: Author) -> bool:
        """Add events to the ledger, and learn them if they are next. False if a step was taken."""
        self.torn = True
        try:
            try:
                last = self.ledger.append(events, asked, author)
            except Exception:
                self.torn = False
                raise
            if last != self.position + len(events):
                # Fewer events than we have seen means a database put back to a backup.
                self.behind, self.torn = True, last is not None and last <= self.position
                return last is not None
            failure = self._fold(events)
        except BaseException:
            if self.torn:
                with suppress(StoreError):
                    self.catch_up()
            raise
        self.torn = False
        if failure is not None:
            raise failure
        if self._weight_to_snapshot <= 0 or self._revised_at is not None:
            with suppress(StoreError):  # The events are stored, so the call has succeeded.
                self._maintain()
        return True

    def catch_up(self) -> None:
        if self.torn:
            self.restore(self.ledger.snapshot())
        while events := self.ledger.since(self.position):
            self.torn = True
            report(self._fold(events))
            self.torn = False
            if len(events) < self.ledger.page:
                break
            if self.ledger.kept() > self.position + self.ledger.page:
                self.restore(self.ledger.snapshot())
        self.behind = self.torn = False
        self._maintain()

    def finish(self) -> None:
        """Apply any revisions that were waiting for a replay."""
        if self._revised_at is None:
            return
        self.torn = True
        blocks = self.ledger.history(self.position)
        final = {e.id: e.outcomes for block in blocks for e in block.events if e.type == "revise"}
        self._adopt(deepcopy(blocks[0].start or {}))
        for block in blocks:
            block.start = deepcopy(self.snapshot())
            report(
                self._fold(e._replace(outcomes=final.get(e.id, e.outcomes)) for e in block.events)
            )
        self._revised_at, self.torn = None, False

    def keep(self) -> None:
        """Put a snapshot in the ledger now."""
        self.finish()
        self.ledger.keep(snapshot := self.snapshot())
        self._schedule(snapshot)

    def snapshot(self) -> Document:
        return {
            "estimator": type(self.estimator).__name__,
            "learned": self.estimator.state(),
            "position": self.position,
            "rounds": self.rounds,
            "retired": self.retired,
            "tally": astuple(self.tally),
        }

    def restore(self, snapshot: Document) -> None:
        self.torn = True
        self._adopt(snapshot)
        self._schedule(snapshot)
        self._revised_at, self.torn = None, False

    def _adopt(self, snapshot: Document) -> None:
        if snapshot["estimator"] != type(self.estimator).__name__:
            name = snapshot["estimator"]
            raise InvalidValue(f"pass a new {name!r} as `estimator`, built as the saved one was")
        self.estimator.restore(snapshot["learned"])
        self.position, self.rounds = snapshot["position"], snapshot["rounds"]
        self.retired, self.tally = snapshot["retired"], Tally(*snapshot["tally"])

    def _schedule(self, snapshot: Document) -> None:
        weight = size(snapshot["learned"]) // _NUMBERS_PER_WEIGHT
        self._kept, self._weight_to_snapshot = self.position, max(self.ledger.interval, weight)

    def _maintain(self) -> None:
        """A long replay waits for enough events to pay for it. A snapshot waits for the replay."""
        if self._revised_at is not None:
            length = self.ledger.length(self.position)
            if length > max(
                _SHORT_REPLAY, _REPLAYED_PER_EVENT * (self.position - self._revised_at)
            ):
                return
            self.finish()
        if self._weight_to_snapshot <= 0:
            if (kept := self.ledger.kept()) > self._kept:  # Another replica has seen to it.
                self._kept, self._weight_to_snapshot = kept, self.ledger.interval
            else:
                self.keep()

    def _fold(self, events: Iterable[Event]) -> Exception | None:
        """An event that the estimator fails on is passed over, or it would stop every replica."""
        failure = None
        for event in events:
            self.position += 1
            self._weight_to_snapshot -= event.weight
            try:
                _APPLY[event.type](self, event)
            except Exception as error:
                failure = failure or error
        return failure

    def _decision(self, event: Event) -> None:
        self.rounds = max(self.rounds, event.trials[0].round) + 1
        if self._exposes:
            for trial in event.trials:
                self.estimator.expose(trial)

    def _reward(self, event: Event) -> None:
        if (tally := self.tally).gains >= 0:
            self._close(event)
            tally.gains = tally.gains + 1 if all(o.reward > 0 for o in event.outcomes) else -1
        self._learn(event)

    def _learn(self, event: Event) -> None:
        for trial, outcome in zip(event.trials, event.outcomes, strict=True):
            self.estimator.observe(trial, outcome)

    def _revise(self, event: Event) -> None:
        if hasattr(self.estimator, "revise"):
            for change in zip(event.trials, event.before, event.outcomes, strict=True):
                self.estimator.revise(*change)
        elif self._revised_at is None:
            self._revised_at = self.position

    def _discard(self, event: Event) -> None:
        self._close(event)
        if self._exposes:
            for trial in event.trials:
                self.estimator.withdraw(trial)

    def _close(self, event: Event) -> None:
        self.tally.closed += 1
        self.tally.reached = max(self.tally.reached, event.trials[0].round + 1)

    def _add_arm(self, event: Event) -> None:
        if event.arm in self.retired:
            self.retired = [arm for arm in self.retired if arm != event.arm]
        elif event.arm not in (arm_ids(self.estimator) or ()):
            self.estimator.add_arm(event.arm)

    def _retire_arm(self, event: Event) -> None:
        if event.arm is not None and event.arm not in self.retired:
            self.retired = [*self.retired, event.arm]


_APPLY = {kind: getattr(Knowledge, f"_{kind}") for kind in get_args(EventType)}


def report(failure: Exception | None) -> None:
    if failure is not None:
        warnings.warn(f"the estimator could not learn from an event: {failure!r}", stacklevel=2)
