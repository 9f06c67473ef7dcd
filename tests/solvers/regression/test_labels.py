"""The theory that one arm is right: its parts, when it is believed, and what it gains."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_t

from gapweight.client import KernelEstimator, Learner
from gapweight.solvers.regression import labels
from gapweight.solvers.regression.clouds import fit_clouds


def play(learner, rounds, visit, seed=0):
    """The number of rewards of 0."""
    rng, mistakes = np.random.default_rng(seed), 0
    for _ in range(rounds):
        context, rewards = visit(rng)
        decision = learner.decide(context)
        learner.update(decision, rewards[decision.choice.index])
        mistakes += not rewards[decision.choice.index]
    return mistakes


def clustered(rng):
    label = rng.integers(4)
    centres = np.random.default_rng(9).normal(size=(4, 20))
    return centres[label] + rng.normal(size=20), np.arange(4) == label


@pytest.mark.parametrize("pooling", [None, 20.0])
def test_clouds_of_many_rows_have_the_true_centres_shapes_and_shares(pooling):
    rng, shares = np.random.default_rng(0), np.array([0.2, 0.3, 0.5])
    centres, roots = rng.normal(3, 1, (3, 2)), np.eye(2) + 0.4 * rng.normal(size=(3, 2, 2))
    roots = roots if pooling else roots[[0, 0, 0]]
    drawn = rng.choice(3, 60_000, p=shares)
    rows = centres[drawn] + np.matvec(roots[drawn], rng.normal(size=(60_000, 2)))
    clouds = fit_clouds(rows, np.eye(3)[drawn], np.arange(2), 1.0, pooling)
    true = [
        multivariate_t(c, r @ r.T, 8).logpdf(rows[:50]) for c, r in zip(centres, roots, strict=True)
    ]
    expected = softmax(np.transpose(true) + np.log(shares), 1)
    assert softmax(clouds.scores(rows[:50]), 1) == pytest.approx(expected, abs=0.02)


def test_the_weights_are_found_from_right_and_wrong_guesses():
    rng, true = np.random.default_rng(0), np.array([1.0, 0.05, 2.0])
    said = rng.normal(size=(5000, 3, 4))
    right = (true @ said + rng.gumbel(size=(5000, 4))).argmax(1)
    guesses = rng.integers(4, size=5000)
    possible = (np.arange(4) == guesses[:, None]) == (guesses == right)[:, None]
    weights = np.ones(3)
    for _ in range(5):
        weights = labels.weigh(said, possible, weights)
    assert weights == pytest.approx(true, abs=0.15)


def test_the_theory_saves_mistakes_where_it_holds(monkeypatch):
    def mistakes():
        runs = [(Learner(KernelEstimator(arms=4), seed=seed), seed) for seed in range(6)]
        return sum(play(learner, 120, clustered, seed) for learner, seed in runs)

    ours = mistakes()
    monkeypatch.setattr(labels, "MOST_LABELS", 0)
    assert ours < 0.85 * mistakes()


@pytest.mark.parametrize("rates", [[0.03, 0.04], [0.85, 0.9], [0.5, 0.6, 0.55]])
def test_rates_that_do_not_add_up_to_one_are_learned_as_they_are(rates):
    learner = Learner(KernelEstimator(arms=len(rates)), seed=0, guardrails={"floor": 0.1})
    play(learner, 900, lambda rng: ([rng.random()], rng.random(len(rates)) < rates))
    assert not learner.estimator.regression.clouds
    assert learner.estimator.predict([0.5]).means == pytest.approx(rates, abs=0.1)


@pytest.mark.parametrize("event", ["other reward", "revision"])
def test_what_the_theory_cannot_hold_ends_it(event):
    learner, context = Learner(KernelEstimator(arms=4), seed=0), np.zeros(20)
    play(learner, 100, clustered)
    assert learner.estimator.predict(context).means.sum() == pytest.approx(1, abs=1e-3)
    learner.update(decision := learner.decide(context), 0.5 if event == "other reward" else 0)
    if event == "revision":
        learner.revise(decision.key, 1)
    play(learner, 50, clustered, 1)
    assert not learner.estimator.regression.clouds


def test_it_goes_on_exactly_after_a_save_and_takes_new_arms_and_features(tmp_path):
    def named(rng):
        x, rewards = clustered(rng)
        return {f"x{j}": value for j, value in enumerate(x)}, rewards

    def later(rng):
        context, rewards = named(rng)
        new = rng.random() < 0.3
        return context | {"x0": 9.0, "new": "yes"} if new else context, [
            *(rewards * (not new)),
            new,
        ]

    first = Learner(KernelEstimator(arms=4), seed=0)
    play(first, 77, named)
    first.save(tmp_path / "state")
    second, probe = Learner.load(tmp_path / "state"), {"x0": 9.0, "new": "yes"}
    for learner in (first, second):
        play(learner, 2, named, 1)
        learner.add_arm(4)
        play(learner, 100, later, 2)
    means = first.estimator.predict(probe).means
    assert means.tolist() == second.estimator.predict(probe).means.tolist()
    assert means[4] > 0.7
    assert first.estimator.regression.clouds
