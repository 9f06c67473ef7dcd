"""Forks, copies and interruptions."""

import copy
import multiprocessing
import pickle
import sys
from contextlib import suppress

import pytest

from gapweight.client import CountEstimator, DecisionLog, Learner, RidgeEstimator, read_log
from tests.client.runs import CASES, Recent, advance, visitors


def play(learner, number):
    """The reward is the context, so a reward that joins the wrong decision shows."""
    learner.update(learner.decide([number]), number)


def pickled(learner):
    return pickle.loads(pickle.dumps(learner))


def test_forks_have_keys_and_lines_of_their_own(anywhere, tmp_path):
    def work(first):
        for number in range(first, first + 20):
            play(learner, number)

    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(RidgeEstimator(arms=2, dimension=1), seed=0, log=log, **anywhere)
        work(0)
        learner.save(tmp_path / "state")
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=work, args=(first,)) for first in (100, 200)]
        for child in children:
            child.start()
        work(20)
        for child in children:
            child.join()
    for source in {log.path, anywhere.get("store", log.path)}:
        logged = list(read_log(source))
        assert len({each.decision.key for each in logged}) == len(logged) == 80
        assert all(each.reward == each.context[0] for each in logged)
    whole = learner if anywhere else Learner.load(tmp_path / "state", log=log.path)
    assert (whole.pending, whole.rounds, whole.estimator.seen) == ([], 80, 80)


def test_a_state_loaded_twice_spoils_no_log(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        Learner(RidgeEstimator(arms=2, dimension=1), log=log).save(tmp_path / "state")
        one, other = (Learner.load(tmp_path / "state", log=log) for _ in range(2))
        for number in range(1, 6):
            first, second = one.decide([number]), other.decide([-number])
            assert first.key == second.key
            one.update(first, number)
            other.update(second, -number)
        one.save(tmp_path / "one")
        play(other, 7)
    assert [each.reward == each.context[0] for each in read_log(log.path)] == [True] * 11
    assert Learner.load(tmp_path / "state", log=log.path).estimator.seen == 11
    assert Learner.load(tmp_path / "one", log=log.path).estimator.seen == 5


def test_restarts_lose_nothing_whichever_state_is_loaded(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        Learner(CountEstimator(1), log=log).save(tmp_path / "first")
        Learner.load(tmp_path / "first", log=log).save(tmp_path / "second")
        for name in ("second", "second", "first"):
            learner = Learner.load(tmp_path / name, log=log)
            learner.update(learner.decide(), 1)
    assert Learner.load(tmp_path / "first", log=log.path).estimator.sums.tolist() == [3]


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy, copy.copy])
@pytest.mark.parametrize("name", ["rates", "sklearn-online", "tabular"])
def test_a_copy_decides_alike(name, duplicate, tmp_path):
    case, waiting = CASES[name], []
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(case.estimator(), log=log, window=600)
        advance(case, learner, range(6), waiting)
        twin, later = duplicate(learner), range(6, 12)
        assert advance(case, twin, later, list(waiting)) == advance(case, learner, later, waiting)
        twin.log.close()
    assert len(list(read_log(log.path))) == 18


def test_the_copy_of_a_replica_is_a_replica(store):
    learner = Learner(Recent(2), gamma=3, **store)
    decision = pickled(learner).decide()
    learner.update(decision, 1)
    assert (decision.gamma, learner.estimator.means.sum()) == (3, 0.05)


def interrupted(call, lines):
    """Ctrl-C after this many lines of Gapweight's code. Returns whether it came in time."""

    def trace(frame, event, argument):
        nonlocal lines
        lines -= event == "line"
        if lines < 0:
            raise KeyboardInterrupt
        return trace if frame.f_globals.get("__name__", "").startswith("gapweight") else None

    sys.settrace(trace)
    try:
        with suppress(KeyboardInterrupt):
            call()
    finally:
        sys.settrace(None)
    return lines < 0


@pytest.mark.parametrize("stored", [False, True])
def test_ctrl_c_at_any_line_leaves_a_reward_learned_or_pending(stored, tmp_path):
    store = f"sqlite:///{tmp_path}/db" if stored else None
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(CountEstimator(1), log=None if stored else log, store=store)
        learner.save(tmp_path / "state")
        for made in range(1, 1000):
            key = learner.decide().key
            came = interrupted(lambda key=key: learner.update(key, 1), made)
            if learner.pending:
                learner.update(key, 1)
            assert visitors(learner) == [[made], [made]]
            if not came:
                break
    assert 50 < made < 999
    assert [each.reward for each in read_log(store or log.path)] == [1] * made
    if not stored:
        assert visitors(Learner.load(tmp_path / "state", log=log.path)) == [[made], [made]]
