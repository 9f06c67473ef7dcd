"""Many learners as one, on SQLite and on a real PostgreSQL."""

import multiprocessing
import os
import signal
import sqlite3
import sys
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
import numpy as np
import psycopg
import pytest

from fixtures.postgres import postgres as new_postgres
from fixtures.servers import free_port, launched
from gapweight import InvalidRequest
from gapweight.client import (
    CountEstimator,
    DuplicateReward,
    Learner,
    export_dsjson,
    read_log,
    replay,
)
from gapweight.client.learner import replica
from gapweight.client.records.state import pack
from gapweight.client.records.store import database, ledger
from gapweight.client.records.store import postgres as driver
from gapweight.client.records.store.database import StoreError
from tests.client.runs import CASES, Recent, advance, visitors

FORMAT_1 = Path(__file__).parent / "format_1"


def arms(**store):
    return Learner(CountEstimator(["a", "b", "c"]), **store)


def logged(store):
    return list(read_log(store["store"], name=store.get("name")))


@pytest.mark.parametrize("name", CASES)
def test_a_store_changes_no_decision(name, tmp_path):
    case, url = CASES[name], f"sqlite:///{tmp_path}/db"
    alone, waiting = Learner(case.estimator(), seed=0), []
    expected, made = advance(case, alone, range(16), []), []
    for rounds in (range(9), range(9, 16)):
        made += advance(case, Learner(case.estimator(), seed=0, store=url), rounds, waiting)
    assert made == expected == [each.decision for each in read_log(url)]
    assert replay(url) == []


def test_replicas_converge_whoever_takes_a_reward(store):
    with ThreadPoolExecutor(3) as pool:
        replicas = list(pool.map(lambda _: Learner(Recent(3), seed=0, **store), range(3)))

        def work(number):
            decision = replicas[number % 3].decide()
            replicas[(number + 1) % 3].update(decision, number % 5 / 4)
            if number % 10 == 0:
                replicas[(number + 2) % 3].revise(decision, 1)

        list(pool.map(work, range(90)))
    for each in replicas:
        each.sync()
    assert len({pack(each.estimator.state()) for each in replicas}) == 1
    assert [each.rounds for each in replicas] == [90] * 3
    assert sum(each.reward for each in logged(store)) == 45 + 9


def test_a_replica_catches_up_by_itself(store, wait):
    one, other = arms(**store), arms(**store)
    other.decide()
    one.retire_arm("a")
    wait(0.06)
    assert other.decide().probabilities[0] == 0


def test_a_held_split_replays_and_yields_to_any_change(tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "REFRESH", 600)
    url = f"sqlite:///{tmp_path}/db"
    learner = arms(store=url)
    for _ in range(200):
        decision = learner.decide()
        learner.update(decision, decision.choice.id == "a")
        decision.probabilities[:] = 0
    assert 80 < len({str(each.request["model"]) for each in read_log(url)}) < 150
    assert learner.decide(guardrails={"excluded": ["b"]}).probabilities[1] == 0
    assert learner.decide().probabilities[1] > 0
    with pytest.raises(InvalidRequest, match="key"):
        learner.decide(key="")
    learner.retire_arm("a")
    assert learner.decide().probabilities[0] == 0
    assert all(each.replay() == each.decision for each in read_log(url))


def test_a_race_gives_one_decision_and_one_reward(store):
    replicas = [
        arms(**store, guardrails={"excluded": [], "floor": [0.3 * n, 0, 0]}) for n in range(3)
    ]

    def rewarded(learner, key):
        with suppress(DuplicateReward):
            learner.update(key, 1)
            return True

    with ThreadPoolExecutor(3) as pool:
        for key in ("\0", "é" * 1024, *map(str, range(20))):
            first, *others = pool.map(lambda each, key=key: each.decide(key=key), replicas)
            assert others == [first] * 2
            assert list(pool.map(rewarded, replicas, [key] * 3)).count(True) == 1
            assert replicas[0].decide(key=key) == first
    assert [sum(column) for column in visitors(arms(**store))] == [22, 22]
    assert len(logged(store)) == 22


def test_a_reward_follows_a_decision_that_another_replica_drew_again(store):
    one, other = arms(**store), arms(**store)
    for key, by_key in (("x", True), ("y", False)):
        first = one.decide(key=key)
        second = other.decide(key=key, guardrails={"excluded": [first.choice.id]})
        one.update(key if by_key else second, 1)
    assert [each.reward for each in logged(store)] == [None, 1] * 2


def test_a_batch_that_loses_a_race_stores_nothing(store, monkeypatch):
    one, other = arms(**store), arms(**store)
    keys = [one.decide().key for _ in range(2)]
    read = one.estimator.read

    def racing(trial, reward):
        if trial.round == 1:
            other.update(keys[1], 0)
        return read(trial, reward)

    monkeypatch.setattr(one.estimator, "read", racing)
    with pytest.raises(DuplicateReward):
        one.update_batch(dict.fromkeys(keys, 1))
    assert [each.reward for each in logged(store)] == [None, 0]


def test_a_commit_whose_reply_is_lost_counts_once(postgres, monkeypatch):
    store = {"store": postgres.new_database()}
    learner, append = arms(**store), driver.Postgres._append
    decision = learner.decide()

    def lost(*arguments):
        monkeypatch.undo()
        append(*arguments)
        raise psycopg.OperationalError("connection reset")

    monkeypatch.setattr(driver.Postgres, "_append", lost)
    learner.update(decision, 1)
    assert learner.estimator.sums.sum() == logged(store)[0].reward == 1


def test_each_decision_is_settled_once(store, wait, monkeypatch):
    monkeypatch.setattr(ledger.Store, "page", 7)
    replicas = [Learner(Recent(2), window=60, **store) for _ in range(3)]
    keys = [replicas[n % 3].decide().key for n in range(40)]
    replicas[0].update(keys[5], 1)
    wait(61)
    late = replicas[0].decide().key
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda each: each.pending, replicas)) == [[late]] * 3
    assert Counter(each.reward for each in logged(store)) == {0: 39, 1: 1, None: 1}


def test_a_new_or_idle_replica_starts_from_a_snapshot(store, monkeypatch):
    class Counting(Recent):
        heard = 0

        def observe(self, trial, outcome):
            self.heard += 1
            super().observe(trial, outcome)

    monkeypatch.setattr(ledger.Store, "interval", 20)
    monkeypatch.setattr(ledger.Store, "page", 10)
    busy, idle = (Learner(Counting(2), **store) for _ in range(2))
    for n in range(125):
        busy.update(busy.decide(), n % 3 / 2)
    idle.sync()
    for each in (idle, Learner(Counting(2), **store)):
        assert each.estimator.means.tolist() == busy.estimator.means.tolist()
        assert each.estimator.heard <= 15


def test_pending_decisions_take_no_memory(tmp_path):
    learner = Learner(Recent(2), store=f"sqlite:///{tmp_path}/db")
    learner.decide()
    tracemalloc.start()
    for _ in range(400):
        learner.decide()
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 400 * 100


def test_names_keep_learners_apart(tmp_path):
    url = f"sqlite:///{tmp_path}/db"
    arms(store=url, name="x").decide(key="user")
    assert len(list(read_log(url))) == 1
    assert Learner(Recent(5), store=url, name="y").decide(key="user").probabilities.size == 5
    assert export_dsjson(url, tmp_path / "out", name="y", missing_reward=0) == 1
    for call, message in (
        (lambda: list(read_log(url)), "it holds 'x', 'y'"),
        (lambda: arms(store=url, name="y"), "pass a new 'Recent'"),
        (lambda: Learner(CountEstimator(3), store=url, name="x"), "different `arms`"),
        (lambda: export_dsjson(url, tmp_path / "db", name="x"), "the log itself"),
        (lambda: arms(name="x"), "in a `store`"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as connection:
        connection.execute("UPDATE gapweight_format SET version = 2")
    with pytest.raises(ValueError, match="upgrade"):
        arms(store=url, name="x")


@pytest.mark.parametrize(
    "url",
    ["learner.db", "sqlite://", "sqlite:///:memory:", "mysql://x", "postgresql://u:hunter2%@/d"],
)
def test_a_wrong_url_is_refused(url):
    with pytest.raises(InvalidRequest, match="store: must") as caught:
        arms(store=url)
    assert "hunter2" not in str(caught.value)


def test_reading_makes_no_database(tmp_path):
    with pytest.raises(StoreError, match="unable to open"):
        list(read_log(f"sqlite:///{tmp_path}/absent"))
    assert not os.listdir(tmp_path)


def test_a_saved_learner_moves_into_a_store_and_out(store, tmp_path):
    learner = Learner(Recent(3), seed=0)
    answered, waiting = learner.decide(), learner.decide()
    learner.update(answered, 0)
    learner.save(tmp_path / "state")
    moved, joined = (Learner.load(tmp_path / "state", Recent(3), **store) for _ in range(2))
    moved.revise(answered, 1)
    joined.save(tmp_path / "out")
    for each in (joined, Learner.load(tmp_path / "out", Recent(3))):
        assert (each.pending, each.decide(key=waiting.key)) == ([waiting.key], waiting)
        assert each.estimator.means.sum() == 0.05


def test_a_state_of_format_1_moves_into_a_store(store):
    expected = Learner.load(FORMAT_1 / "clicks.state", log=FORMAT_1 / "clicks.jsonl")
    Learner.load(FORMAT_1 / "clicks.state", log=FORMAT_1 / "clicks.jsonl", **store)
    moved = arms(**store)
    assert (moved.pending, visitors(moved)) == (expected.pending, visitors(expected))
    moved.update("user-5", 1)
    assert moved.estimator.sums.sum() == 4


def test_a_killed_replica_loses_nothing_that_it_was_told(store):
    def work(done):
        while True:
            learner.update(decision := learner.decide(), 1)
            done.send(decision.key)

    learner, fork, told = arms(**store), multiprocessing.get_context("fork"), []
    learner.discard(learner.decide())
    for rounds in (3, 7, 12):
        heard, done = fork.Pipe(duplex=False)
        (child := fork.Process(target=work, args=(done,))).start()
        told += [heard.recv() for _ in range(rounds)]
        child.kill()
        child.join()
    rewarded = {each.decision.key for each in logged(store) if each.reward}
    learner.sync()
    assert set(told) <= rewarded
    assert learner.estimator.sums.sum() == len(rewarded)


def test_a_database_that_crashes_is_named_and_then_used_again():
    with new_postgres() as server:
        learner, idle = arms(store=server.url()), arms(store=server.url())
        keys = [idle.decide().key for _ in range(2)]
        learner.update(keys[0], 1)
        server.stop()
        for call in (
            learner.decide,
            lambda: learner.update(keys[1], 1),
            lambda: arms(store=server.url()),
        ):
            with pytest.raises(StoreError, match=f"127.0.0.1:{server.port}/postgres") as caught:
                call()
            assert server.password not in str(caught.value)
        server.start()
        idle.update(keys[1], 1)
        assert (learner.pending, learner.rounds, learner.estimator.sums.sum()) == ([], 2, 2)


def test_a_database_that_hangs_is_given_up(postgres, monkeypatch):
    url = postgres.new_database()
    learner = arms(store=url)
    learner.decide()
    monkeypatch.setattr(driver, "PATIENCE", 0.2)
    monkeypatch.setattr(database, "_REST", 0.1)
    with psycopg.connect(url) as other:
        other.execute("LOCK gapweight_events")
        with pytest.raises(StoreError, match="timeout"):
            learner.decide()


def test_gunicorn_with_preload_and_a_killed_worker(store, postgres):
    url = store["store"] if "name" not in store else postgres.new_database()
    port, keys = free_port(), [f"user-{n}" for n in range(40)]
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        "--preload",
        "--workers=3",
        f"--bind=127.0.0.1:{port}",
    ]
    command += [f"--chdir={Path(__file__).parent}", "store_app:app"]
    with (
        launched(command, port, {"STORE": url}) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=120) as client,
        ThreadPoolExecutor(4) as pool,
    ):

        def get(path):
            with suppress(httpx.TransportError):
                return client.get(path)
            return client.get(path)

        server.wait_for("/")
        first = list(pool.map(get, [f"/decide?{key}" for key in keys]))
        os.kill(int(first[0].headers["Worker"]), signal.SIGKILL)
        rewards = list(pool.map(get, [f"/reward?{key}" for key in keys for _ in range(2)]))
        again = list(pool.map(get, [f"/decide?{key}" for key in keys]))
    assert len({each.headers["Worker"] for each in first + rewards}) > 1
    assert Counter(each.status_code for each in rewards) == {200: 40, 409: 40}
    assert [each.text for each in again] == [each.text for each in first]
    shown = np.array([[each.text for each in first].count(arm) for arm in "abc"])
    assert visitors(arms(store=url)) == [shown.tolist()] * 2
