"""A store in SQLite, for the processes of one machine."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from gapweight.client.records.store.database import INSERT, PATIENCE, Database, Row
from gapweight.schemas.errors import InvalidRequest

_APPEND = f"""{INSERT} VALUES (
    ?1, (SELECT coalesce(max(position), 0) + 1 FROM gapweight_events WHERE learner = ?1),
    ?2, ?3, ?4, ?5, ?6
) RETURNING position"""

_PAUSE = 0.001
_EVERY: "weakref.WeakSet[SQLite]" = weakref.WeakSet()


class SQLite(Database):
    """Writers take turns, so the next position is the greatest so far plus one."""

    error = sqlite3.Error
    words: ClassVar = {
        "serial": "INTEGER",
        "bytes": "BLOB",
        "wide_rows": "",
        "has_tables": "SELECT 1 FROM sqlite_master WHERE name = 'gapweight_format'",
    }

    def __init__(self, location: str, create: bool) -> None:
        super().__init__()
        path = location.removeprefix("/")
        if path in (location, "", ":memory:"):
            message = "must name a file, as in sqlite:///relative.db or sqlite:////absolute.db"
            raise InvalidRequest.at(("store",), message)
        self._path, self._mode = Path(path).absolute(), "rwc" if create else "rw"
        self.name = f"sqlite:///{self._path}"
        _EVERY.add(self)

    def _connect(self) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?mode={self._mode}"
        connection = sqlite3.connect(
            uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True
        )
        _patiently(connection, "PRAGMA synchronous = FULL")
        if self._mode == "rwc":
            _patiently(connection, "PRAGMA journal_mode = WAL")
        return connection

    def _run(self, connection: sqlite3.Connection, sql: str, /, **values: Any) -> list[Any]:
        return _patiently(connection, sql, values)

    def _append(
        self, connection: sqlite3.Connection, learner: int, rows: Sequence[Row]
    ) -> int | None:
        def insert(row: Row) -> int:
            return int(_patiently(connection, _APPEND, (learner, *row))[0][0])

        try:
            if len(rows) == 1:
                return insert(rows[0])
            with self._transaction(connection):
                return max(map(insert, rows))
        except sqlite3.IntegrityError:
            return None

    @contextmanager
    def _transaction(self, connection: sqlite3.Connection) -> Iterator[None]:
        _patiently(connection, "BEGIN IMMEDIATE")
        with connection:
            yield


def _patiently(connection: sqlite3.Connection, sql: str, values: Any = ()) -> list[Any]:
    """SQLite's own wait backs off, so under load whoever has waited longest starves."""
    end = time.monotonic() + PATIENCE
    while True:
        try:
            return connection.execute(sql, values).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > end:
                raise
            time.sleep(_PAUSE)


def _close_all() -> None:
    """A child that inherits a connection believes that it holds the parent's locks on the file."""
    _forking.held = ExitStack()
    for database in list(_EVERY):
        _forking.held.enter_context(database.session.get().lock)
        database.close()


_forking = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_all, after_in_parent=lambda: _forking.held.close())
