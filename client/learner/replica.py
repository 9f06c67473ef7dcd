"""One process's part in a learner: its keys, its lock, and keeping up with the ledger."""

import os
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from gapweight.client.documents import Document
from gapweight.client.estimators.base import Estimator
from gapweight.client.estimators.counts import CountEstimator
from gapweight.client.http.clients import Client
from gapweight.client.learner import recovery, rewards
from gapweight.client.learner.knowledge import Knowledge
from gapweight.client.learner.splits import HeldSplit, solved
from gapweight.client.per_process import PerProcess
from gapweight.client.records.author import Author
from gapweight.client.records.events import Asked, Event
from gapweight.client.records.memory import Memory
from gapweight.client.records.state import pack
from gapweight.client.records.store.database import StoreError
from gapweight.client.records.store.ledger import DEFAULT_NAME, Store
from gapweight.client.records.writer import DecisionLog
from gapweight.errors import InvalidValue
from gapweight.schemas.errors import InvalidRequest

REFRESH = 0.05
"""The most seconds of other replicas' events that a decision may be ignorant of."""

_PAGES_SETTLED = 4  # By one call in passing, so that no request pays for a long backlog.


class Replica:
    """Hold `lock`, and call `ready` or `sync`, before any other method."""

    def __init__(
        self, estimator: Estimator, seed: int | None, log: DecisionLog | None, window: float | None
    ) -> None:
        self.lock, self.author, self.window = PerProcess(threading.RLock), Author(log), window
        self.place: tuple[str, str] | None = None
        """The store's URL, and the learner's name in it."""
        self.knowledge = Knowledge(estimator, Memory(replayed=not hasattr(estimator, "revise")))
        self.knowledge.keep()
        self.holds_splits = False
        """Whether a split may serve several keys, between two looks at the store."""
        self._held: HeldSplit | None = None
        self._seeded = seed is not None
        self._prefix = self.author.run if seed is None else str(seed)
        self._next_key, self._refreshed = 0, 0.0

    def join(self, url: str | None, name: str | None) -> None:
        """Become a replica of a store's learner. If that is new, it begins as this one stands."""
        if url is None:
            if name is not None:
                raise InvalidRequest.at(("name",), "names a learner in a `store`", "not_applicable")
            return
        name = DEFAULT_NAME if name is None else name
        if not (isinstance(name, str) and 0 < len(name) <= 200 and name.isprintable()):
            raise InvalidRequest.at(("name",), "must be printable text, of 1 to 200 characters")
        known, memory, rounds = self.knowledge, self._memory(), self.knowledge.rounds
        known.keep()
        known.ledger = store = Store(url, name, memory)
        known.restore(store.snapshot())
        known.catch_up()
        store.database.close()  # A server may be about to fork, without telling Python.
        if known.rounds < rounds:
            raise InvalidValue(f"the store's learner {name!r} did not begin from this state")
        self.place = store.url, name
        self.holds_splits = not self._seeded and isinstance(known.estimator, CountEstimator)

    def ready(self) -> None:
        if self.author.pid != os.getpid():
            self._forked()
        if self.knowledge.torn:
            self._catch_up()
        if (self.place or self.window) and not 0 <= time.time() - self._refreshed < REFRESH:
            self._refresh(_PAGES_SETTLED)

    def sync(self) -> None:
        if self.author.pid != os.getpid():
            self._forked()
        self._refresh(None)
        self.knowledge.finish()

    def current(self) -> Knowledge:
        """As far as the database can be reached. It takes the lock itself."""
        with self.lock.get(), suppress(StoreError):
            if self.knowledge.torn or self.place:
                self._catch_up()
            self.knowledge.finish()
        return self.knowledge

    def record(self, events: Sequence[Event], asked: Asked | None = None) -> bool:
        """False if another replica has acted on one of these keys first."""
        recorded = self.knowledge.record(events, asked, self.author)
        if asked and self.knowledge.behind:  # Then `rounds` does not yet count this decision.
            self._next_key = max(self.knowledge.rounds, self._next_key) + 1
        return recorded

    def publish(self, events: Sequence[Event]) -> bool:
        """`record`, and take a snapshot, so that a new replica starts from after these events."""
        recorded = self.record(events)
        with suppress(StoreError):
            self._catch_up()
            self.knowledge.keep()
        return recorded

    def from_held_split(self, client: Client | None, key: str, options: Document) -> Asked:
        """A busy replica is behind the others anyway, so it need not solve for every visitor."""
        known = self.knowledge
        if self._held is None or not self._held.serves(key, known.position):
            request, decision = solved(known, client, None, key, None, options)
            if decision.slate:
                return request, decision
            self._held = HeldSplit(request, decision, known.position)
        return self._held.drawn(key)

    def new_key(self) -> str:
        """In a store, the database checks that it is new."""
        key = f"{self._prefix}/{max(self.knowledge.rounds, self._next_key)}"
        if self.place is None and self.knowledge.ledger.latest(key):
            self.own_keys()
            return self.new_key()
        return key

    def own_keys(self) -> None:
        """Leave a series of keys that somebody else is using."""
        self._prefix = self.author.new_id()

    def settled_if_due(self, event: Event) -> bool:
        """So that a reward is late by the clock, and not by when a sweep last ran."""
        due = self.window is not None and event.time <= time.time() - self.window
        if due:
            self.settle([event])
        return due

    def settle(self, events: Sequence[Event]) -> None:
        """Those that another replica answers or settles meanwhile are left as it leaves them."""
        zeros = [rewards.settled(self.knowledge.estimator, event) for event in events]
        if zeros and not self.record(zeros):
            for zero in zeros:
                self.record([zero])

    def saved(self) -> Document:
        """All that `resume` takes. Of a store, that is the pending decisions but not the past."""
        known = self.knowledge
        if isinstance(known.ledger, Memory):
            contents = known.ledger.contents()
        else:
            waiting = known.ledger.pending(known.position)
            pending = [[each, pack(known.ledger.reply(each))] for each in waiting]
            contents = {"pending": pending, "past": []}
        lineage = self.author.lineage(known.position)
        own = {"prefix": self._prefix, "window": self.window, "lineage": lineage}
        return known.snapshot() | own | contents

    def resume(self, state: Document, lines: Iterable[Document]) -> None:
        """Go on from a saved state, and from the lines logged since, as a new author."""
        self.knowledge.restore(state)
        self.knowledge.keep()
        self._memory().fill(state)
        run, events = state["lineage"][0]
        recovery.redo(self.knowledge, run, events, lines)
        self.author = Author(self.author.log, state["lineage"], self.knowledge.position)
        self._prefix = state["prefix"]

    def _memory(self) -> Memory:
        assert isinstance(self.knowledge.ledger, Memory)
        return self.knowledge.ledger

    def _catch_up(self) -> None:
        self._held = None
        self.knowledge.catch_up()

    def _forked(self) -> None:
        """Another thread may have been in mid-call at the fork, so catch up before branching."""
        if self.knowledge.torn:
            self._catch_up()
        position = self.knowledge.position
        self.author = Author(self.author.log, self.author.lineage(position), position)
        self._prefix = self.author.run

    def _refresh(self, pages: int | None) -> None:
        now = time.time()
        self._catch_up()
        if self.window is not None:
            for events in islice(self.knowledge.ledger.expired(now - self.window), pages):
                self.settle(events)
            if self.knowledge.behind or pages is None:  # Others may have settled some.
                self._catch_up()
        self._refreshed = now
