"""Theorem 4.1 on real runs: regret is at most the summed certificates plus γ·Est.

Each round's regret and divergence are worked out here from the truth and the logged request.
"""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import gapweight
from gapweight.client import DecisionLog, Learner, SklearnEstimator, read_log
from gapweight.client.simulation.catalogue import random_mdp
from gapweight.client.simulation.environments import FixedArms, Logistic, Member
from gapweight.client.simulation.run import play
from gapweight.mdp.load import load_mdp
from gapweight.solvers.mdp.transitions import to_dense
from tests.client.estimators.visitors import Visitors


@pytest.fixture
def run(tmp_path):
    def run(problem, rounds, estimator=None, **options):
        with DecisionLog(tmp_path / "log") as log:
            learner = Learner(estimator or problem.estimator(), seed=0, log=log, **options)
            list(play(problem, learner, rounds, np.random.default_rng(0)))
        return list(read_log(tmp_path / "log"))

    return run


def terms(decision, gaps, divergences):
    """A round's expected regret, and its share of the bound."""
    p, certificate = decision.probabilities, decision.certificate
    return p @ gaps, certificate.value + certificate.gamma * (p @ divergences)


def assert_bounded(rounds):
    """The bound holds in every round, and so after any number of them."""
    regret, bound = np.transpose(rounds)
    assert regret.sum() > 0
    assert (regret <= bound + 1e-9).all()


def affinity(first, second):
    return np.sqrt(first * second) + np.sqrt((1 - first) * (1 - second))


@pytest.mark.parametrize("options", [{}, {"gamma": 30}, {"guardrails": {"floor": 0.03}}])
@pytest.mark.parametrize("delta", [None, 0.01])
def test_a_finite_class_under_hellinger(run, delta, options):
    models = np.random.default_rng(1).uniform(0.1, 0.9, (30, 5))
    truth, rounds, error = models[0], [], 0.0
    problem = Member({"models": models, "family": "bernoulli", "delta": delta}, 0)
    for logged in run(problem, 150, **options):
        model = logged.request["model"]
        hellinger = 2 - 2 * affinity(truth, np.dot(model["weights"], model["models"]))
        rounds.append(terms(logged.decision, truth.max() - truth, hellinger))
        error += logged.decision.probabilities @ hellinger
    assert_bounded(rounds)
    assert np.sum(rounds, 0)[1] < 150 * (truth.max() - truth.mean())  # It rules out random play.
    assert error <= np.log(30) + 2 * np.log(100)


def test_a_wrong_regressor_under_squared_error(run):
    problem, rounds = Logistic(np.random.default_rng(1).normal(size=(3, 3))), []
    for logged in run(problem, 300, SklearnEstimator(LinearRegression(), arms=3, dimension=2)):
        truth = 1 / (1 + np.exp(-problem.weights @ np.r_[1, logged.context]))
        errors = (truth - logged.request["model"]["means"]) ** 2
        rounds.append(terms(logged.decision, truth.max() - truth, errors))
    assert_bounded(rounds)


@pytest.mark.parametrize("features", [None, np.array([[0.0], [1.0], [3.0]])])
def test_intervals_in_the_rounds_when_they_hold_the_truth(run, features):
    truth, rounds = np.array([0.3, 0.35, 0.45]), []
    options = {"include": ["intervals"]} if features is None else {}
    for logged in run(FixedArms(truth, features=features), 1500, **options):
        box = dict(logged.decision.intervals or logged.request["model"])
        if ((box["lower"] <= truth) & (truth <= box["upper"])).all():
            rounds.append(terms(logged.decision, truth.max() - truth, (truth - box["means"]) ** 2))
    assert len(rounds) > 50
    assert_bounded(rounds)


def episode_terms(world, logged):
    """`terms` for an MDP with 0/1 rewards, with the Hellinger distance between its episodes."""
    model, policies = logged.request["model"], logged.decision.policies
    estimate = load_mdp(gapweight.TabularMDP(**model), 1.0)
    shared = np.sqrt(world.transitions * to_dense(estimate))
    shared *= affinity(world.rewards[..., 0], estimate.rewards)[..., None]
    overlaps = np.tile(np.sqrt(world.initial * estimate.initial), (len(policies), 1))
    for step in range(world.horizon):
        moves = shared[step % len(shared), np.arange(len(world.initial)), policies[:, step]]
        overlaps = np.einsum("ns,nst->nt", overlaps, moves)
    gaps = [world.regret(policy) for policy in policies]
    return terms(logged.decision, gaps, 2 - 2 * overlaps.sum(1))


def test_an_mdp_from_counts(run):
    world = random_mdp(np.random.default_rng(1), 3, 2, 3, 1.0)
    assert_bounded([episode_terms(world, each) for each in run(world, 50, include=["policies"])])


@pytest.mark.parametrize("hidden", [0, 1])
def test_an_mdp_that_differs_from_the_estimate_only_where_greedy_play_never_goes(run, hidden):
    """The bound is nearly tight when nothing is hidden, and needs exploring when something is."""
    world = random_mdp(np.random.default_rng(1), 3, 2, 3, 1.0)
    world.rewards[:] = [[0.5], [0.2]]
    model = {"kind": "tabular_mdp", "horizon": 3, "initial": 0, "return_range": 3}
    model |= {"transitions": world.transitions[0], "rewards": world.rewards[0, ..., 0].copy()}
    world.rewards[0, 1, 1] += 0.8 * hidden
    estimator = world.estimator()
    estimator.request = lambda context, key: {"model": model, "gamma": 1000}
    rounds = [episode_terms(world, each) for each in run(world, 1, estimator, include=["policies"])]
    assert_bounded(rounds)
    regret, bound = rounds[0]
    assert regret > (0.05 if hidden else 0.9 * bound)


@pytest.mark.parametrize("seed", range(3))
def test_an_mdp_that_depends_on_the_context(run, seed):
    visitors = Visitors(seed)
    logs = run(visitors, 60, include=["policies"])
    assert_bounded([episode_terms(visitors.world(each.context), each) for each in logs])
