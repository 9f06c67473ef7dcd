"""A learner on a database: a round against two bare inserts, and start-up against history."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count

import numpy as np
import psycopg

from benchmarks.harness import Comparison, side_by_side
from fixtures.postgres import postgres
from gapweight.client import CountEstimator, Learner

RATES = {"control": 0.10, "blue": 0.11, "green": 0.09}
HISTORIES = 2_300, 23_300
"""Rounds. Each ends as far past its last snapshot as the other."""


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory(dir=".") as folder:  # The temporary folder may be in memory.
        path = f"{folder}/store.db"
        with closing(sqlite3.connect(path, isolation_level=None)) as bare:
            bare.execute("PRAGMA journal_mode = WAL")
            bare.execute("CREATE TABLE bare (id INTEGER PRIMARY KEY, key TEXT UNIQUE, line TEXT)")
            sql = "INSERT INTO bare (key, line) VALUES (?, ?)"
            yield from _rows("SQLite", f"sqlite:///{path}", lambda row: bare.execute(sql, row))
    with postgres() as server, psycopg.connect(server.url(), autocommit=True) as other:
        other.execute("CREATE TABLE bare (id BIGSERIAL PRIMARY KEY, key TEXT UNIQUE, line TEXT)")
        sql = "INSERT INTO bare (key, line) VALUES (%s, %s)"
        yield from _rows("PostgreSQL", server.url(), lambda row: other.execute(sql, row))


def _rows(name: str, url: str, insert: Callable[[tuple[str, str]], object]) -> Iterator[Comparison]:
    rng, keys = np.random.default_rng(0), (f"user-{number}" for number in count())

    def joined(history: int) -> Learner:
        return Learner(CountEstimator(list(RATES)), store=url, name=str(history))

    def play(learner: Learner, key: str | None = None) -> None:
        decision = learner.decide(key=key)
        learner.update(decision.key, rng.random() < RATES[decision.choice.id])

    def two_inserts() -> None:
        insert((next(keys), "x" * 100))
        insert((next(keys), "x" * 100))

    for history in HISTORIES:
        learner = joined(history)
        for _ in range(history):
            play(learner)
    short, long = HISTORIES
    times = side_by_side(lambda: joined(long), lambda: joined(short))
    yield Comparison(
        f"A new replica on {name}, after {long:,} rounds", f"After {short:,}", *times, 0.8
    )
    for how, work in (
        ("", lambda: play(learner)),
        (", by a user's key", lambda: play(learner, next(keys))),
    ):
        times = side_by_side(work, two_inserts)
        yield Comparison(
            f"A decision and its reward on {name}{how}", "Two bare committed inserts", *times, 0.5
        )
