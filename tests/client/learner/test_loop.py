import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gapweight.client import Client, CountEstimator, Learner, RidgeEstimator
from tests.client.runs import CASES, advance


@pytest.mark.parametrize("name", CASES)
def test_a_service_gives_the_same_run(name, server):
    case = CASES[name]
    with Client(server, timeout=600) as client:
        remote = advance(case, Learner(case.estimator(), seed=3, client=client), range(20), [])
    assert remote == advance(case, Learner(case.estimator(), seed=3), range(20), [])


def test_the_seed_fixes_the_draws():
    def choices(seed):
        learner = Learner(CountEstimator(50), seed=seed)
        return [learner.decide().choice.index for _ in range(10)]

    assert choices(1) == choices(1) != choices(2)
    assert choices(None) != choices(None)


def test_late_rewards_reach_their_own_arms():
    learner = Learner(CountEstimator(4), seed=0)
    decisions = [learner.decide() for _ in range(40)]
    for decision in reversed(decisions):
        learner.update(decision.key, 10 * decision.choice.index)
    counts = np.bincount([d.choice.index for d in decisions])
    assert learner.estimator.counts.tolist() == counts.tolist()
    assert (learner.estimator.sums / counts).tolist() == [0, 10, 20, 30]
    assert learner.pending == []


def test_a_decision_takes_one_update():
    learner = Learner(CountEstimator(3), seed=0)
    first, second = learner.decide(), learner.decide()
    learner.update(first, 1)
    learner.discard(second)
    for spent in (first, first.key, second, "never made"):
        with pytest.raises(ValueError, match="already updated"):
            learner.update(spent, 1)
    assert learner.estimator.counts.sum() == 1


def test_another_learners_decision_is_refused():
    learner = Learner(CountEstimator(3), seed=0)
    learner.decide()
    with pytest.raises(ValueError, match="not made by this learner"):
        learner.update(Learner(CountEstimator(7), seed=0).decide(), 1)


@pytest.mark.parametrize("reward", [float("nan"), float("inf"), 1e41, "1", None, [1]])
def test_one_bad_reward_refuses_the_whole_batch(reward):
    learner = Learner(CountEstimator(3), seed=0)
    first, second = learner.decide(), learner.decide()
    with pytest.raises(ValueError, match=r"rewards\[1\].reward: must be"):
        learner.update_batch([(first, 1), (second, reward)])
    with pytest.raises(ValueError, match="twice"):
        learner.update_batch([(first, 1), (first, 1)])
    assert learner.pending == [first.key, second.key]
    assert not learner.estimator.counts.any()


def test_a_refused_decision_changes_nothing():
    learner = Learner(RidgeEstimator(arms=3, dimension=2), seed=0)
    for arguments, message in (
        ({}, r"context: must be \[2\] features, not absent"),
        ({"context": [1, 2, 3]}, r"not \[3\]"),
        ({"context": [1, float("nan")]}, r"context\[1\]"),
        ({"context": [1, 2], "guardrails": {"floor": 0.5}}, "floor"),
        ({"context": [1, 2], "objective": "minimize"}, "negate costs"),
        ({"context": [1, 2], "ids": [1, 2, 3]}, "ids"),
        ({"context": [1, 2], "key": 5}, "key"),
    ):
        with pytest.raises(ValueError, match=message):
            learner.decide(**arguments)
    assert learner.decide([1, 2]).key == "0/0"


def test_the_caller_may_reuse_its_arrays():
    learner, context = Learner(RidgeEstimator(arms=2, dimension=2)), np.array([1.0, 2.0])
    decision = learner.decide(context)
    context[:] = decision.probabilities[:] = 0
    learner.update(decision, 1)
    assert learner.estimator.columns.sample[:, 0].tolist() == [1, 2]


def test_a_decisions_options_lie_over_the_learners():
    learner = Learner(CountEstimator(["a", "b", "c"]), gamma=1e6, guardrails={"floor": 0.2})
    learner.update_batch((d, d.choice.id == "a") for d in [learner.decide() for _ in range(200)])
    assert learner.decide().gamma == 1e6
    decision = learner.decide(guardrails={"excluded": ["b"]}, regret_budget=0.5)
    assert decision.probabilities[1] == 0
    assert decision.probabilities[2] >= 0.2
    assert decision.gamma != 1e6


def test_a_strategy_for_means_alone_gets_them():
    assert Learner(RidgeEstimator(arms=2), strategy="squarecb").decide([1]).strategy == "squarecb"


def test_threads_lose_no_round():
    learner = Learner(CountEstimator(3), seed=0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: learner.update(learner.decide(), 1), range(400)))
    assert learner.rounds == learner.estimator.counts.sum() == 400


def test_the_package_needs_no_extra():
    heavy = "{'sklearn', 'matplotlib', 'fastapi', 'pyomo'}"
    code = f"import sys, gapweight.client.simulation.run; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
