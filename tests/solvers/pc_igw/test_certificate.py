"""The certificate of a weighted cover, against an adversary and against Proposition 5.6."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize

import gapweight
from gapweight.mdp.load import load_mdp
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp import returns
from tests.solvers.pc_igw.reference import Tables, random_model


def coin_model(seed, horizon=2, states=2, actions=2):
    """Each step pays 0 or 1/H, so returns lie in [0, 1]."""
    rng = np.random.default_rng(seed)
    return {
        "kind": "tabular_mdp",
        "horizon": horizon,
        "transitions": rng.dirichlet(np.full(states, 0.5), (horizon, states, actions)),
        "rewards": rng.random((horizon, states, actions)) / horizon,
        "initial": rng.dirichlet(np.ones(states)),
        "return_range": 1.0,
    }


def strongest_attack(model, policies, p, gamma):
    """The most regret - γ·Hellinger² found, over the start, every move and every coin.

    A law is held by its square roots. For each policy in turn, the adversary climbs to make that
    policy the best, from the estimate and from a model where it pays all that it can.
    """
    estimate = Tables(model)
    horizon, states, _ = estimate.shape
    heads = horizon * estimate.rewards
    laws = estimate.initial, estimate.moves, np.stack([heads, 1 - heads], 3)
    roots, each = [np.sqrt(law) for law in laws], np.arange(states)
    cuts = np.cumsum([root.size for root in roots])[:-1]

    def scores(flat, best):
        parts = zip(np.split(flat, cuts, 1), roots, strict=True)
        parts = (abs(x).reshape(-1, *root.shape) for x, root in parts)
        start, moves, coins = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in parts)
        played = np.concatenate([best[None], policies])
        value = np.zeros((len(flat), len(played), states))
        overlap = value + 1
        for h in reversed(range(horizon)):
            move, coin = (x[:, h][:, each, played[:, h]] for x in (moves, coins))
            at = h, each, played[:, h]
            value = coin[..., 0] ** 2 / horizon + (move**2 * value[:, :, None]).sum(3)
            overlap = (move * roots[1][at] * overlap[:, :, None]).sum(3)
            overlap *= (coin * roots[2][at]).sum(3)
        value = (value * start[:, None] ** 2).sum(2)
        distance = 2 - 2 * (overlap * start[:, None] * roots[0]).sum(2)
        return value[:, 0] - (value[:, 1:] + gamma * distance[:, 1:]) @ p

    def loss_and_slope(x, best):
        steps = 1e-6 * np.eye(len(x))
        losses = -scores(np.vstack([x, x + steps, x - steps]), best)
        return losses[0], (losses[1 : len(x) + 1] - losses[len(x) + 1 :]) / 2e-6

    found = -np.inf
    for best in estimate.every_policy():
        generous = roots[2].copy()
        unplayed = (np.eye(2)[best] > np.eye(2)[policies].max(0)).nonzero()
        generous[unplayed] = 1, 1e-3
        start = np.concatenate([roots[0].ravel(), roots[1].ravel(), generous.ravel()])
        climb = minimize(loss_and_slope, start, (best,), jac=True, options={"maxiter": 40})
        found = max(found, -climb.fun)
    return found


@pytest.mark.parametrize(("seed", "gamma"), [(0, 30), (1, 300), (2, 1e4)])
def test_no_model_beats_the_certificate_though_one_beats_greedy_play(seed, gamma):
    model = coin_model(seed)
    decision = gapweight.decide(model, gamma=gamma, include=["policies"])
    value, at = decision.certificate.value, decision.certificate.gamma
    attack = strongest_attack(model, decision.policies, decision.probabilities, at)
    assert value / 2 < attack <= value
    assert strongest_attack(model, decision.policies[:1], np.ones(1), at) > value


@pytest.mark.parametrize("seed", range(20))
def test_the_bound_holds_with_the_exact_visits_of_every_policy(seed):
    """The step of the proof that rests on the cover, by brute force."""
    model = random_model(seed) | {"return_range": 50.0}
    decision = gapweight.decide(model, gamma=10.0 ** (seed % 5), include=["policies"])
    tables, certificate = Tables(model), decision.certificate
    visits = np.tensordot(decision.probabilities, tables.occupancy(decision.policies), 1)
    flows = tables.occupancy(tables.every_policy())
    roots = np.sqrt((flows**2 / np.maximum(visits, 1e-300)).sum((2, 3))).sum(1)
    gaps = decision.optimal_value - tables.values(flows)
    gains = 50.0**2 * (2 + roots) ** 2 / (4 * certificate.gamma) - gaps
    assert decision.expected_gap + gains.max() <= certificate.value * (1 + 1e-9)


def test_it_is_far_below_proposition_5_6():
    ratios = []
    for seed, shape in enumerate(itertools.product((2, 5), (2, 6), (2, 4))):
        for gamma in np.geomspace(1e2, 1e7, 6):
            certificate = gapweight.decide(coin_model(seed, *shape), gamma=gamma).certificate
            theorem = 95 * shape[0] ** 2 * np.prod(shape) / certificate.gamma
            ratios += [theorem / certificate.value] * bool(theorem < 1)
    assert min(ratios) > 4
    assert np.median(ratios) > 8


def test_both_strategies_are_certified_alike():
    model = random_model(0)
    assert gapweight.decide(model, gamma=1e6).certificate.value is None
    model["return_range"] = width = 30.0
    plain = gapweight.decide(model, gamma=1e3)
    scale = 21 * 9 * width**2 * 1e3
    assert (plain.eta, plain.certificate.gamma) == (1e3, scale)
    theory = gapweight.decide(model, gamma=scale, strategy="pc_igw_theory")
    assert theory.certificate == plain.certificate
    np.testing.assert_allclose(theory.probabilities, plain.probabilities)
    assert gapweight.decide(model, gamma=1e-3).certificate.value == width


@pytest.mark.parametrize("column", [False, True])
def test_a_rare_path_outside_the_range_leaves_only_the_range_certified(column):
    columns = {"state": [0, 0, 0, 1, 1], "action": [0, 1, 1, 0, 1], "next": [2, 1, 2, 2, 2]}
    columns["probability"] = [1, 1e-6, 1 - 1e-6, 1, 1]
    model = {"kind": "tabular_mdp", "horizon": 2, "initial": 0, "terminal": [2]}
    if column:
        model["transitions"] = columns | {"reward": [0.5, 6e5, 0, 0, 0]}
    else:
        model |= {"transitions": columns, "rewards": [[0.5, 0], [6e5, 6e5], [0, 0]]}
    assert gapweight.decide(model | {"return_range": 1}, gamma=1e3).certificate.value == 1
    assert gapweight.decide(model | {"return_range": 6e5}, gamma=1e3).certificate.value < 0.01


def test_a_reward_that_ends_the_episode_counts_once():
    columns = {"state": [0, 0, 0], "action": [0, 0, 1], "next": [0, 1, 1]}
    columns |= {"probability": [0.5, 0.5, 1], "reward": [0, 1, 0.2]}
    model = {"kind": "tabular_mdp", "horizon": 9, "transitions": columns, "initial": 0}
    model |= {"terminal": [1], "return_range": 1}
    assert gapweight.decide(model, gamma=1e4).certificate.value < 0.01


@pytest.mark.parametrize("seed", range(20))
def test_the_spread_is_that_of_the_listed_paths(seed):
    model = random_model(seed)
    tables = Tables(model)

    def totals(h, s):
        if h == 3 or not tables.available[s].any():
            return [0.0]
        moves = np.argwhere(tables.moves[h, s] * tables.available[s, :, None])
        return [tables.rewards[h, s, a] + rest for a, t in moves for rest in totals(h + 1, t)]

    paths = [total for s in np.flatnonzero(tables.initial) for total in totals(0, s)]
    mdp = load_mdp(gapweight.TabularMDP(**model), 1.0)
    assert returns.spread(mdp, None, Deadline()) == pytest.approx(np.ptp(paths))
