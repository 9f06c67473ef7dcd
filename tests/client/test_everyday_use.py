"""Inputs as they come out of databases and data frames, and slips that are easy to make."""

import codecs
import json
import socket
import traceback
from decimal import Decimal

import numpy as np
import pytest
from sklearn.linear_model import GammaRegressor, RidgeCV
from sklearn.neighbors import KNeighborsRegressor

from gapweight import InvalidRequest
from gapweight.client import (
    Client,
    CountEstimator,
    DecisionLog,
    Learner,
    Retries,
    RidgeEstimator,
    ServiceError,
    SklearnEstimator,
    TabularEstimator,
    export_dsjson,
    read_log,
)


class Frame:
    """Like a data frame or a series, it is known only by its `__array__`."""

    def __init__(self, values, dtype=object):
        self.values = np.array(values, dtype)

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize(
    "context",
    [
        [[1, True], [0, np.False_]],
        [[Decimal(1), 1], [Decimal("0.00"), 0]],
        Frame([[1.0, True], [0.0, False]]),
        Frame([[1, 1], [0, 0]], bool),
        [Frame([1, 1], float), np.zeros(2, bool)],
    ],
)
def test_flags_and_money_are_numbers(context, tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(RidgeEstimator(dimension=2), log=log)
        learner.update(learner.decide(context), Decimal("9.99"))
    (logged,) = read_log(log.path)
    assert (logged.context.tolist(), logged.reward) == ([[1, 1], [0, 0]], 9.99)


@pytest.mark.parametrize(
    "context", [[True, "1"], [True, None], [1, Decimal("nan")], np.ma.array([1, 2], mask=[0, 1])]
)
def test_what_is_not_a_number_is_still_named(context):
    with pytest.raises(InvalidRequest, match=r"context\[1\]"):
        Learner(RidgeEstimator(arms=2, dimension=2)).decide(context)


def test_a_steps_reward_may_be_a_flag():
    learner = Learner(TabularEstimator(3, 2, 2))
    decision = learner.decide()
    with pytest.raises(InvalidRequest, match="`discard`"):
        learner.update(decision, [])
    learner.update(decision, [(0, 0, np.False_, 1), (1, 1, True, 2)])
    assert learner.estimator.sums[0].tolist() == [[0, 0], [0, 1], [0, 0]]


def test_a_guardrail_of_none_keeps_the_standing_one():
    learner = Learner(CountEstimator(3), seed=0, guardrails={"floor": 0.1})
    for _ in range(200):
        decision = learner.decide()
        learner.update_batch({decision.key: decision.choice.index == 0})
    kept = learner.decide(guardrails={"floor": None, "excluded": [2]})
    assert kept.probabilities == pytest.approx([0.9, 0.1, 0])
    assert learner.decide(guardrails={"floor": 0}).probabilities[0] > 0.9


@pytest.mark.parametrize("sampling", [False, True])
def test_an_episode_cut_short_leads_to_no_unavailable_action(sampling):
    available = np.array([[1, 1, 1], [0, 1, 1], [1, 1, 1]], bool)
    learner = Learner(TabularEstimator(3, 3, 3, available=available, sampling=sampling), seed=0)
    learner.update(learner.decide(), [(0, 0, 0, 1)])
    decision = learner.decide(include=["policies"])
    assert available[np.arange(3), decision.policies].all()
    learner.update(decision, [(0, 0, 0, 1), (1, decision.choice.policy[1, 1], 0, 2)])
    assert learner.estimator.estimate()["available"].tolist() == available.tolist()


@pytest.mark.parametrize(
    ("regressor", "rows"),
    [
        (KNeighborsRegressor(20), 32),
        (RidgeCV([1.0], cv=10, scoring="neg_mean_squared_error"), 32),
        (GammaRegressor(), 16),
    ],
)
def test_a_failed_fit_stops_neither_the_loop_nor_a_restart(regressor, rows, tmp_path):
    def build():
        return SklearnEstimator(regressor, dimension=1)

    def run(log):
        learner, rng = Learner(build(), seed=0, log=log), np.random.default_rng(0)
        learner.save(tmp_path / "first")
        for n in range(40):  # A gamma model refuses a 0.
            learner.update(
                learner.decide(3 * rng.random((2, 1))), 1 + rng.random() if n < 20 else 0
            )
        learner.save(tmp_path / "last")
        return learner, [Learner.load(tmp_path / n, build(), log=log) for n in ("first", "last")]

    with DecisionLog(tmp_path / "log") as log, pytest.warns(RuntimeWarning, match="are kept"):
        learner, restored = run(log)
    played = learner.estimator.state()["histories"][0]
    expected = regressor.fit(played["rows"][:rows], played["rewards"][:rows]).predict([[0], [3]])
    for each in (learner, *restored):
        assert each.estimator.predict([[0], [3]]) == pytest.approx(expected)


def test_an_export_keeps_a_number_and_its_text_apart(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        Learner(CountEstimator([1, "1"]), log=log).decide()
    export_dsjson(log.path, tmp_path / "out", missing_reward=0)
    first, second = json.loads((tmp_path / "out").read_text())["c"]["_multi"]
    assert first != second


def test_a_log_saved_by_a_windows_editor_is_read(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        decision = Learner(CountEstimator(2), log=log).decide()
    log.path.write_bytes(codecs.BOM_UTF8 + log.path.read_bytes().replace(b"\n", b"\r\n"))
    assert [logged.decision for logged in read_log(log.path)] == [decision]


def test_a_save_to_a_missing_folder_names_the_path_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"learner\.state'$"):
        Learner(CountEstimator(2)).save(tmp_path / "absent" / "learner.state")


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda: Client(retries=3), "retries"),
        (lambda: Client(timeout=None), "timeout"),
        (lambda: Client(api_key=b"key"), "api_key"),
        (lambda: Client("http://127.0.0.1:port"), "url"),
        (lambda: Learner(CountEstimator), "estimator"),
    ],
)
def test_a_wrong_argument_is_named_at_once(build, name):
    with pytest.raises((TypeError, ValueError), match=name):
        build()


def test_a_service_that_is_down_is_named_without_its_secrets():
    secret = "hunter2"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        where = f"127.0.0.1:{closed.getsockname()[1]}"
        client = Client(f"http://me:{secret}@{where}", api_key=secret, retries=Retries(1))
        with client, pytest.raises(ServiceError, match=where) as caught:
            client.decide({"kind": "bandit", "means": [0, 1]}, gamma=1)
    assert secret not in "".join(traceback.format_exception(caught.value))
