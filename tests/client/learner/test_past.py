"""`learner.learn`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gapweight import InvalidRequest
from gapweight.client import CountEstimator, DecisionLog, Learner, RidgeEstimator, read_log
from tests.client.runs import CASES, Recent, advance, visitors

COLUMNS = {"arm": ["b", "b", "a"], "reward": [1, 0, 1], "user": ["x", "y", "z"]}


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).to_dict("records"),
    ],
)
def test_any_table_is_learned_and_survives(table, anywhere, tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(CountEstimator(["a", "b"]), log=log, **anywhere)
        learner.save(tmp_path / "state")
        assert learner.learn(table) == 3
    if anywhere:
        other = Learner(CountEstimator(["a", "b"]), **anywhere)
        assert other.learn(table) == 0
    else:
        other = Learner.load(tmp_path / "state", log=log.path)
    assert visitors(learner) == visitors(other) == [[1, 2], [1, 1]]
    assert (learner.rounds, learner.pending, list(read_log(log.path))) == (0, [], [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arm": ["a", "b", "c"]}, r"table\[2\].arm: must be one of"),
        ({"reward": [1, None, 0]}, r"table\[1\].reward: is missing; pass `missing_reward"),
        ({"reward": [1, 0, "x"]}, r"table\[2\].reward: must be"),
        ({"reward": [1]}, "columns of one length"),
        ({"context": [[1]] * 3}, r"table\[0\].context: does not apply"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_learned(change, message):
    learner = Learner(CountEstimator(["a", "b"]))
    with pytest.raises(InvalidRequest, match=message):
        learner.learn(COLUMNS | change)
    assert not learner.estimator.counts.any()


def test_periods_keep_a_ramp_from_fooling_it():
    """Rates fall while b's share grows, so pooled, the better arm b looks worse."""
    rng, rows = np.random.default_rng(0), []
    for period, (share, rate) in enumerate([(0.1, 0.5), (0.9, 0.1)]):
        b = rng.random(3000) < share
        paid = rng.random(3000) < rate * (1 + 0.5 * b)
        rows += [
            {"period": period, "arm": "ab"[i], "reward": y}
            for i, y in zip(b * 1, paid, strict=True)
        ]
    learner = Learner(CountEstimator(["a", "b"]))
    learner.learn(sorted(rows, key=lambda row: row["arm"]))
    assert np.argmax(learner.estimator.sums / learner.estimator.counts) == 0
    assert learner.decide().probabilities[1] > 0.9


def test_other_columns_are_the_context():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"arm": rng.integers(2, size=200), "age": rng.normal(size=200)})
    table["paid"] = (2 * table.arm - 1) * table.age
    learner = Learner(RidgeEstimator(arms=2))
    learner.learn(table, reward="paid")
    assert [learner.decide({"age": age}).probabilities.argmax() for age in (-2, 2)] == [0, 1]
    actions = Learner(RidgeEstimator())
    actions.learn({"price": table.age, "reward": -table.age})
    assert actions.decide([{"price": 2}, {"price": -2}]).probabilities.argmax() == 1


@pytest.mark.parametrize("name", ["ridge", "ridge-actions", "tabular", "vovk-outcomes"])
def test_a_log_teaches_what_it_taught(name, tmp_path):
    case = CASES[name]
    with DecisionLog(tmp_path / "log") as log:
        first = Learner(case.estimator(), seed=0, log=log)
        for t in range(12):
            played = case.problem.play(first.decide, np.random.default_rng(t))
            first.update(played.decision, played.feedback)
    first.log, second = None, Learner(case.estimator())
    assert second.learn(log.path) == 12
    gaps = [advance(case, each, [50], [])[0].expected_gap for each in (first, second)]
    assert gaps[0] == pytest.approx(gaps[1], rel=0.05)


def test_an_estimator_of_ones_own_learns_a_table():
    learner = Learner(Recent(2))
    learner.learn({"arm": [1, 1], "reward": [1.0, float("nan")]}, missing_reward=0)
    assert learner.estimator.means.tolist() == [0, pytest.approx(0.0475)]
