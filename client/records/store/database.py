"""A connection to a store's database, which outlives restarts and forks."""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, TypeVar

from gapweight.client.per_process import PerProcess
from gapweight.errors import GapweightError

T = TypeVar("T")

Run = Callable[..., list[Any]]
"""Takes SQL and the values of its `:names`, and gives rows."""

Row = tuple[bytes | None, int, float | None, bytes, str]
"""An event's `key`, `step`, `decided`, `event` and `line`."""

PATIENCE = 5
"""The seconds that a statement may take, apart from the time to send a large one."""

SCHEME = re.compile(r"([a-z]+)(?:\+\w+)?://")
INSERT = "INSERT INTO gapweight_events (learner, position, key, step, decided, event, line)"

_REST = 1.0  # After a failure this slow, calls fail at once for as long, and so do not queue up.


class StoreError(GapweightError, ConnectionError):
    """The store's database is down, or refused. The call may be made again."""


def is_url(text: str) -> bool:
    return SCHEME.match(text) is not None


@dataclass
class _Session:
    lock: threading.RLock = field(default_factory=threading.RLock)
    connection: Any = None
    rests_until: float = 0.0
    failure: str = ""


class Database(ABC):
    """One connection for each process, opened when needed, on which each statement commits."""

    name: str
    """Where it is, with no password."""
    error: ClassVar[type[Exception]]
    """The root of its driver's errors."""
    words: ClassVar[Mapping[str, str]]
    """What fills the blanks in the store's SQL."""

    def __init__(self) -> None:
        self.session = PerProcess(_Session)

    def run(self, sql: str, **values: Any) -> list[Any]:
        return self._attempt(lambda connection: self._run(connection, sql, **values))

    def append(self, learner: int, rows: Sequence[Row]) -> int | None:
        """Give these events the next positions, and return the last. None if a step is taken."""
        return self._attempt(lambda connection: self._append(connection, learner, rows))

    def alone(self, work: Callable[[Run], T]) -> T:
        """Do `work` in one transaction, which overlaps no other of its kind."""

        def transaction(connection: Any) -> T:
            with self._transaction(connection):
                return work(partial(self._run, connection))

        return self._attempt(transaction)

    def close(self) -> None:
        session = self.session.get()
        with session.lock:
            connection, session.connection = session.connection, None
            if connection is not None:
                connection.close()

    def __del__(self) -> None:
        with suppress(Exception):
            self.close()

    def _attempt(self, work: Callable[[Any], T]) -> T:
        """A connection from before a restart fails at once. Then `work` is done on a new one."""
        session = self.session.get()
        with session.lock:
            began, was_open = time.monotonic(), session.connection is not None
            if began < session.rests_until:
                raise StoreError(session.failure)
            try:
                if not was_open:
                    session.connection = self._connect()
                return work(session.connection)
            except BaseException as error:
                self.close()
                if not isinstance(error, self.error):
                    raise
                cause = str(error).partition("\n")[0]
            session.failure = f"the store at {self.name} cannot be used: {cause}"
            if time.monotonic() - began > _REST:
                session.rests_until = time.monotonic() + _REST
            elif was_open:
                return self._attempt(work)
            raise StoreError(session.failure)

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _run(self, connection: Any, sql: str, /, **values: Any) -> list[Any]: ...

    @abstractmethod
    def _append(self, connection: Any, learner: int, rows: Sequence[Row]) -> int | None: ...

    @abstractmethod
    def _transaction(self, connection: Any) -> AbstractContextManager[None]: ...
