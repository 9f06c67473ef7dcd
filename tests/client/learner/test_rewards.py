"""`update`, a duplicate, `revise`, `window` and `discard`, with a store and without."""

import warnings
from collections import Counter

import numpy as np
import pytest

from gapweight import InvalidRequest
from gapweight.client import (
    CountEstimator,
    DecisionLog,
    DuplicateReward,
    Learner,
    RidgeEstimator,
    read_log,
)
from gapweight.client.learner import knowledge
from gapweight.client.records import memory
from tests.client.runs import CASES, Recent, advance, visitors


def recent_means(arms, rewards):
    means = np.zeros(3)
    for arm, reward in zip(arms, rewards, strict=True):
        means[arm] += 0.05 * (reward - means[arm])
    return means


def test_each_call_in_each_standing(anywhere):
    learner = Learner(CountEstimator(1), **anywhere)
    for key in ("answered", "discarded", "revised", "waiting"):
        learner.decide(key=key)
    learner.update("answered", 0)
    learner.discard("discarded")
    learner.revise("revised", 1)
    assert visitors(learner) == [[3], [1]]
    for refused in (
        lambda: learner.update("answered", 1),
        lambda: learner.update_batch({"waiting": 1, "answered": 1}),
        lambda: learner.discard("answered"),
        lambda: learner.update("discarded", 1),
        lambda: learner.revise("discarded", 1),
    ):
        with pytest.raises(DuplicateReward):
            refused()
    with pytest.raises(InvalidRequest, match="not made by this learner"):
        learner.revise("unknown", 1)
    learner.revise("answered", 1)
    learner.revise("answered", 1)
    assert (visitors(learner), learner.pending) == ([[3], [2]], ["waiting"])


def test_a_window_settles_as_zero(anywhere, wait, tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(CountEstimator(1), window=60, log=log, **anywhere)
        early = [learner.decide() for _ in range(3)]
        learner.update(early[0], 25.0)
        wait(40)
        late = learner.decide()
        assert visitors(learner) == [[1], [25]]
        wait(40)
        with pytest.raises(DuplicateReward, match="revise"):
            learner.update(early[1], 30.0)
        learner.revise(early[1], 30.0)
        assert (learner.pending, visitors(learner)) == ([late.key], [[3], [55]])
    assert [each.reward for each in read_log(log.path)] == [25, 30, 0, None]


def test_a_window_discards_an_episode(wait):
    learner = Learner(CASES["tabular"].estimator(), window=1)
    decision = learner.decide()
    wait(2)
    assert learner.pending == []
    with pytest.raises(DuplicateReward, match="discarded"):
        learner.revise(decision, [(0, 0, 1, 1)])


@pytest.mark.parametrize("name", ["revenue", "tabular", "vovk-normal"])
def test_a_revised_reward_is_as_if_it_had_come_first(name):
    case = CASES[name]
    learners = [Learner(case.estimator(), seed=0) for _ in range(2)]
    rounds = [
        [case.problem.play(each.decide, np.random.default_rng(t)) for t in range(8)]
        for each in learners
    ]
    learners[0].update_batch((each.decision, each.feedback) for each in rounds[0])
    for each, other in zip(rounds[1], [rounds[1][-1], *rounds[1][1:]], strict=True):
        learners[1].update(each.decision, other.feedback)
    learners[1].revise(rounds[1][0].decision, rounds[1][0].feedback)
    first, second = (advance(case, each, [9], [])[0] for each in learners)
    assert first.expected_gap == pytest.approx(second.expected_gap)


def test_five_methods_are_enough_to_revise(anywhere, monkeypatch, tmp_path):
    """Across snapshots, a replay that has to wait, and a history that is cut."""
    monkeypatch.setattr(memory.Memory, "interval", 20)
    monkeypatch.setattr(memory, "REMEMBERED", 30)
    monkeypatch.setattr(knowledge, "_SHORT_REPLAY", 10)
    monkeypatch.setattr(knowledge, "_REPLAYED_PER_EVENT", 10)
    learner, rng = Learner(Recent(3), seed=0, **anywhere), np.random.default_rng(0)
    made, rewards = [], []
    for t in range(150):
        made.append(learner.decide())
        rewards.append(rng.random())
        learner.update(made[-1], rewards[-1])
        if t % 7 == 6:
            old = t - rng.integers(min(t, 20))
            rewards[old] = rng.random()
            learner.revise(made[old], rewards[old])
        if t == 100 and not anywhere:
            learner.save(tmp_path / "state")
            learner = Learner.load(tmp_path / "state", Recent(3))
    expected = recent_means([each.choice.index for each in made], rewards)
    assert learner.estimator.means == pytest.approx(expected)
    if anywhere:
        assert Learner(Recent(3), **anywhere).estimator.means == pytest.approx(expected)
    else:
        with pytest.raises(InvalidRequest, match="no `store` remembers"):
            learner.revise(made[0], 1)


def test_memory_holds_only_the_latest_answers(monkeypatch, tmp_path):
    monkeypatch.setattr(memory.Memory, "interval", 20)
    monkeypatch.setattr(memory, "REMEMBERED", 50)
    learner, sizes = Learner(Recent(3), seed=0), []
    for _ in range(2):
        for _ in range(300):
            learner.update(learner.decide(), 0)
        learner.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert sizes[1] < 1.2 * sizes[0]
    learner.revise("0/550", 1)


@pytest.mark.parametrize(
    ("build", "reward", "window", "warns"),
    [
        (lambda: CountEstimator(2), 1, None, False),
        (lambda: CountEstimator(2), 9.99, None, True),
        (lambda: CountEstimator(2), 9.99, 60, False),
        (lambda: Recent(2), 1, None, True),
    ],
)
def test_hearing_only_of_conversions_is_never_silent(build, reward, window, warns):
    learner = Learner(build(), seed=0, window=window)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for t in range(100):
            decision = learner.decide()
            if t % 10 == 0:
                learner.update(decision, reward)
    assert ["100 %" in str(each.message) for each in caught] == [True] * warns


@pytest.mark.filterwarnings("error")
def test_rewards_that_are_only_late_raise_no_warning():
    learner = Learner(Recent(2), seed=0)
    for decision in [learner.decide() for _ in range(100)]:
        learner.update(decision, 0.5)
    assert learner.pending == []


def test_a_slate_takes_a_reward_for_each_slot(anywhere, tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(CountEstimator(["a", "b", "c"]), slots=2, log=log, **anywhere)
        learner.save(tmp_path / "state")
        decision = learner.decide()
        for wrong, message in ((1, "2 rewards"), ([1], "2 rewards"), ([1, "x"], r"reward\[1\]")):
            with pytest.raises(InvalidRequest, match=message):
                learner.update(decision, wrong)
        learner.update(decision, [0, 0])
        learner.revise(decision, np.array([0, 1]))
        assert learner.decide(slots=3).slate[2].propensity == 1
        learner.update_batch([(learner.decide(slots=1), reward) for reward in (0, [0])])
    assert np.flatnonzero(learner.estimator.sums).tolist() == [decision.slate[1].index]
    logged = next(read_log(anywhere.get("store", log.path)))
    assert (logged.reward, logged.rewards) == (1, (0, 1))
    if not anywhere:
        assert visitors(Learner.load(tmp_path / "state", log=log.path)) == visitors(learner)


def test_the_position_in_a_slate_favours_no_arm():
    learner, rng = Learner(CountEstimator(4), seed=0, slots=2), np.random.default_rng(0)
    rates, seen = np.array([0.2, 0.6, 0.1, 0.4]), np.array([1, 0.25])
    shown = Counter()
    for _ in range(1200):
        decision = learner.decide()
        arms = [each.index for each in decision.slate]
        learner.update(decision, rng.random(2) < seen * rates[arms])
        shown[tuple(arms)] += 1
    assert shown[1, 3] > 700


def test_an_estimator_that_fails_stops_no_replica(store):
    class Brittle(Recent):
        def observe(self, trial, outcome):
            super().observe(trial, outcome._replace(reward=1 / outcome.reward))

    learner = Learner(Brittle(1), **store)
    with pytest.raises(ZeroDivisionError):
        learner.update(learner.decide(), 0)
    learner.update(learner.decide(), 1)
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        assert Learner(Brittle(1), **store).estimator.means.tolist() == [0.05]


def test_a_pending_key_keeps_its_decision(anywhere, tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(CountEstimator(["a", "b", "c"]), seed=0, log=log, **anywhere)
        first = [learner.decide(key=f"user-{n}") for n in range(30)]
        learner.update_batch((d, d.choice.id == "a") for d in [learner.decide() for _ in range(60)])
        assert [learner.decide(key=each.key) for each in first] == first
        assert learner.rounds == len(list(read_log(log.path))) == 90
        again = [learner.decide(key=each.key, guardrails={"excluded": ["a"]}) for each in first]
    moved = [old.choice.id != new.choice.id for old, new in zip(first, again, strict=True)]
    assert moved == [each.choice.id == "a" for each in first]
    assert [learner.decide(key=each.key) for each in first] == again
    assert sum(visitors(learner)[0]) == 90
    with pytest.raises(InvalidRequest, match="drawn again"):
        learner.update(first[moved.index(True)], 1)


def test_an_action_that_is_no_longer_offered_is_drawn_again(anywhere):
    learner = Learner(RidgeEstimator(dimension=1), **anywhere)
    kept = learner.decide([[0], [1]], key="user", ids=["x", "y"]).choice.id
    assert learner.decide([[2], [1], [0]], key="user", ids=["z", "y", "x"]).choice.id == kept
    assert learner.decide([[2]], key="user", ids=["z"]).choice.id == "z"


@pytest.mark.parametrize("arms", [2, ["a", "b"]])
def test_arms_come_and_go(arms, anywhere, tmp_path):
    first, new = (0, 2) if arms == 2 else ("a", "c")
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(CountEstimator(arms), seed=0, log=log, **anywhere)
        learner.save(tmp_path / "state")
        waiting = learner.decide(key="user", guardrails={"cap": [1, 0]})
        learner.add_arm(new)
        learner.add_arm(new)
        learner.retire_arm(first)
        learner.update(waiting, 1)
        grown = CountEstimator(3 if arms == 2 else ["a", "b", "c"])
        copy = Learner(grown, **anywhere) if anywhere else Learner.load(tmp_path / "state", log=log)
        for each in (learner, copy):
            assert (each.decide().probabilities > 0).tolist() == [False, True, True]
            assert each.estimator.sums.tolist() == [1, 0, 0]
        learner.add_arm(first)
        assert learner.decide().probabilities[0] > 0


def test_a_wrong_arm_is_refused():
    learner = Learner(Recent(2))
    learner.retire_arm(0)
    for call, message in (
        (lambda: learner.retire_arm(1), "last arm"),
        (lambda: learner.retire_arm("1"), "not one of"),
        (lambda: learner.add_arm(2), "cannot be added"),
        (lambda: Learner(CountEstimator(2)).add_arm("c"), "must be 2"),
        (lambda: Learner(CountEstimator(["a"])).add_arm(1.5), "arm: must be a string"),
    ):
        with pytest.raises(InvalidRequest, match=message):
            call()
    assert learner.decide().probabilities.tolist() == [0, 1]
