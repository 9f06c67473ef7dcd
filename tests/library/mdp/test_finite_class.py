import itertools

import numpy as np
import pytest

import gapweight

HORIZON, STATES, ACTIONS = 3, 3, 2


def random_mdp(rng, by_step):
    steps = (HORIZON,) if by_step else ()
    moves = rng.dirichlet(np.ones(STATES), (*steps, STATES, ACTIONS))
    moves *= moves > 0.15
    return {
        "horizon": HORIZON,
        "transitions": moves / moves.sum(axis=-1, keepdims=True),
        "rewards": rng.random((*steps, STATES, ACTIONS)),
        "initial": rng.dirichlet(np.ones(STATES)),
        "terminal": [2],
    }


def episodes(mdp, policy):
    """The chance of every sequence of (state, action, 0/1 reward), found by enumeration."""
    moves = np.broadcast_to(mdp["transitions"], (HORIZON, STATES, ACTIONS, STATES))
    means = np.broadcast_to(mdp["rewards"], (HORIZON, STATES, ACTIONS))
    law, stack = {}, [((), s, chance) for s, chance in enumerate(mdp["initial"])]
    while stack:
        past, s, chance = stack.pop()
        h = len(past)
        if h == HORIZON or s == 2:
            law[past] = law.get(past, 0) + chance
            continue
        for a, r, after in itertools.product(range(ACTIONS), (0, 1), range(STATES)):
            step = policy[h, s, a] * abs(1 - r - means[h, s, a]) * moves[h, s, a, after]
            stack.append(((*past, (s, a, r)), after, chance * step))
    return law


def test_the_table_matches_enumerated_episodes():
    rng = np.random.default_rng(0)
    mdps, estimate = [random_mdp(rng, True), random_mdp(rng, False)], random_mdp(rng, False)
    policies = rng.dirichlet(np.ones(ACTIONS), (3, HORIZON, STATES))
    table = gapweight.table_from_mdps([*mdps, estimate], policies, estimate)
    for (m, mdp), (k, policy) in itertools.product(enumerate(mdps), enumerate(policies)):
        law, other = episodes(mdp, policy), episodes(estimate, policy)
        value = sum(chance * sum(step[2] for step in past) for past, chance in law.items())
        distance = sum((law[past] ** 0.5 - other[past] ** 0.5) ** 2 for past in law)
        assert table["models"][m, k] == pytest.approx(value)
        assert table["divergences"][m, k] == pytest.approx(distance)
    assert not table["divergences"][-1].any()
    assert table["estimate"] == pytest.approx(table["models"][-1])
    assert gapweight.decide(table, gamma=3).certificate.divergence == "hellinger"


def test_the_three_forms_of_a_policy_agree():
    rng = np.random.default_rng(1)
    mdp, estimate = random_mdp(rng, True), gapweight.TabularMDP(**random_mdp(rng, True))
    fixed = np.array([[0, 1, 0], [1, 1, 7]])  # What a policy does in a terminal state is not read.
    by_step = np.repeat(fixed[:, None], HORIZON, axis=1)
    forms = fixed.tolist(), by_step, np.eye(ACTIONS)[by_step % 2]
    first, *rest = (gapweight.table_from_mdps([mdp], x, estimate)["divergences"] for x in forms)
    assert all((first == other).all() for other in rest)


ONE = {"horizon": 2, "transitions": [[[1.0]]], "rewards": [[0.5]], "initial": 0}


@pytest.mark.parametrize(
    ("law", "distance"),
    [
        ({"reward_law": "gaussian", "sigma": 2}, 2 - 2 * np.exp(-2 / 8)),
        ({"reward_law": "deterministic"}, 2),
        ({"reward_law": "unobserved"}, 0),
    ],
)
def test_reward_laws(law, distance):
    table = gapweight.table_from_mdps([ONE | {"rewards": [[2.5]]}], [[0]], ONE, **law)
    assert table["divergences"][0, 0] == pytest.approx(distance)


COLUMNS = {"state": [0], "action": [0], "next": [0], "probability": [1], "reward": [1]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mdps": []}, "mdps: must be a list"),
        ({"mdps": [ONE, 3]}, r"mdps\[1\]: must be a `tabular_mdp`"),
        ({"mdps": [ONE | {"horizon": 3}]}, r"must have the horizon.*of the first MDP"),
        ({"mdps": [ONE | {"transitions": [[[0.5]]]}]}, r"mdps\[0\].transitions.*sum to 0.5"),
        ({"mdps": [ONE | {"transitions": COLUMNS, "rewards": None}]}, "unobserved"),
        ({"estimate": ONE | {"rewards": [[2]]}}, "estimate.rewards: must be from 0 to 1"),
        ({"policies": [[0], [1]]}, r"policies\[1\]\[0\]: must be an available action"),
        ({"policies": [[0, 0]]}, r"policies: must be \[1\]\[1\]"),
        ({"reward_law": "gaussian"}, "sigma: must be"),
        ({"sigma": 1}, "sigma: applies only"),
        ({"reward_law": "normal"}, "reward_law: must be one of"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(gapweight.InvalidRequest, match=message):
        gapweight.table_from_mdps(**{"mdps": [ONE], "policies": [[0]], "estimate": ONE} | change)


def test_the_bilinear_divergence_matches_enumerated_episodes():
    rng = np.random.default_rng(1)
    mdp, estimate = random_mdp(rng, True), random_mdp(rng, False)
    policies = rng.dirichlet(np.ones(ACTIONS), (3, HORIZON, STATES))
    table = gapweight.table_from_mdps([mdp, estimate], policies, estimate, divergence="bilinear")
    q, v = np.zeros((HORIZON, STATES, ACTIONS)), np.zeros((HORIZON + 1, STATES))
    for h in reversed(range(HORIZON)):
        q[h] = mdp["rewards"][h] + mdp["transitions"][h] @ v[h + 1]
        v[h, :2] = q[h, :2].max(axis=1)
    for k, policy in enumerate(policies):
        errors = np.zeros(HORIZON)
        for past, chance in episodes(estimate, policy).items():
            following = [step[0] for step in past[1:]] + [2]
            for h, (s, a, r) in enumerate(past):
                errors[h] += chance * (q[h, s, a] - r - v[h + 1, following[h]])
        assert table["divergences"][:, k] == pytest.approx([errors @ errors, 0], abs=1e-12)


@pytest.mark.parametrize("gamma", [1, 1e9])
def test_proposition_7_2_is_false_as_printed(gamma):
    """It claims a DEC of at most H·d/γ. No Bellman error shows where the reference never goes."""

    def moving_to(state, last_rewards):
        rewards = [np.zeros((2, 2)), [[1, 1], last_rewards]]
        transitions = np.tile(np.eye(2)[state], (2, 2, 1))
        return {"horizon": 2, "initial": 0, "transitions": transitions, "rewards": rewards}

    mdps, reference = [moving_to(1, [1, 0]), moving_to(1, [0, 1])], moving_to(0, [1, 1])
    table = gapweight.table_from_mdps(mdps, [[0, 0], [1, 1]], reference, divergence="bilinear")
    certificate = gapweight.decide(table, gamma=gamma).certificate
    assert not table["divergences"].any()
    assert (certificate.value, certificate.divergence) == (pytest.approx(0.5), "bilinear")
