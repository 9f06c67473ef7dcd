import os
import pickle
from pathlib import Path

import msgpack
import numpy as np
import pytest

from gapweight.client import CountEstimator, DecisionLog, Learner, read_log, replay
from tests.client.runs import CASES, advance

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
    assert model["means"] == pytest.approx(logged[-1].request["model"]["means"])
