import numpy as np
import pytest

import gapweight
from gapweight import decide_with_oracle
from tests.solvers.design.episodes import assert_explores, random_linear_world, within_theorem


def search(values, factors):
    """An oracle that tries every policy, and names each by its position."""

    def oracle(theta, weight):
        assert weight >= 0
        best = int(np.argmax(np.tensordot(factors, theta) + weight * values))
        return best, values[best], factors[best]

    return oracle


@pytest.mark.parametrize("strategy", ["pc_igw", "pc_igw_theory"])
@pytest.mark.parametrize("gamma", [10, 1e4, 1e8])
def test_an_oracle_of_ones_own_explores_for_every_policy(gamma, strategy):
    features, _, world = random_linear_world(np.random.default_rng(0), 3, 2, 3, 3)
    policies = world.every_policy()
    values = world.values(policies)
    factors = np.einsum("nhsa,sad->nhd", world.visits(policies), features)
    found = decide_with_oracle(
        search(values, factors),
        horizon=3,
        dimension=3,
        gamma=gamma,
        strategy=strategy,
        return_range=1,
    )
    decision, gaps = found.decision, values.max() - values
    assert assert_explores(decision, factors[found.policies], factors, gaps) <= 4 * 3**2
    assert found.policies[0] == values.argmax()
    assert found.policy == found.policies[decision.choice.index]
    assert len(set(found.policies)) == len(found.policies)
    assert np.array_equal(decision.gaps, gaps[found.policies])
    assert decision.optimal_value == values.max()
    assert within_theorem(decision)


@pytest.mark.parametrize("eta", [0.1, 30, 1e6])
@pytest.mark.parametrize("seed", range(10))
def test_the_factor_reported_bounds_the_spanners_true_leverage(seed, eta):
    rng = np.random.default_rng(seed)
    values, factors = -(rng.random(400) ** 4), rng.standard_t(3, (400, 1, 5))
    found = decide_with_oracle(
        search(values, factors), horizon=1, dimension=5, gamma=5 * eta, return_range=1
    )
    shrunk = factors[:, 0] / np.sqrt(1 + eta * (values.max() - values))[:, None]
    spanner = found.policies[-5:]  # The greedy policy is first, whether or not it is a member.
    coefficients = np.abs(shrunk @ np.linalg.inv(shrunk[spanner])).max(axis=0)
    assert coefficients.max() <= 2
    assert 5 * coefficients @ coefficients <= found.decision.certificate.gamma / (3 * eta) + 1e-6


@pytest.mark.parametrize("scale", [1e-250, 1, 1e90])
def test_features_in_a_subspace_at_any_scale(scale):
    rng = np.random.default_rng(1)
    values, factors = rng.random(50), rng.normal(size=(50, 2, 2))
    wide = factors @ rng.normal(size=(2, 7)) * scale
    found = decide_with_oracle(
        search(values, wide), horizon=2, dimension=7, gamma=1e3, return_range=1
    )
    gaps = values.max() - values
    assert assert_explores(found.decision, factors[found.policies], factors, gaps) <= 4 * 2**2


def test_a_budget_a_key_and_forced_exploration():
    rng = np.random.default_rng(2)
    oracle = search(rng.random(50), rng.normal(size=(50, 2, 3)))
    fields = {"horizon": 2, "dimension": 3, "key": "k", "on_policy": False, "return_range": 1}
    found = decide_with_oracle(oracle, regret_budget=0.01, **fields)
    assert 0.005 < found.decision.expected_gap <= 0.01
    assert found.decision.alpha == pytest.approx(3 / found.decision.eta)
    assert decide_with_oracle(oracle, gamma=found.decision.gamma, **fields) == found


@pytest.mark.parametrize(
    ("oracle", "words"),
    [
        (None, "oracle: .*callable"),
        (lambda theta, weight: "policy", "must return a tuple"),
        (lambda theta, weight: (0, np.nan, [[1, 0]]), "oracle.value: must be a finite"),
        (lambda theta, weight: (0, 0.0, [[1, 0, 0]]), r"oracle.features: must be \[1\]\[2\]"),
        (lambda theta, weight: (0, -weight, [[1, 0]]), "must maximise"),
    ],
)
def test_a_faulty_oracle_is_refused(oracle, words):
    with pytest.raises(gapweight.InvalidRequest, match=words):
        decide_with_oracle(oracle, horizon=1, dimension=2, gamma=1)


def test_a_timeout_stops_the_calls():
    oracle = search(np.zeros(2), np.eye(2)[:, None])
    with pytest.raises(gapweight.DeadlineExceeded):
        decide_with_oracle(oracle, horizon=1, dimension=2, gamma=1, timeout=0)
