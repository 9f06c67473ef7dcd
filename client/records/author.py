"""Who writes an event: one copy of a learner, in one process."""

import os
import secrets
from collections.abc import Sequence
from itertools import count
from typing import Any

from gapweight.client.documents import Document
from gapweight.client.records.events import Asked, Event
from gapweight.client.records.lines import event_fields, stamp
from gapweight.client.records.writer import DecisionLog

_MOST_PARENTS = 8


class Author:
    """A fork, a copy and a loaded state are each a new author, with a `run` of its own.

    Args:
        log: Where its lines go.
        parents: Where it branched off, as [run, events written by then].
        start: The ledger's position then.
    """

    def __init__(
        self, log: DecisionLog | None, parents: Sequence[Sequence[Any]] = (), start: int = 0
    ) -> None:
        self.run, self.pid = secrets.token_hex(8), os.getpid()
        self.log, self.parents, self.start = log, parents, start
        self._serials = count()

    def new_id(self) -> str:
        return f"{self.run}/{next(self._serials)}"

    def lineage(self, position: int) -> list[Sequence[Any]]:
        """The `parents` of a copy made now. No log shows an author that has written nothing."""
        written = position - self.start
        return [[self.run, written], *(() if written else self.parents[:_MOST_PARENTS])]

    def lines(
        self, events: Sequence[Event], asked: Asked | None, position: int | None = None
    ) -> list[Document]:
        """Given the position before them, the lines are numbered, for a learner to recover."""
        lines = []
        for offset, event in enumerate(events):
            line = stamp() | {"run": self.run}
            if position is not None:
                line["event"] = position + offset - self.start
                if self.parents:
                    line["parents"] = self.parents
            lines.append(line | event_fields(event, asked))
        return lines
