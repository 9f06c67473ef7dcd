"""`CountEstimator`."""

from collections import defaultdict

import numpy as np
import pytest

import gapweight
from gapweight.client import CountEstimator, Learner, Outcome, Trial
from gapweight.client.estimators import periods
from tests.client.estimators.teaching import teach


def split(estimator):
    return gapweight.decide(**estimator.request(None, "")).probabilities


def run(estimator, rates, rounds, delay=0, seed=0):
    """The arms played, told only of conversions. Each split serves 25 rounds, for speed."""
    rng, due, played = np.random.default_rng(seed), defaultdict(list), []
    for t in range(rounds):
        if t % 25 == 0:
            p = split(estimator)
            arms = rng.choice(len(p), 25, p=p)
        estimator.expose(trial := Trial(None, int(arms[t % 25]), p, t))
        if rng.random() < rates(t)[trial.index]:
            due[t + int(rng.exponential(delay))].append(trial)
        for converted in due.pop(t, ()):
            estimator.observe(converted, Outcome(1.0))
        played.append(trial.index)
    return np.array(played)


def test_it_finds_the_best_arm_from_late_conversions_alone():
    played = [
        run(CountEstimator(3), lambda t: [0.1, 0.16, 0.1], 8000, 1500, seed) for seed in range(3)
    ]
    assert min((each[-2000:] == 1).mean() for each in played) > 0.6


def test_a_falling_rate_does_not_hide_a_better_arm_that_joins_late():
    estimator, rng = CountEstimator(["old"]), np.random.default_rng(0)
    for t in range(3000):
        if t == 1000:
            estimator.add_arm("new")
        estimator.expose(trial := Trial(None, t % 2 if t >= 1000 else 0, None, t))
        rate = 0.8 if t < 1000 else 0.1 + 0.1 * trial.index
        estimator.observe(trial, Outcome(float(rng.random() < rate)))
    assert np.argmax(estimator.sums / estimator.counts) == 0
    assert split(estimator)[1] > 0.9


def test_a_half_life_follows_arms_that_change_places():
    def share(estimator):
        return run(estimator, lambda t: [0.5, 0.2] if t < 5000 else [0.3, 0.6], 8000)[-1000:].mean()

    assert share(CountEstimator(2, half_life=400)) > 0.8


@pytest.mark.parametrize("half_life", [None, 7, 12])
def test_the_table_stays_small_and_adds_up(half_life, monkeypatch):
    """Late rewards, revisions and history, across many periods that merge or are dropped."""
    monkeypatch.setattr(periods, "FIRST", 1)
    monkeypatch.setattr(periods, "LONGEST", 0)
    estimator, rng = CountEstimator(3, half_life=half_life), np.random.default_rng(0)
    waiting, rewards = [], [[], [], []]
    for t in range(1500):
        estimator.expose(trial := Trial(None, int(rng.integers(3)), None, t, t % 2))
        waiting.append(trial if t % 50 else trial._replace(round=-1 - int(rng.integers(9))))
        if t % 50 == 0:
            estimator.withdraw(trial)
        if t % 3:
            trial, reward = waiting.pop(rng.integers(len(waiting))), rng.normal()
            estimator.observe(trial, Outcome(1e3))
            estimator.revise(trial, Outcome(1e3), Outcome(reward))
            rewards[trial.index].append(reward)
        if t < 200:
            assert split(estimator).sum() == pytest.approx(1)
    model = estimator.request(None, "")["model"]
    assert len(model["arm"]) <= 2 * 3 * periods.MOST_PERIODS
    if half_life is None:
        for column, power in (("visitors", 0), ("total", 1), ("squares", 2)):
            expected = [np.power(each, power).sum() for each in rewards]
            assert np.bincount(model["arm"], model[column]) == pytest.approx(expected)


def test_an_offset_costs_no_digits():
    def given(offset):
        estimator, rng = CountEstimator(2), np.random.default_rng(0)
        for t in range(200):
            teach(estimator, t % 2, offset + rng.normal(0.15 * (t % 2)))
        return split(estimator)

    assert given(1e9) == pytest.approx(given(0), abs=0.05)


def test_rewards_that_never_vary_are_learned():
    learner = Learner(CountEstimator(2), seed=0)
    for _ in range(400):
        decision = learner.decide()
        learner.update(decision, [5, 7][decision.choice.index])
    assert learner.estimator.counts[1] > 300


def test_a_rare_jackpot_is_found():
    """One arm pays 0. The other costs 0.1, and wins 10 one time in ten."""
    found = 0
    for seed in range(16):
        learner, rng = Learner(CountEstimator(2), seed=seed), np.random.default_rng(seed)
        for _ in range(1500):
            decision = learner.decide()
            learner.update(decision, decision.choice.index * (10 * (rng.random() < 0.1) - 0.1))
            if learner.estimator.sums[1] > 30:
                found += 1
                break
    assert found >= 14


@pytest.mark.parametrize("price", [1, 0.004, 80])
def test_counts_learn_sparse_revenue_in_any_unit(price):
    rates, rng = [0.02, 0.03, 0.1], np.random.default_rng(0)
    learner = Learner(CountEstimator(3), seed=0)
    for _ in range(2000):
        decision = learner.decide()
        learner.update(decision, price * (rng.random() < rates[decision.choice.index]))
    assert learner.estimator.counts[2] > 1300
