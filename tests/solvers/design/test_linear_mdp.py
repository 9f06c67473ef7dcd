import numpy as np
import pytest

import gapweight
from tests.solvers.checks import assert_budget_is_met, assert_is_distribution, assert_refused, climb
from tests.solvers.design.episodes import (
    World,
    assert_explores,
    linear_world,
    payoff,
    random_linear_world,
    within_theorem,
)

STRATEGIES = ["pc_igw", "pc_igw_theory"]


def decide(model, gamma, **fields):
    return gapweight.decide(model, gamma=gamma, include=["policies"], key="k", **fields)


def assert_spans(world, features, decision, every_policy):
    """The reply describes its policies truly, and they explore for each of `every_policy`."""
    played = world.randomised(decision.policies)
    assert decision.optimal_value == pytest.approx(world.best_value())
    np.testing.assert_allclose(decision.gaps, world.best_value() - world.values(played), atol=1e-12)
    assert decision.gaps[0] == 0
    assert np.array_equal(decision.choice.policy, decision.policies[decision.choice.index])
    visits = world.visits(played)
    assert len(np.unique(visits.reshape(len(visits), -1), axis=0)) == len(visits)
    factors = [
        np.einsum("nhsa,sad->nhd", v, features) for v in (visits, world.visits(every_policy))
    ]
    return assert_explores(decision, *factors, world.best_value() - world.values(every_policy))


@pytest.mark.parametrize(
    ("strategy", "gamma"), [("pc_igw", 100), ("pc_igw", 1e4), ("pc_igw_theory", 1e6)]
)
@pytest.mark.parametrize("noise", [0, 1e-4])
def test_no_linear_mdp_beats_the_certificate(noise, strategy, gamma):
    rng = np.random.default_rng(0)
    features, numbers, world = random_linear_world(rng, 4, 3, 3, 3)
    moves = (1 - noise) * world.transitions + noise * rng.dirichlet(np.ones(4), (4, 3))
    estimate = world._replace(transitions=moves)
    decision = decide(estimate.model(features), gamma, strategy=strategy)
    played = estimate.randomised(decision.policies)

    def adversary(numbers):
        return payoff(linear_world(features, numbers, world.initial, 3), estimate, played, decision)

    assert climb(adversary, numbers, rng) <= decision.certificate.value < 1


@pytest.mark.parametrize("error", [1e-3, 0.2, 0.7])
def test_an_estimate_that_is_not_linear_gets_no_false_certificate(error):
    """The last action is the best, but the estimate is wrong there and nowhere else."""
    features = np.array([[[1, 0], [0, 1], [0.5 + error / 4, 0.5 + error / 4]]])
    truth = World(np.ones((1, 3, 1)), features @ [0.7, 0.7], np.ones(1), 1)
    estimate = truth._replace(chances=truth.chances - [0, 0, error])
    decision = decide(estimate.model(features), 1e5)
    lost = payoff(truth, estimate, estimate.randomised(decision.policies), decision)
    assert 3 / decision.eta < lost <= decision.certificate.value


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("gamma", [1, 300, 1e5, 1e8])
@pytest.mark.parametrize("seed", range(3))
def test_the_spanners_explore_for_every_policy(seed, gamma, strategy):
    features, _, world = random_linear_world(np.random.default_rng(seed), 3, 2, 3, 3)
    decision = decide(world.model(features), gamma, strategy=strategy)
    reached = assert_spans(world, features, decision, world.every_policy())
    assert 3**2 * (1 - 1e-9) <= reached <= 2**2 * 3**2  # Fact 7.4 with C squared.
    assert within_theorem(decision)
    assert decision.certificate.gamma == gamma or decision.eta == gamma / (3 * 3)


@pytest.mark.parametrize("gamma", [10, 1e5])
@pytest.mark.parametrize("is_linear", [True, False])
def test_larger_mdps_with_and_without_thin_factors(is_linear, gamma):
    rng = np.random.default_rng(3)
    features, _, world = random_linear_world(rng, 40, 3, 4, 4)
    if not is_linear:
        world = world._replace(transitions=rng.dirichlet(np.full(40, 0.1), (40, 3)))
    decision = decide(world.model(features), gamma)
    changed = np.repeat(decision.policies, 50, axis=0)
    where = rng.random(changed.shape) < rng.random((len(changed), 1, 1)) ** 3
    changed[where] = rng.integers(0, 3, where.sum())
    assert_spans(world, features, decision, world.randomised(changed))
    assert within_theorem(decision) if is_linear else decision.certificate.value == 1


def test_one_hot_features_reproduce_inverse_gap_weighting():
    world = World(np.ones((1, 4, 1)), np.array([[0.2, 0.9, 0.5, 0.4]]), np.ones(1), 1)
    decision = decide(world.model(np.eye(4)[None]), 80)
    assert sorted(decision.policies.ravel()) == [0, 1, 2, 3]
    lam = (1 / 8 + (decision.gaps == 0) / 2) / decision.probabilities - 20 * decision.gaps
    assert lam == pytest.approx(lam[0])


def chain(states):
    """Action 1 moves along a chain, and action 0 goes back to its start."""
    moves = np.zeros((states, 2, states))
    moves[:, 0, 0] = moves[range(states), 1, np.minimum(np.arange(states) + 1, states - 1)] = 1
    world = World(moves, np.tile([0.1, 0], (states, 1)), np.eye(states)[0], 4)
    return world, np.eye(2 * states).reshape(states, 2, -1)


def test_only_the_span_that_policies_reach_counts():
    world, features = chain(30)
    decision = decide(world.model(features), 1e4)
    visited = world.visits(world.randomised(decision.policies)).max(axis=0)
    assert [int(step.sum()) for step in visited] == [2, 4, 6, 8]
    assert decision.certificate.gamma / (3 * 4**3 * decision.eta) <= 4 * 8**2
    assert within_theorem(decision)


def test_sparse_and_stepwise_forms_give_the_same_answer():
    world, features = chain(30)
    model = world.model(features)
    state, action, following = world.transitions.nonzero()
    columns = {"state": state, "action": action, "next": following, "probability": np.ones(60)}
    stepwise = {name: np.stack([model[name]] * 4) for name in ("transitions", "rewards")}
    assert decide(model | {"transitions": columns}, 500) == decide(model, 500)
    assert decide(model | stepwise, 500) == decide(model, 500)


def test_a_misfit_at_one_step_is_found():
    rng = np.random.default_rng(4)
    features, _, world = random_linear_world(rng, 5, 2, 2, 3)
    for step, fits in enumerate([False, False, True]):  # Nothing follows the last step.
        moves = np.stack([world.transitions] * 3)
        moves[step] = rng.dirichlet(np.ones(5), (5, 2))
        decision = decide(world.model(features, transitions=moves), 1e4)
        assert within_theorem(decision) == fits


def test_terminal_states_and_unavailable_actions_are_not_read():
    features, _, world = random_linear_world(np.random.default_rng(5), 4, 3, 3, 3)
    available = np.ones((4, 3), bool)
    available[1, 0] = False
    model = world.model(features, available=available, terminal=[3])
    decision = decide(model, 1e4)
    assert (decision.policies[:, :, 1] != 0).all()
    assert within_theorem(decision)
    features = features.copy()
    features[3], features[1, 0] = 1e9, -5
    assert decide(model | {"features": features}, 1e4) == decision


@pytest.mark.parametrize("fields", [{"terminal": [0, 1]}, {"features": np.zeros((2, 2, 3))}])
def test_with_nothing_to_learn_the_greedy_policy_is_played(fields):
    features, _, world = random_linear_world(np.random.default_rng(6), 2, 2, 2, 2)
    assert decide(world.model(features) | fields, 10).probabilities.tolist() == [1]


def test_collinear_and_badly_scaled_features_explore_the_same_span():
    rng = np.random.default_rng(7)
    features, _, world = random_linear_world(rng, 3, 2, 3, 3)
    wide = features @ rng.normal(size=(3, 20)) * np.logspace(-200, 90, 20)
    decision = decide(world.model(wide), 1e4)
    assert assert_spans(world, features, decision, world.every_policy()) <= 4 * 3**2
    assert within_theorem(decision)


def test_costs_come_back_in_their_own_sign():
    features, _, world = random_linear_world(np.random.default_rng(8), 3, 2, 2, 2)
    model = world.model(features)
    costs = decide(model | {"rewards": -model["rewards"]}, 50, objective="minimize")
    assert costs.optimal_value == pytest.approx(-world.best_value())
    assert np.array_equal(costs.probabilities, decide(model, 50).probabilities)


def test_certificates_need_a_range_that_holds_the_estimate():
    features, _, world = random_linear_world(np.random.default_rng(8), 3, 2, 2, 2)
    assert decide(world.model(features, return_range=None), 1e9).certificate.value is None
    assert decide(world.model(features, return_range=1e-3), 1e9).certificate.value == 1e-3


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_regret_budget(strategy):
    features, _, world = random_linear_world(np.random.default_rng(9), 6, 3, 3, 3)
    found = assert_budget_is_met(world.model(features), 1e-3, strategy=strategy)
    assert found.expected_gap > 0.7e-3


def test_extreme_numbers_give_distributions():
    rng = np.random.default_rng(10)
    for _ in range(100):
        features, _, world = random_linear_world(rng, *rng.integers(1, 5, 4).tolist())
        model = world.model(
            features * 10 ** rng.uniform(-300, 99, features.shape[2]),
            rewards=world.chances * 10 ** rng.uniform(-300, 99),
            return_range=10 ** rng.uniform(-100, 100),
        )
        gamma, strategy = 10 ** rng.uniform(-100, 100), STRATEGIES[rng.integers(2)]
        assert_is_distribution(decide(model, gamma, strategy=strategy))


@pytest.mark.parametrize(
    ("model", "fields", "loc", "words"),
    [
        ({"features": np.ones((2, 3, 1))}, {}, ("model", "features"), "[2][2][1]"),
        ({"cost_limit": 1}, {}, ("model", "cost_limit"), "unknown field"),
        ({"horizon": 100_000}, {}, ("model",), "limit"),
        ({"return_range": None}, {"strategy": "pc_igw_theory"}, ("model", "return_range"), "need"),
        ({}, {"solver": "lp"}, ("solver",), "does not apply"),
        ({}, {"include": ["cover"]}, ("include", 0), "policies"),
        ({}, {"guardrails": {"excluded": [0]}}, ("guardrails", "excluded"), "does not apply"),
    ],
)
def test_refusals(model, fields, loc, words):
    features, _, world = random_linear_world(np.random.default_rng(0), 2, 2, 2, 2)
    assert_refused(loc, words, model=world.model(features) | model, gamma=1, **fields)


def test_the_work_limit_knows_that_linear_transitions_are_cheap():
    rng = np.random.default_rng(0)
    features = rng.dirichlet(np.ones(8), (400, 3))
    moves = features @ rng.dirichlet(np.ones(400), 8)
    moves[0] = 0
    model = {"kind": "linear_mdp", "horizon": 25, "features": features, "transitions": moves}
    model |= {"rewards": features[..., 0], "initial": 1, "terminal": [0]}
    limits = gapweight.Limits(work=2e9)
    assert_is_distribution(gapweight.decide(model, gamma=100, limits=limits))
    moves[1, 0] = moves[1, 1]
    with pytest.raises(gapweight.InvalidRequest, match="work limit"):
        gapweight.decide(model, gamma=100, limits=limits)
