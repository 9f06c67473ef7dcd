"""The ledger of a learner with no store."""

import sys
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import takewhile
from typing import Any

from gapweight.client.documents import Document
from gapweight.client.records.author import Author
from gapweight.client.records.events import Asked, Block, Event, unpacked
from gapweight.client.records.state import pack, unpack
from gapweight.schemas.reply import Decision

REMEMBERED = 50_000
"""The least weight of answered decisions that can still be revised."""


class Memory:
    """Holds each pending decision, and the latest of those answered. See `events.Ledger`.

    An event has happened once it is in `_tail`. All else is an index of that, which `_index`
    completes if it was interrupted.

    Args:
        replayed: Whether the estimator needs its history replayed, to revise a reward.
    """

    interval, page = 10_000, sys.maxsize

    def __init__(self, replayed: bool) -> None:
        self._replayed = replayed
        self._closed: list[Block] = []
        self._tail: list[Event] = []
        self._open, self._start, self._indexed = Block(None, self._tail), 0, 0
        self._pending: OrderedDict[str, Event] = OrderedDict()
        self._answered: dict[str, Event] = {}
        self._replies: dict[str, bytes] = {}
        self._newest: Decision | None = None

    def append(self, events: Sequence[Event], asked: Asked | None, author: Author) -> int:
        position = self._start + len(self._tail)
        if author.log:
            author.log.append(author.lines(events, asked, position))
        if asked:
            self._hold(asked[1])
        self._tail += events
        self._index()
        return position + len(events)

    def since(self, position: int) -> Sequence[Event]:
        self._index()
        return self._tail[position - self._start :]

    def latest(self, key: str) -> Event | None:
        return self._pending.get(key) or self._answered.get(key)

    likely = latest

    def reply(self, event: Event) -> Document | None:
        self._hold(None)
        packed = self._replies.get(event.key)
        return None if packed is None else unpack(packed)

    def pending(self, position: int) -> Iterator[Event]:
        return iter(self._pending.values())

    def expired(self, time: float) -> Iterator[Sequence[Event]]:
        yield list(takewhile(lambda event: event.time <= time, self._pending.values()))

    def keep(self, snapshot: Document) -> None:
        closed = self._closed_with_tail()
        tail: list[Event] = []
        opened, start = Block(deepcopy(snapshot), tail), snapshot["position"]
        self._closed, self._open, self._tail, self._start, self._indexed = (
            closed,
            opened,
            tail,
            start,
            0,
        )
        while sum(block.weight for block in closed[1:]) >= REMEMBERED:
            for event in closed.pop(0).events:
                if self._answered.get(event.key) is event:
                    del self._answered[event.key]

    def kept(self) -> int:
        return self._start

    def snapshot(self) -> Document:
        return deepcopy(self._open.start or {})

    def history(self, position: int) -> Sequence[Block]:
        return [*self._closed, self._open]

    def length(self, position: int) -> int:
        return position - int((self.history(position)[0].start or {})["position"])

    def contents(self) -> Document:
        """What a saved state holds of it."""
        self._hold(None)
        return {
            "pending": [[event, self._replies.get(key)] for key, event in self._pending.items()],
            "past": [[each.start, each.events, each.weight] for each in self._closed_with_tail()],
        }

    def fill(self, contents: Document) -> None:
        """Take up the `contents` of another."""
        for start, events, weight in contents["past"]:
            self._closed.append(block := Block(start, list(map(unpacked, events)), weight))
            self._answered |= {event.key: event for event in block.events if _answers(event)}
        for fields, reply in contents["pending"]:
            event = unpacked(fields)
            self._pending[event.key] = event
            if reply is not None:
                self._replies[event.key] = reply

    def beginning(self) -> tuple[Document, Document, list[Event]]:
        """For a store: a snapshot to replay from, the latest, and the events up to that."""
        blocks = self._closed_with_tail()
        past = [event for block in blocks for event in block.events]
        ids = {event.id for event in past if event.type == "decision"}
        waiting = [event for event in self._pending.values() if event.id not in ids]
        latest = self.snapshot() | {"position": len(past) + len(waiting)}
        if blocks and (origin := blocks[0].start):
            return origin | {"position": len(waiting)}, latest, waiting + past
        return latest, latest, past + waiting

    def _hold(self, decision: Decision | None) -> None:
        """Pack the reply before this one. If its reward came at once, there is no need."""
        if (last := self._newest) is not None and last.key in self._pending:
            self._replies[last.key] = pack(last.model_dump(exclude={"probabilities"}))
        self._newest = decision

    def _index(self) -> None:
        for event in self._tail[self._indexed :]:
            key = event.key
            if event.type == "decision":
                self._pending[key] = event
            elif key:
                # A log can hold two decisions with one key, from two copies of a learner.
                if self._pending.get(key, event).id == event.id:
                    self._replies.pop(key, None)
                    self._pending.pop(key, None)
                self._answered[key] = event
            self._indexed += 1

    def _closed_with_tail(self) -> list[Block]:
        """The blocks so far. The tail joins the last, if that is small."""
        events = self._tail if self._replayed else list(filter(_answers, self._tail))
        weight = sum(event.weight for event in events if event.type != "decision")
        closed, start = list(self._closed), self._open.start if self._replayed else None
        if closed and closed[-1].weight < self.interval // 4:
            last = closed.pop()
            return [*closed, Block(last.start, [*last.events, *events], last.weight + weight)]
        return [*closed, Block(start, list(events), weight)] if events else closed


def _answers(event: Event) -> Any:
    return event.key and event.type != "decision"
