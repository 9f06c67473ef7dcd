"""`RidgeEstimator` and `KernelEstimator`, as their users meet them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gapweight
from gapweight.client import KernelEstimator, Learner, Outcome, RidgeEstimator, Trial
from gapweight.client.records.state import pack, read_state, unpack
from gapweight.client.simulation.environments import FixedArms
from gapweight.solvers.regression.scaling import standardise
from tests.client.estimators.teaching import regrets, teach

both = pytest.mark.parametrize("build", [RidgeEstimator, KernelEstimator])


def share_right(learner, rounds, visit, seed=0):
    """How often the best arm is played in the last third. `visit` gives a context and rewards."""
    rng, right = np.random.default_rng(seed), []
    for t in range(rounds):
        context, rewards = visit(rng, t)
        decision = learner.decide(context)
        learner.update(decision, rewards[decision.choice.index])
        right.append(rewards[decision.choice.index] == max(rewards))
    return np.mean(right[-rounds // 3 :])


@both
def test_errors_are_calibrated(build):
    scores = []
    for rng in map(np.random.default_rng, range(40)):
        estimator, theta = build(arms=1), rng.normal(size=2)
        for row in rng.normal(size=(40, 2)):
            teach(estimator, 0, row @ theta + rng.normal(), row)
        means, errors, _ = estimator.predict([1, -1])
        scores.append((means[0] - theta @ [1, -1]) / errors[0])
    assert 0.5 < np.std(scores) < 1.3


@both
def test_no_unit_or_offset_matters(build):
    def predictions(stretch, shift, unit, base):
        rng, estimator = np.random.default_rng(0), build(arms=2, dimension=3)
        for t, row in enumerate(rng.normal(size=(60, 3))):
            reward = base + unit * (row[t % 2] + rng.normal())
            teach(estimator, t % 2, reward, shift + stretch * row)
        means, errors, _ = estimator.predict(shift + stretch * np.ones(3))
        return np.r_[means - base, errors] / unit

    odd = predictions(np.array([1e-9, 1e4, 1e30]), np.array([0, 1.7e9, 0]), 1e-3, 1e3)
    assert odd == pytest.approx(predictions(1, 0, 1, 0), rel=1e-3)


@both
@pytest.mark.parametrize("size", [0, 1e-300, 1e-30, 1e39])
def test_extreme_numbers(build, size):
    rng, learner = np.random.default_rng(0), Learner(build(dimension=3), seed=0)
    for t in range(60):
        features = size * rng.normal(size=(1 + t % 4, 1)) * [1, 1, 0]
        decision = learner.decide(features)
        assert decision.probabilities.sum() == pytest.approx(1)
        learner.update(decision, features[decision.choice.index, 0])


@both
def test_action_features_are_learned_across_arms(build):
    features = np.random.default_rng(1).normal(size=(50, 2))
    problem = FixedArms(features @ [1, -1], np.full(50, 0.5), features=features)
    ours, uniform = regrets(problem, 150, build())[100:].sum(0)
    assert ours < 0.15 * uniform


@both
@pytest.mark.parametrize("dimension", [None, 2])
def test_a_series_is_matched_by_label(build, dimension):
    rng, estimator = np.random.default_rng(0), build(arms=1, dimension=dimension)
    for age, visits in rng.random((40, 2)):
        teach(estimator, 0, age - visits, pd.Series({"age": age, "visits": visits}))
    means = estimator.predict(pd.Series({"visits": 0.2, "age": 0.8})).means
    assert means == pytest.approx(0.6, abs=0.05)


@both
def test_text_missing_values_and_late_features(build):
    def visit(rng, t):
        city = rng.choice(["Oslo", "Rome", "Bern"][: 2 + (t > 100)])
        row = {"city": city, "id": str(t), "age": None if rng.random() < 0.3 else rng.random()}
        if t > 100:
            row["spend"] = 1000 * rng.choice([1, 5])
        best = city == "Bern" or row["age"] is None or row.get("spend") == 5000
        return row, [not best, best]

    assert share_right(Learner(build(arms=2), seed=0), 450, visit) > 0.85


@both
@pytest.mark.parametrize("when", [0, 50])
def test_a_wild_value_does_no_lasting_harm(build, when):
    def visit(rng, t):
        x = rng.normal()
        return {"x": 1e12 if t == when else x}, [x < 0, x > 0]

    assert share_right(Learner(build(arms=2), seed=0), 300, visit) > 0.9


@both
@pytest.mark.parametrize("form", ["array", "frame"])
def test_a_visitors_feature_changes_the_ranking(build, form):
    def visit(rng, t):
        young = rng.random() < 0.5
        rows = [[20 if young else 60, price] for price in (1, 2, 3)]
        if form == "frame":
            rows = pd.DataFrame({"age": "young" if young else "old", "item": ["a", "b", "c"]})
        return rows, np.array([1, 0.5, 0] if young else [0, 0.5, 1]) + 0.1 * rng.normal()

    assert share_right(Learner(build(), seed=0), 300, visit) > 0.85


def test_past_rows_alone_teach_what_suits_whom():
    rng, estimator = np.random.default_rng(0), RidgeEstimator()
    for group, item in rng.integers(2, size=(1500, 2)):
        teach(estimator, 0, group == item, [{"group": f"g{group}", "item": f"i{item}"}])
    offer = [{"group": "g1", "item": item} for item in ("i0", "i1")]
    assert estimator.predict(offer).means == pytest.approx([0, 1], abs=0.02)


def test_the_kernel_learns_what_no_line_can():
    def visit(rng, t):
        x = rng.normal(size=3)
        return x, [x[0] * x[1] < 0, x[0] * x[1] > 0]

    assert share_right(Learner(KernelEstimator(arms=2), seed=0), 300, visit) > 0.85
    assert share_right(Learner(RidgeEstimator(arms=2), seed=0), 300, visit) < 0.75


@both
def test_a_run_of_zeros_rules_no_arm_out(build):
    """At 3 %, 60 zeros in a row are an everyday event."""
    estimator, row = build(arms=2), {"segment": "a"}
    for arm, reward in [(0, 0)] * 60 + [(1, t % 33 == 0) for t in range(3000)]:
        teach(estimator, arm, reward, row)
    assert gapweight.decide(**estimator.request(row, "k")).probabilities[0] > 0.1


@both
def test_every_arm_keeps_a_chance_that_yields_to_guardrails(build):
    learner = Learner(build(arms=3), seed=0)
    assert share_right(learner, 200, lambda rng, t: ([t % 2], [1, 0, 0])) > 0.95
    assert learner.decide([0]).probabilities.min() > 0
    assert learner.decide([0], guardrails={"cap": [1, 1, 0]}).probabilities[2] == 0
    assert learner.decide([0], regret_budget=1e-9).expected_gap <= 1e-9


@pytest.mark.parametrize("arms", [2, None])
def test_a_rare_jackpot_is_found(arms):
    found = 0
    for seed in range(20):
        learner, rng = Learner(RidgeEstimator(arms=arms), seed=seed), np.random.default_rng(seed)
        context = [1] if arms else np.eye(2)
        for won in rng.random(300) < 0.1:
            decision = learner.decide(context)
            learner.update(decision, decision.choice.index * (10 * won - 0.1))
        found += learner.decide(context).probabilities[1] > 0.5
    assert found >= 15


@both
def test_a_revised_reward_counts_as_the_new_one(build):
    revised, direct = build(arms=2), build(arms=2)
    trials = [Trial({"os": "ab"[t % 2]}, t // 2 % 2, None) for t in range(400)]
    for estimator in (revised, direct):
        for t, trial in enumerate(trials):
            won = t < 200 and t % 4 == 0
            estimator.observe(trial, Outcome(float(won and estimator is direct)))
            if won and estimator is revised:
                estimator.revise(trial, Outcome(0.0), Outcome(1.0))
    means = revised.predict({"os": "a"}).means
    assert means == pytest.approx(direct.predict({"os": "a"}).means, abs=0.02)
    assert means == pytest.approx([0.5, 0], abs=0.05)


@both
def test_a_new_arm_is_tried(build):
    learner = Learner(build(arms=["a", "b"]), seed=0)
    share_right(learner, 100, lambda rng, t: ([rng.random()], rng.random(2) < 0.3))
    learner.add_arm("c")
    assert (
        share_right(learner, 150, lambda rng, t: ([rng.random()], [*(rng.random(2) < 0.3), 1]))
        > 0.9
    )


@both
def test_named_state_goes_on_exactly_and_stays_bounded(build):
    def run(estimator, rounds):
        for t in rounds:
            rng = np.random.default_rng(t)
            row = {"user": str(rng.zipf(1.3)), "x": rng.normal(), f"n{t // 300}": rng.random()}
            teach(estimator, t % 100, row["x"] + rng.normal(), row)
        return estimator.predict(row).means.tolist()

    first, second = build(arms=100), build(arms=100)
    run(first, range(1100))
    second.restore(unpack(pack(first.state())))
    assert run(first, range(1100, 1130)) == run(second, range(1100, 1130))
    assert len(first.columns.keys) <= 102


def test_a_frame_of_one_row_is_one_context():
    estimator, frame = RidgeEstimator(arms=2), pd.DataFrame({"os": ["a"], "age": [3]})
    teach(estimator, 0, 1, frame.iloc[0])
    assert (
        estimator.predict(frame).means.tolist() == estimator.predict(frame.iloc[0]).means.tolist()
    )


def test_too_many_features_are_refused_before_any_is_learned():
    with pytest.raises(ValueError, match="over the limit"):
        Learner(RidgeEstimator(arms=100)).decide(np.ones(3000))


def test_a_ridge_state_of_0_1_0_keeps_all_its_data():
    path = Path(__file__).parents[1] / "records" / "format_1" / "ridge.state"
    old, new = read_state(path)[1]["learned"], Learner.load(path).estimator
    point, ridge = np.array([0.3, -0.4]), new.regression
    before = np.append(1, point - old["origin"]) @ np.linalg.solve(
        old["gram"][1], old["moments"][1]
    )
    after = standardise(point[None], ridge.scaling)[0] @ np.linalg.solve(
        ridge.gram[1], ridge.moments[1]
    )
    assert after == pytest.approx(before)
    assert (new.seen, new.counts.tolist()) == (9, old["gram"][:, 0, 0].tolist())


def test_a_kernel_state_of_0_2_0_keeps_all_its_data():
    """Release 0.2.0 wrote the file. Never write it again."""
    path = Path(__file__).parents[1] / "records" / "format_2" / "kernel.state"
    old, learner = read_state(path)[1]["learned"]["regression"], Learner.load(path)
    before, process = old["cells"][: old["held"]], learner.estimator.regression
    after = np.insert(process.cells[: process.held], 1, process.precision.diagonal(), 1)

    def totals(cells):
        """The count and the sum of the rewards, for each arm and context."""
        places = pd.DataFrame(np.delete(cells, [1, 2], 1)).fillna(0).apply(tuple, axis=1)
        return pd.DataFrame(np.c_[cells[:, 1], cells[:, 1] * cells[:, 2]]).groupby(places).sum()

    assert totals(after).to_numpy() == pytest.approx(totals(before).to_numpy())
    assert (after[:, 1].sum(), learner.pending) == (90, ["waiting"])
    learner.update("waiting", 1)
    for best, (x, city) in enumerate([(-1, "Oslo"), (1, "Oslo"), (1, "Rome")]):
        assert learner.estimator.predict({"x": x, "city": city}).means[best] > 0.9
