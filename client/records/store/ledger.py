"""The ledger of a learner on a database. Every replica folds the same events in the same order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Any

import orjson
from xxhash import xxh128_hexdigest

from gapweight.client.documents import Document, json_line
from gapweight.client.records.author import Author
from gapweight.client.records.events import Asked, Block, Event, unpacked
from gapweight.client.records.memory import Memory
from gapweight.client.records.state import pack, unpack
from gapweight.client.records.store.database import INSERT, SCHEME, Database, Row, Run
from gapweight.client.records.store.sqlite import SQLite
from gapweight.errors import InvalidValue
from gapweight.schemas.errors import InvalidRequest

STORE_VERSION = 1
DEFAULT_NAME = "default"
PAGE = 500
"""The most events that one statement reads."""

_TABLES = (
    "CREATE TABLE gapweight_format (version INTEGER NOT NULL)",
    """CREATE TABLE gapweight_learners (
        id {serial} PRIMARY KEY, name TEXT NOT NULL UNIQUE, events BIGINT NOT NULL
    )""",
    """CREATE TABLE gapweight_snapshots (
        learner INTEGER PRIMARY KEY, position BIGINT NOT NULL, settled BIGINT NOT NULL,
        origin {bytes} NOT NULL, latest {bytes} NOT NULL
    )""",
    """CREATE TABLE gapweight_events (
        learner INTEGER NOT NULL, position BIGINT NOT NULL, key {bytes}, step INTEGER NOT NULL,
        decided DOUBLE PRECISION, event {bytes} NOT NULL, line TEXT NOT NULL,
        PRIMARY KEY (learner, position), UNIQUE (key, step)
    ) {wide_rows}""",
    f"INSERT INTO gapweight_format VALUES ({STORE_VERSION})",
)
_PAGE = """FROM gapweight_events AS this
    WHERE learner = :learner AND position > :after AND position <= :last_read"""
_FOLLOWED = "SELECT 1 FROM gapweight_events WHERE key = this.key AND step = this.step + 1"


class Store:
    """Holds nothing in memory for a decision. See `events.Ledger`.

    Args:
        url: The database.
        name: The learner, among those in it.
        first: What to begin with, if the learner is new.
    """

    interval, page = 2_000, PAGE

    def __init__(self, url: str, name: str, first: Memory) -> None:
        self.database, self._salt = _open(url, create=True), f"{name}\0".encode()
        self.url = self.database.name if isinstance(self.database, SQLite) else url
        """The same database, from any working directory."""
        found = _learners(self.database.run, self.database)
        self._id = found.get(name) or self.database.alone(partial(self._create, name, first))
        self._newest: Event | None = None
        self._settled = 0
        """No decision up to this position is pending."""

    def append(self, events: Sequence[Event], asked: Asked | None, author: Author) -> int | None:
        lines = author.lines(events, asked)
        rows = list(map(self._row, events, lines))
        if events[0].type == "learn":  # Every replica may be started with the same table.
            table = self._hashed(xxh128_hexdigest(b"".join(row[3] for row in rows)))
            rows = [(table, step, *row[2:]) for step, row in enumerate(rows)]
        last = self.database.append(self._id, rows) or self._written(rows[-1])
        self._newest = events[-1] if last and asked else None
        if last and author.log:
            author.log.append(lines)
        return last

    def since(self, position: int) -> Sequence[Event]:
        rows = _page(self.database, self._id, "event", position, self.page)
        return [_event(event) for (event,) in rows]

    def latest(self, key: str) -> Event | None:
        sql = "SELECT event FROM gapweight_events WHERE key = :key ORDER BY step DESC LIMIT 1"
        found = _first(self.database.run(sql, key=self._hashed(key)))
        return found and _event(found)

    def likely(self, key: str) -> Event | None:
        """A reward that follows its decision at once needs no look-up."""
        newest, self._newest = self._newest, None
        return newest if newest and newest.key == key else self.latest(key)

    def reply(self, event: Event) -> Document | None:
        sql = """SELECT line FROM gapweight_events
            WHERE key = :key AND step <= :step AND decided IS NOT NULL ORDER BY step DESC LIMIT 1"""
        found = _first(self.database.run(sql, key=self._hashed(event.key), step=event.step))
        reply: Document | None = orjson.loads(found)["decision"] if found else None
        return reply

    def pending(self, position: int) -> Iterator[Event]:
        unanswered = f"AND decided IS NOT NULL AND NOT EXISTS ({_FOLLOWED} AND position <= :last)"
        for after in range(0, position, 20 * PAGE):
            size = min(20 * PAGE, position - after)
            rows = _page(self.database, self._id, "event", after, size, unanswered, last=position)
            yield from (_event(event) for (event,) in rows)

    def expired(self, time: float) -> Iterator[Sequence[Event]]:
        columns = f"decided, CASE WHEN decided <= :time AND NOT EXISTS ({_FOLLOWED}) THEN event END"
        while True:
            rows = _page(self.database, self._id, columns, self._settled, self.page, time=time)
            done = next((n for n, (made, _) in enumerate(rows) if (made or 0) > time), len(rows))
            yield [_event(event) for _, event in rows[:done] if event is not None]
            self._settled += done
            if done < self.page:
                return

    def keep(self, snapshot: Document) -> None:
        sql = """UPDATE gapweight_snapshots
            SET position = :position, settled = :settled, latest = :latest
            WHERE learner = :learner AND position < :position"""
        values = {"position": snapshot["position"], "settled": self._settled, "learner": self._id}
        self.database.run(sql, **values, latest=pack(snapshot))

    def kept(self) -> int:
        sql = "SELECT position FROM gapweight_snapshots WHERE learner = :learner"
        return int(_first(self.database.run(sql, learner=self._id)))

    def snapshot(self) -> Document:
        sql = "SELECT latest, settled FROM gapweight_snapshots WHERE learner = :learner"
        ((latest, self._settled),) = self.database.run(sql, learner=self._id)
        snapshot: Document = unpack(latest)
        return snapshot

    def history(self, position: int) -> Sequence[Block]:
        sql = "SELECT origin FROM gapweight_snapshots WHERE learner = :learner"
        origin = unpack(_first(self.database.run(sql, learner=self._id)))
        events = _Column(self.database, self._id, "event", _event, origin["position"], position)
        return [Block(origin, events)]

    def length(self, position: int) -> int:
        return position

    def _written(self, row: Row) -> int | None:
        """If the connection was lost just after the commit, this very row took the step."""
        sql = """SELECT position FROM gapweight_events
            WHERE key = :key AND step = :step AND line = :line"""
        position: int | None = _first(self.database.run(sql, key=row[0], step=row[1], line=row[4]))
        return position

    def _row(self, event: Event, line: Document) -> Row:
        key = self._hashed(event.key) if event.key else None
        decided = event.time if event.type == "decision" else None
        return key, event.step, decided, pack(event), json_line(line)[:-1].decode()

    def _hashed(self, key: str) -> bytes:
        """An index cannot hold every key: some are too long, and some hold a NUL."""
        return blake2b(self._salt + key.encode(errors="surrogatepass"), digest_size=16).digest()

    def _create(self, name: str, first: Memory, run: Run) -> int:
        if not run(self.database.words["has_tables"]):
            for sql in _TABLES:
                run(sql.format_map(self.database.words))
        if learner := _learners(run, self.database).get(name):
            return learner
        origin, latest, events = first.beginning()
        sql = "INSERT INTO gapweight_learners (name, events) VALUES (:name, :events) RETURNING id"
        learner = int(_first(run(sql, name=name, events=len(events))))
        sql = "INSERT INTO gapweight_snapshots VALUES (:learner, :position, 0, :origin, :latest)"
        run(sql, learner=learner, position=len(events), origin=pack(origin), latest=pack(latest))
        sql = f"{INSERT} VALUES (:learner, :position, :key, :step, :decided, :event, :line)"
        steps: Counter[str] = Counter()
        for position, event in enumerate(events, 1):
            line = {"type": "carried", "decision": first.reply(event)}
            row = self._row(event._replace(step=steps[event.key]), line)
            values = dict(zip(("key", "step", "decided", "event", "line"), row, strict=True))
            run(sql, learner=learner, position=position, **values)
            steps[event.key] += 1
        return learner


def stored_lines(url: str, name: str | None) -> Iterable[Document]:
    """The lines that a learner has stored by now, for any number of passes."""
    database = _open(url, create=False)
    found = _learners(database.run, database)
    if name is None:
        name = next(iter(found)) if len(found) == 1 else DEFAULT_NAME
    if name not in found:
        held = f"it holds {', '.join(map(repr, sorted(found)[:10]))}" if found else "it is empty"
        raise InvalidRequest.at(("name",), f"{database.name} has no learner {name!r}; {held}")
    sql = "SELECT coalesce(max(position), 0) FROM gapweight_events WHERE learner = :learner"
    last = _first(database.run(sql, learner=found[name]))
    return _Column(database, found[name], "line", orjson.loads, 0, last)


@dataclass(frozen=True)
class _Column:
    """One column of the events after a position and up to another, read page by page."""

    database: Database
    learner: int
    name: str
    read: Callable[[Any], Any]
    after: int
    last: int

    def __iter__(self) -> Iterator[Any]:
        for after in range(self.after, self.last, PAGE):
            rows = _page(
                self.database, self.learner, self.name, after, min(PAGE, self.last - after)
            )
            yield from (self.read(value) for (value,) in rows)


def _open(url: Any, create: bool) -> Database:
    scheme = SCHEME.match(url) if isinstance(url, str) else None
    if scheme is None or scheme[1] not in ("sqlite", "postgresql", "postgres"):
        message = "must be a URL, as in sqlite:///learner.db or postgresql://user@host/database"
        raise InvalidRequest.at(("store",), message)
    if scheme[1] == "sqlite":
        return SQLite(url[scheme.end() :], create)
    try:
        from gapweight.client.records.store.postgres import Postgres
    except ImportError as error:
        raise InvalidValue("a store in PostgreSQL needs Gapweight's extra `postgres`") from error
    return Postgres(url[scheme.end() :])


def _learners(run: Run, database: Database) -> dict[str, int]:
    """Each learner's id, by name."""
    if not run(database.words["has_tables"]):
        return {}
    if _first(run("SELECT version FROM gapweight_format")) != STORE_VERSION:
        raise InvalidValue(
            f"the store at {database.name} is in a format after {STORE_VERSION}, the newest that "
            "this release reads; upgrade Gapweight"
        )
    return dict(run("SELECT name, id FROM gapweight_learners"))


def _page(
    database: Database,
    learner: int,
    columns: str,
    after: int,
    size: int,
    condition: str = "",
    **values: Any,
) -> list[Any]:
    sql = f"SELECT {columns} {_PAGE} {condition} ORDER BY position"
    return database.run(sql, learner=learner, after=after, last_read=after + size, **values)


def _first(rows: list[Any]) -> Any:
    return rows[0][0] if rows else None


def _event(packed: bytes) -> Event:
    return unpacked(unpack(packed))
