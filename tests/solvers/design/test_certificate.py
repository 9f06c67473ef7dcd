"""The certificates of `bilinear` and `linear_mdp`, against adversaries and their own formula."""

import numpy as np
import pytest

import gapweight
from tests.solvers.checks import climb
from tests.solvers.design.episodes import linear_world, payoff, random_linear_world

PAIRS, START = np.eye(4).reshape(2, 2, 4), np.array([0.7, 0.3])


def listed(world, features, policies, **fields):
    factors = np.einsum("nhsa,sad->nhd", world.visits(policies), features)
    values = world.values(policies)
    return {"kind": "bilinear", "values": values, "factors": factors, "return_range": 1, **fields}


@pytest.mark.parametrize("form", ["linear_mdp", "on policy", "off policy"])
@pytest.mark.parametrize("gamma", [1e3, 1e5])
@pytest.mark.parametrize("seed", range(2))
def test_a_search_that_beats_greedy_play_does_not_beat_the_certificate(form, gamma, seed):
    """Off policy the factor is the chance of each state, and the estimation policy is uniform,
    which weights the Bellman error by A."""
    rng = np.random.default_rng(seed)
    numbers = rng.random((4, 3)) * [1, 1, 0.6]
    estimate = linear_world(PAIRS, numbers, START, 2)
    policies, states = estimate.every_policy(), np.repeat(np.eye(2)[:, None], 2, axis=1)
    if form == "linear_mdp":
        decision = gapweight.decide(estimate.model(PAIRS), gamma=gamma, include=["policies"])
        policies = estimate.randomised(decision.policies)
    elif form == "on policy":
        decision = gapweight.decide(listed(estimate, PAIRS, policies), gamma=gamma)
    else:
        model = listed(estimate, states, policies, on_policy=False, loss_bound=2)
        decision = gapweight.decide(model, gamma=gamma)
    point_mass = np.eye(len(policies))[estimate.values(policies).argmax()]
    greedy = decision.model_copy(update={"probabilities": point_mass})
    forced = (decision.alpha or 0) / 2

    def strongest(played, against):
        def gain(numbers):
            return payoff(linear_world(PAIRS, numbers, START, 2), estimate, played, against)

        paying = [np.where(np.arange(12).reshape(4, 3) == 3 * i + 2, 1, numbers) for i in range(4)]
        return max(climb(gain, start, rng, 150) for start in [numbers, max(paying, key=gain)])

    ours = strongest((1 - forced) * policies + forced / 2, decision)
    assert 0 < ours <= decision.certificate.value < strongest(policies, greedy)


@pytest.mark.parametrize("eta", [3, 100, 1e6])
@pytest.mark.parametrize("seed", range(3))
def test_the_value_is_the_formula_over_every_policy_or_more(seed, eta):
    """`bilinear` evaluates it, and `linear_mdp` bounds it without listing the policies."""
    features, _, world = random_linear_world(np.random.default_rng(seed), 3, 2, 3, 2)
    every = listed(world, features, world.every_policy())
    factors, gaps = every["factors"], every["values"].max() - every["values"]

    def formula(decision, moments, errors):
        leverage = np.einsum("nhi,hij,nhj->n", factors, np.linalg.inv(moments), factors)
        first = np.geomspace(0.005, 0.8, 400)[:, None] * decision.certificate.gamma
        kappa = 2 / (decision.certificate.gamma - first)
        bounds = errors**2 / (4 * first) + kappa * leverage - gaps
        return decision.expected_gap + bounds.max(axis=1).min()

    decision = gapweight.decide(every, gamma=6 * eta)
    least = formula(
        decision, np.einsum("n,nhi,nhj->hij", decision.probabilities, *[factors] * 2), 1
    )
    assert least * 0.999 <= decision.certificate.value <= least * 1.1
    decision = gapweight.decide(world.model(features), gamma=6 * eta, include=["policies"])
    visits = np.tensordot(
        decision.probabilities, world.visits(world.randomised(decision.policies)), 1
    )
    least = formula(decision, np.einsum("hsa,sai,saj->hij", visits, features, features), 2)
    assert least * 0.999 <= decision.certificate.value <= least * 2
