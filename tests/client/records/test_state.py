import multiprocessing
import os
import pickle
import shutil
import signal
from pathlib import Path

import msgpack
import numpy as np
import pytest

from gapweight.client import CountEstimator, DecisionLog, Learner, RidgeEstimator, read_log, replay
from gapweight.client.records.state import read_state, replacing
from tests.client.runs import CASES, Recent, advance, visitors

FORMAT_1 = Path(__file__).parent / "format_1"


def full(handle):
    raise OSError("no space left")


def load(name, path, **arguments):
    estimator = CASES[name].estimator() if name.startswith("sklearn") else None
    return Learner.load(path, estimator, **arguments)


@pytest.mark.parametrize("saved_at", [0, 21])
@pytest.mark.parametrize("name", CASES)
def test_a_restored_learner_goes_on_exactly(name, saved_at, tmp_path):
    case, waiting = CASES[name], []
    learner = Learner(case.estimator())
    advance(case, learner, range(saved_at), waiting)
    learner.save(tmp_path / "state")
    restored = load(name, tmp_path / "state")
    later = range(saved_at, saved_at + 20)
    assert advance(case, restored, later, list(waiting)) == advance(case, learner, later, waiting)


@pytest.mark.parametrize("name", CASES)
def test_the_log_makes_up_for_what_was_not_saved(name, tmp_path):
    case, waiting = CASES[name], []
    with DecisionLog(tmp_path / "log") as log:
        learner, other = (Learner(case.estimator(), seed=0, log=log) for _ in range(2))
        advance(case, learner, range(6), waiting)
        learner.save(tmp_path / "state")
        advance(case, other, range(50, 60), [])
        advance(case, learner, range(6, 18), waiting)
        learner.discard(waiting.pop()[0])
        restored = load(name, tmp_path / "state", log=log)
        assert restored.pending == learner.pending
        later = range(18, 26)
        assert advance(case, restored, later, list(waiting)) == advance(
            case, learner, later, waiting
        )
    assert replay(tmp_path / "log") == []


def test_a_reward_whose_write_failed_is_counted_once(tmp_path, monkeypatch):
    with DecisionLog(tmp_path / "log", sync=True) as log:
        learner = Learner(CountEstimator(1), log=log)
        learner.save(tmp_path / "state")
        decision = learner.decide()
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            with pytest.raises(OSError, match="no space"):
                learner.update(decision, 3)
        learner.update(decision, 5)
        assert Learner.load(tmp_path / "state", log=log).estimator.sums.tolist() == [5]
    assert [each.reward for each in read_log(tmp_path / "log")] == [5]


def test_options_are_saved(tmp_path):
    learner = Learner(CountEstimator(3), gamma=7, guardrails={"cap": np.array([0.1, 1, 1])})
    learner.save(tmp_path / "state")
    assert Learner.load(tmp_path / "state").decide() == learner.decide()


def test_a_failed_save_leaves_the_old_state(tmp_path, monkeypatch):
    learner = Learner(CountEstimator(3))
    learner.save(tmp_path / "state")
    learner.decide()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        learner.save(tmp_path / "state")
    assert Learner.load(tmp_path / "state").rounds == 0
    assert os.listdir(tmp_path) == ["state"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-9], "cut short"),
        (lambda data: b"", "not a saved learner"),
        (lambda data: pickle.dumps({}), "not a saved learner"),
        (lambda data: data[:-30] + bytes([data[-30] ^ 1]) + data[-29:], "damaged"),
        (lambda data: msgpack.packb(msgpack.unpackb(data) | {"gapweight_state": 3}), "upgrade"),
    ],
)
def test_a_bad_file_is_refused(spoil, message, tmp_path):
    path = tmp_path / "state"
    Learner(CountEstimator(3)).save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        Learner.load(path)


def test_the_wrong_estimator_is_refused(tmp_path):
    Learner(CountEstimator(["a", "b"])).save(tmp_path / "state")
    with pytest.raises(ValueError, match="different `arms`"):
        Learner.load(tmp_path / "state", CountEstimator(["b", "a"]))
    Learner(CASES["sklearn-refit"].estimator()).save(tmp_path / "state")
    with pytest.raises(ValueError, match="pass a new 'SklearnEstimator'"):
        Learner.load(tmp_path / "state")


@pytest.mark.parametrize("name", ["revenue", "ridge", "sklearn-refit", "tabular", "vovk"])
def test_states_of_format_1_still_open(name, tmp_path):
    """These files were written by release 0.1.0, after 10 rounds. Never write them again."""
    learner = load(name, FORMAT_1 / f"{name}.state")
    assert (learner.rounds, learner.pending) == (10, ["1/9"])
    learner.save(tmp_path / "state")
    assert len(advance(CASES[name], load(name, tmp_path / "state"), range(10, 20), [])) == 10


def test_a_log_of_format_1_still_opens(tmp_path):
    """It goes on for five rounds after `ridge.state` was saved."""
    logged = list(read_log(FORMAT_1 / "ridge.jsonl"))
    assert [each.reward is None for each in logged] == [False] * 12 + [True] * 3
    assert replay(FORMAT_1 / "ridge.jsonl") == []
    (tmp_path / "log").write_bytes((FORMAT_1 / "ridge.jsonl").read_bytes())
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner.load(FORMAT_1 / "ridge.state", log=log)
    assert (learner.rounds, learner.estimator.seen) == (15, 12)
    model = learner.estimator.request(logged[-1].context, "")["model"]
    assert model["means"] == pytest.approx(logged[-1].request["model"]["means"], abs=0.1)


def test_clicks_of_format_1_open_whole(tmp_path, wait):
    """The state has pending decisions, and its log goes on with a reward and a discard."""
    shutil.copy(FORMAT_1 / "clicks.jsonl", tmp_path / "log")
    old = {each.decision.key: each.decision for each in read_log(tmp_path / "log")}
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner.load(FORMAT_1 / "clicks.state", log=log)
        assert learner.pending == [f"user-{n}" for n in (5, 7, 8, 10, 11, 12)]
        assert (learner.estimator.counts.tolist(), learner.estimator.sums.tolist()) == (
            [0, 2, 3],
            [0, 1, 2],
        )
        assert (learner.rounds, sum(visitors(learner)[0])) == (13, 11)
        assert [learner.decide(key=key).choice for key in learner.pending] == [
            old[key].choice for key in learner.pending
        ]
        learner.update(old["user-5"], 1)
        learner.update("user-12", 1)
        assert learner.decide().probabilities.min() >= 0.1
    assert sum(each.reward == 1 for each in read_log(log.path)) == 5
    again = Learner.load(FORMAT_1 / "clicks.state", log=log.path, window=60)
    assert visitors(again) == visitors(learner)
    wait(10**10)
    assert again.pending == []


def test_revenue_of_format_1_becomes_one_period():
    _, state = read_state(FORMAT_1 / "revenue.state")
    old, model = (
        state["learned"],
        Learner.load(FORMAT_1 / "revenue.state").estimator.request(None, "")["model"],
    )
    played = old["counts"] > 0
    assert len(set(model.get("period", [0]))) == 1
    assert model["visitors"].tolist() == old["counts"][played].tolist()
    assert model["total"].tolist() == old["sums"][played].tolist()
    spread = model["squares"] - model["total"] ** 2 / model["visitors"]
    assert spread == pytest.approx(old["squares"][played], abs=1e-6)


def test_an_own_estimator_of_format_1_opens():
    learner = Learner.load(FORMAT_1 / "own.state", Recent(4))
    assert learner.estimator.means == pytest.approx([0, 0.22621906, 0.05, 0])
    before = learner.estimator.means.sum()
    learner.update("1/6", 0)
    learner.revise("1/6", 1)
    assert learner.estimator.means.sum() > before


def test_a_log_of_format_1_that_copies_spoiled_is_read_whole():
    """Two copies took turns, and then ran one after the other. Each reward equals its context."""
    pairs = [(each.context[0], each.reward) for each in read_log(FORMAT_1 / "copies.jsonl")]
    numbers = (1, 10, 20, 11, 21, 12, 13, -1, 22, 23, 24)
    assert pairs == [(number, None if number < 0 else number) for number in numbers]
    learner = Learner.load(FORMAT_1 / "copies.state", log=FORMAT_1 / "copies.jsonl")
    assert (learner.rounds, learner.estimator.seen) == (11, 10)


def test_a_new_log_needs_no_save(tmp_path):
    with DecisionLog(tmp_path / "old") as old, DecisionLog(tmp_path / "new") as new:
        learner = Learner(CountEstimator(1), seed=0, log=old)
        learner.save(tmp_path / "state")
        first = learner.decide()
        learner.log = new
        learner.update_batch([(first, 1), (learner.decide(), 1)])
        assert visitors(Learner.load(tmp_path / "state", log=[old.path, new])) == [[2], [2]]
        with pytest.warns(UserWarning, match="logs given") as caught:
            partial = Learner.load(tmp_path / "state", log=new)
        assert (len(caught), visitors(partial), partial.decide().key) == (2, [[1], [1]], "0/2")
    assert [each.reward for each in read_log([old.path, new.path])] == [1, 1, None]


def test_a_save_clears_what_a_killed_save_left_but_no_live_draft(tmp_path):
    def killed():
        os.fsync = lambda handle: os.kill(os.getpid(), signal.SIGKILL)
        learner.save(tmp_path / "state")

    learner = Learner(CountEstimator(2))
    (child := multiprocessing.get_context("fork").Process(target=killed)).start()
    child.join()
    assert len(os.listdir(tmp_path)) == 1
    with replacing(tmp_path / "state"):
        learner.save(tmp_path / "state")
    assert os.listdir(tmp_path) == ["state"]


def test_a_named_context_survives(anywhere, tmp_path):
    context = {"dtype": "x", "shape": None, "data": 2.5}
    learner = Learner(RidgeEstimator(arms=2), seed=0, **anywhere)
    decision = learner.decide(context)
    learner.save(tmp_path / "state")
    restored = Learner.load(tmp_path / "state")
    for each in (learner, restored):
        each.update(decision, 1)
    assert restored.decide(context) == learner.decide(context)
