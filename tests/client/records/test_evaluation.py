"""`evaluate`, against known values and `vw-estimators`."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from estimators.bandits import cressieread, snips

import gapweight
from gapweight.client import (
    CountEstimator,
    DecisionLog,
    Learner,
    Logged,
    evaluate,
    read_log,
)
from gapweight.client.records import evaluation
from gapweight.client.simulation.catalogue import random_mdp
from gapweight.solvers.off_policy import Step, Weights

RATES = np.array([[0.3, 0.2, 0.1], [0.15, 0.25, 0.6]])
IDS = ["a", "b", "c"]


def write(path, rounds, **fields):
    rng = np.random.default_rng(0)
    with DecisionLog(path) as log:
        for t in range(rounds):
            model = {"kind": "bandit", "ids": IDS, "means": rng.random(3)}
            request = {"model": model, "gamma": 2, "key": str(t)} | fields
            decision = gapweight.decide(**request)
            log.decision(request, decision, {"phone": t % 2})
            log.reward(decision.key, rng.random() < RATES[t % 2, decision.choice.index])
    return path


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write(tmp_path_factory.mktemp("logs") / "log", 1500)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return write(tmp_path_factory.mktemp("logs") / "log", 30)


def by_device(context):
    return "c" if context["phone"] else "b"


def test_it_agrees_with_vw_estimators(log):
    value, interval = snips.Estimator(), cressieread.Interval()
    for logged, each in itertools.product(read_log(log), (value, interval)):
        choice = logged.decision.choice
        each.add_example(choice.propensity, logged.reward, choice.id == by_device(logged.context))
    found, (lower, upper) = evaluate(log, by_device), interval.get()
    assert found.value == pytest.approx(value.get())
    assert found.lower < min(lower, 0.4) < max(upper, 0.4) < found.upper
    assert found.upper - found.lower < 1.7 * (upper - lower)
    assert found.unsupported == 0
    assert 200 < found.effective_size < 500


def test_each_form_of_answer(short):
    answers = ["b", 1, [0, 1, 0], {"b": 1}, lambda _: np.int64(1), lambda _: np.eye(3)[1]]
    assert len({evaluate(short, answer) for answer in answers}) == 1


def test_what_the_log_never_plays_widens_the_interval(tmp_path):
    found = evaluate(write(tmp_path / "log", 600, guardrails={"excluded": ["c"]}), by_device)
    assert found.unsupported == 0.5
    assert found.lower < 0.2 / 2 < 0.2 / 2 + 0.5 < found.upper < 0.8


def test_a_store_and_missing_rewards(store):
    url, name = store["store"], store.get("name", "one")
    learner = Learner(CountEstimator(1), store=url, name=name)
    for t in range(40):
        decision = learner.decide()
        if t % 4 == 0:
            learner.update(decision, 1)
    found = evaluate(url, 0, name=name, missing_reward=0)
    assert (found.value, found.effective_size) == (0.25, 40)
    assert evaluate(url, 0, name=name).lower < 0.8


def test_coverage_when_the_log_shuns_an_arm_after_bad_luck():
    """The case in which plain importance weighting is biased, and seems sure of it."""
    misses = 0
    for rng in map(np.random.default_rng, range(60)):
        weights, clicks, tries = Weights(), 0, 0
        for _ in range(150):
            chance = 0.5 if clicks >= 0.3 * tries else 0.002
            arm = int(rng.random() < chance)
            reward = float(rng.random() < 0.3)
            weights.add([Step(np.array([0, 1.0]), np.array([1 - chance, chance]), arm)], reward)
            clicks, tries = clicks + arm * reward, tries + arm
        found = weights.evaluate(0, 1, 0.9)
        misses += not found.lower <= 0.3 <= found.upper
    assert misses <= 3


@pytest.mark.parametrize("options", [{"strategy": "stepwise"}, {"gamma": 0.5}])
def test_episodes(options, tmp_path):
    world, rng = random_mdp(np.random.default_rng(0), 2, 2, 2), np.random.default_rng(0)
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(world.estimator(), seed=0, log=log, **options)
        for _ in range(200):
            played = world.play(learner.decide, rng)
            learner.update(played.decision, played.feedback)
    policy = played.decision.choice.policy
    truth = np.mean([sum(step[2] for step in world.episode(policy, rng)) for _ in range(3000)])
    found = evaluate(tmp_path / "log", policy)
    assert found.lower < truth < found.upper < found.lower + 1.2
    assert found.value == pytest.approx(truth, abs=0.15)


@pytest.mark.parametrize("limit", [{}, {"costs": [[0, 1], [0, 1]], "cost_limit": 1.2}])
def test_a_step_is_weighed_by_every_policy_that_agrees_so_far(limit):
    model = {
        "kind": "tabular_mdp",
        "horizon": 2,
        "initial": [1, 0],
        "transitions": np.full((2, 2, 2), 0.5),
        "rewards": [[0.1, 0.4], [0.2, 0.3]],
    }
    request = {"model": model | limit, "gamma": 1, "key": "k"}
    listed = gapweight.decide(**request, include=["policies"])
    tables = listed.policies if limit else np.eye(2)[listed.policies.astype(int)]
    steps = np.array([[0, 1, 0, 1], [1, 1, 1, 0]], float)
    logged = Logged("", request, gapweight.decide(**request), None, 1.0, None, steps)
    found = [step.offered[step.taken] for step in evaluation._episode(logged, np.zeros((2, 2)))]
    agree = tables[:, 0, 0, 1] * tables[:, 1, 1, 1]
    assert np.prod(found) == pytest.approx(listed.probabilities @ agree)
    assert np.count_nonzero(agree) > 1
    with pytest.raises(ValueError, match="cannot be rebuilt"):
        list(evaluation._episode(replace(logged, request=request | {"gamma": 9}), np.zeros((2, 2))))


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("B", {}, "policy: chose 'B', which is no arm"),
        (3, {}, "no arm"),
        ([0.5, 0.5], {}, r"must be \[3\]"),
        ([0.5, 0.2, 0.1], {}, "sum to 1"),
        ({"a": 2, "b": -1}, {}, "at least 0"),
        (lambda _: None, {}, "policy"),
        ("a", {"reward_range": (0, 0.5)}, "reward_range"),
        ("a", {"confidence": 95}, "confidence"),
    ],
)
def test_bad_input_is_named(short, policy, options, message):
    with pytest.raises(gapweight.GapweightError, match=message):
        evaluate(short, policy, **options)


def test_slates_are_refused(tmp_path):
    with pytest.raises(ValueError, match="slates"):
        evaluate(write(tmp_path / "log", 1, slots=2), "a")
