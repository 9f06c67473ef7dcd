"""What happens to a learner, and the ledger that puts it in order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from gapweight.client.documents import Document
from gapweight.client.estimators.base import Outcome, Trial
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.reply import Decision

if TYPE_CHECKING:
    from gapweight.client.records.author import Author

EventType = Literal["decision", "reward", "revise", "discard", "learn", "add_arm", "retire_arm"]

Asked = tuple[Document, Decision]
"""A request, and its reply."""

_CONTEXT_WEIGHT = 4
_NUMBERS_PER_WEIGHT = 500


class Event(NamedTuple):
    """One change to a learner, with all that applying it takes. The order of the fields is stored.

    A key's latest event says where it stands: pending, answered or discarded.
    """

    type: EventType
    key: str = ""
    id: str = ""
    """Names the decision. Unlike its key, no copy of the learner issues the same one."""
    time: float = 0.0
    """When the decision was made, in seconds since 1970."""
    trials: Sequence[Trial] = ()
    weight: int = 1
    """About how much memory it takes, where a plain decision is 1."""
    slate: bool = False
    """Whether its reward is a list, even of one."""
    step: int = 0
    """How many events of this key came before it. Two writers cannot take the same step."""
    outcomes: Sequence[Outcome] = ()
    """One for each trial."""
    before: Sequence[Outcome] = ()
    """What a `revise` replaces."""
    arm: Id | None = None

    def then(self, type: EventType, outcomes: Sequence[Outcome] = ()) -> "Event":
        """The next event of the same decision."""
        _, key, id, time, trials, weight, slate, step, before, _, _ = self
        if outcomes and not before and outcomes[0].observation is not None:
            weight += size(outcomes[0].observation) // _NUMBERS_PER_WEIGHT
        return Event(type, key, id, time, trials, weight, slate, step + 1, outcomes, before)


def decided(id: str, time: float, decision: Decision, context: Any, round: int, step: int) -> Event:
    """The event of a decision."""
    p: Any = None if decision.probabilities is None else decision.probabilities.copy()
    if decision.slate is None:
        trials = [Trial(context, decision.choice.index, p, round)]
    else:
        trials = [Trial(context, c.index, p, round, slot) for slot, c in enumerate(decision.slate)]
    return Event(
        "decision", decision.key, id, time, trials, weigh(trials[0]), bool(decision.slate), step
    )


def learned(trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> Event:
    """The event of some decisions made elsewhere."""
    return Event("learn", trials=trials, weight=sum(map(weigh, trials)), outcomes=outcomes)


def unpacked(fields: Sequence[Any]) -> Event:
    """An event that MessagePack has turned into lists."""
    type, key, id, time, trials, weight, slate, step, outcomes, before, arm = fields
    outcomes, before = [Outcome(*each) for each in outcomes], [Outcome(*each) for each in before]
    trials = [Trial(*each) for each in trials]
    return Event(type, key, id, time, trials, weight, slate, step, outcomes, before, arm)


def weigh(trial: Trial) -> int:
    numbers = size(trial.probabilities)
    if trial.context is None:
        return 1 + numbers // _NUMBERS_PER_WEIGHT
    return 1 + _CONTEXT_WEIGHT + (numbers + size(trial.context)) // _NUMBERS_PER_WEIGHT


def size(value: Any) -> int:
    """About how many numbers' worth of memory some plain data take."""
    if type(value) is np.ndarray:
        return value.size
    if isinstance(value, (dict, list, tuple)):
        items = value.values() if isinstance(value, dict) else value
        return 4 * len(value) + sum(size(item) for item in items if type(item) is not float)
    return len(value) // 8 if isinstance(value, (str, bytes)) else 0


@dataclass
class Block:
    """A stretch of a learner's history."""

    start: Document | None
    """A snapshot from just before it, where the history may have to be replayed."""
    events: Iterable[Event]
    weight: int = 0
    """Of its events, other than decisions."""


class Ledger(Protocol):
    """Events in one order, with the latest of each key at hand. The first has position 1."""

    interval: int
    """The least weight of events between two snapshots."""
    page: int
    """The most events that `since` gives."""

    def append(self, events: Sequence[Event], asked: Asked | None, author: "Author") -> int | None:
        """Add and log all or none. Returns the last one's position, or None if a step was taken.

        `asked` goes with a decision, which is then the last event.
        """

    def since(self, position: int) -> Sequence[Event]:
        """The next events."""

    def latest(self, key: str) -> Event | None:
        """Where a key stands."""

    def likely(self, key: str) -> Event | None:
        """`latest`, though the first call may be out of date. Its next step is then taken."""

    def reply(self, event: Event) -> Document | None:
        """The decision that holds for the event's key. Its `probabilities` may be absent."""

    def pending(self, position: int) -> Iterator[Event]:
        """The decisions that had no reward at this position, oldest first."""

    def expired(self, time: float) -> Iterator[Sequence[Event]]:
        """The pending decisions made by `time`, in pages. Settle each before taking the next."""

    def keep(self, snapshot: Document) -> None:
        """Keep a snapshot of what has been learned up to `snapshot["position"]`."""

    def kept(self) -> int:
        """The position of the latest snapshot."""

    def snapshot(self) -> Document:
        """The latest one kept."""

    def history(self, position: int) -> Sequence[Block]:
        """Enough to replay, up to this position, every reward that can still be revised."""

    def length(self, position: int) -> int:
        """How many events that history holds."""
