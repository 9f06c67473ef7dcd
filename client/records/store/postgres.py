"""A store in PostgreSQL, for the processes of many machines."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from gapweight.client.records.store.database import INSERT, PATIENCE, Database, Row
from gapweight.schemas.errors import InvalidRequest

_NEXT = """WITH next AS (
    UPDATE gapweight_learners SET events = events + {} WHERE id = $1 RETURNING events
)"""
_APPEND_ONE = f"""{_NEXT.format(1)}
    {INSERT} SELECT $1, events, $2, $3, $4, $5, $6 FROM next RETURNING position"""
_APPEND_MANY = f"""{_NEXT.format("$7")}, added AS (
    {INSERT} SELECT $1, events - $7 + place, key, step, decided, event, line
    FROM next, unnest($2::bytea[], $3::int[], $4::float8[], $5::bytea[], $6::text[])
        WITH ORDINALITY AS given (key, step, decided, event, line, place)
) SELECT events FROM next"""

# A write that waits is ended by the server first, so that it cannot commit after we have given up.
_SETTINGS = f"""SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '{PATIENCE - 1}s'"""
_SETUP_LOCK = int.from_bytes(b"gapweigh")
_SLOWEST_SEND = 1e6  # Bytes a second.


class _Connection(psycopg.Connection[Any]):
    """Gives up on a server that has stopped answering, which no setting of libpq does."""

    patience: float = PATIENCE

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, timeout or self.patience)


class Postgres(Database):
    """A sequence would commit out of order. The learner's row counts its events instead.

    One statement locks that row, adds the events and commits, so no client ever holds the lock.
    """

    error = psycopg.Error
    words: ClassVar = {
        "serial": "SERIAL",
        "bytes": "BYTEA",
        "wide_rows": "WITH (toast_tuple_target = 8160)",
        "has_tables": """SELECT 1 FROM pg_class
            WHERE relname = 'gapweight_format' AND pg_table_is_visible(oid)""",
    }

    def __init__(self, location: str) -> None:
        super().__init__()
        try:
            given = conninfo_to_dict(f"postgresql://{location}")
        except psycopg.Error:  # Its message can hold the password.
            given = None
        if (
            given is None
            or "@" in str(given.get("host"))
            or re.search(r"[^\d,]", str(given.get("port", "")))
        ):
            message = (
                "must be like postgresql://user:password@host:5432/database, "
                "with any @, / or % in the password percent-encoded"
            )
            raise InvalidRequest.at(("store",), message)
        self._settings: dict[str, Any] = {"connect_timeout": 3, "application_name": "gapweight"}
        self._settings |= given | {"client_encoding": "UTF8"}
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"

    def _connect(self) -> _Connection:
        connection = _Connection.connect(
            autocommit=True, cursor_factory=psycopg.RawCursor, **self._settings
        )
        connection.execute(_SETTINGS)
        return connection

    def _run(self, connection: _Connection, sql: str, /, **values: Any) -> list[Any]:
        return _rows(connection, _numbered(sql, *values), list(values.values()))

    def _append(self, connection: _Connection, learner: int, rows: Sequence[Row]) -> int | None:
        size = sum(len(event) + len(line) for *_, event, line in rows)
        values: list[Any]
        if len(rows) == 1:
            sql, values = _APPEND_ONE, [learner, *rows[0]]
        else:
            sql, values = _APPEND_MANY, [learner, *map(list, zip(*rows, strict=True)), len(rows)]
        try:
            return int(_rows(connection, sql, values, size)[0][0])
        except psycopg.errors.UniqueViolation:
            return None

    @contextmanager
    def _transaction(self, connection: _Connection) -> Iterator[None]:
        with connection.transaction():
            connection.execute(f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})")
            yield


def _rows(connection: _Connection, sql: str, values: list[Any], size: int = 0) -> list[Any]:
    size += sum(len(value) for value in values if type(value) is bytes)
    connection.patience = PATIENCE + size / _SLOWEST_SEND
    cursor = connection.execute(sql, values, binary=True)
    return [] if cursor.rownumber is None else cursor.fetchall()


@cache
def _numbered(sql: str, *names: str) -> str:
    return re.sub(r":(\w+)", lambda found: f"${names.index(found[1]) + 1}", sql)
