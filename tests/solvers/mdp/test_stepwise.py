"""`stepwise`, against the bandit solver, plain evaluation and the published draw."""

import numpy as np
import pytest

import gapweight
from gapweight.mdp.load import load_counts
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.draw import draw
from gapweight.solvers.mdp import stepwise
from tests.solvers.pc_igw.reference import Tables, random_model


def counted(seed, tries=5, horizon=3, states=4, actions=3):
    """A random MDP, and the counts of up to `tries` tries of each action in it."""
    truth, rng = random_model(seed, horizon, states, actions), np.random.default_rng(seed)
    moves = truth["transitions"]
    truth["rewards"] = rng.uniform(-1, 2, moves.shape[:-1])
    counts = rng.multinomial(rng.integers(tries // 10, tries, moves.shape[:-1]), moves)
    model = {"available": None, "terminal": None} | truth | {"reward_range": [-1, 2]}
    del model["transitions"]
    return truth, model | {"counts": counts}


def one_state(means, counts, **fields):
    model = {"kind": "tabular_mdp", "horizon": 1, "initial": 0, "reward_range": [0, 1]}
    model |= {"counts": np.reshape(counts, (1, -1, 1)), "rewards": [means]} | fields
    return gapweight.decide(model).choice.action_probabilities[0, 0]


@pytest.mark.parametrize("seed", range(12))
def test_each_step_and_state_is_the_bandit_of_its_box(seed):
    model = counted(seed, 100)[1]
    p = gapweight.decide(model).choice.action_probabilities
    boxes = stepwise.find_boxes(load_counts(gapweight.TabularMDP(**model), 1.0), Deadline())
    for place in map(tuple, np.argwhere(boxes.gammas > 0)):
        kept = boxes.means[place] > -np.inf
        means, reach = boxes.means[place][kept], boxes.reach[place][kept]
        box = {"kind": "bandit", "means": means, "lower": means - reach, "upper": means + reach}
        expected = gapweight.decide(box, gamma=boxes.gammas[place]).probabilities
        np.testing.assert_allclose(p[place][kept], expected, atol=1e-9)
        assert not p[place][~kept].any()


@pytest.mark.parametrize("seed", range(12))
def test_the_value_and_the_gap_are_those_of_the_plain_counts(seed):
    truth, model = counted(seed, 10, states=3, actions=2)
    decision, counts = gapweight.decide(model), model["counts"]
    tables = Tables(truth | {"transitions": counts / counts.sum(-1, keepdims=True)})
    best = tables.brute_force(1)[0]
    played = tables.values(tables.occupancy(decision.choice.action_probabilities[None]))[0]
    assert (decision.optimal_value, decision.expected_gap) == pytest.approx((best, best - played))


def test_an_untried_action_adds_nothing_to_the_value():
    model = {"kind": "tabular_mdp", "horizon": 2, "initial": 0, "reward_range": [0, 40]}
    decision = gapweight.decide(model | {"counts": [[[50], [0]]], "rewards": [[3, None]]})
    assert decision.optimal_value == 6
    untried = decision.choice.action_probabilities[:, 0, 1]
    assert decision.expected_gap == pytest.approx(3 * untried.sum())


def test_what_has_no_meaning_is_null():
    reply = gapweight.decide(counted(0)[1]).model_dump()
    assert reply["strategy"] == "stepwise"
    assert {reply[name] for name in ("probabilities", "gamma", "eta")} == {None}
    assert {reply["choice"][name] for name in ("index", "id", "propensity")} == {None}
    assert set(reply["certificate"].values()) == {None, False}


def test_each_entry_is_drawn_from_the_key_with_its_stated_chance():
    model = counted(1)[1]
    choices = [gapweight.decide(model, key=f"k{i}").choice for i in range(1000)]
    p, policies = choices[0].action_probabilities, np.array([each.policy for each in choices])
    for h, s in np.ndindex(3, 4):
        assert policies[0, h, s] == draw(f"k0/{h}/{s}", p[h, s])
    drawn = np.eye(3)[policies]
    np.testing.assert_allclose(drawn.mean(0), p, atol=0.06)
    rows = drawn[:, :, :, 0].reshape(1000, -1)
    assert abs(np.triu(np.cov(rows.T), 1)).max() < 0.04
    assert np.count_nonzero(rows.var(0) > 0.1) > 2


@pytest.mark.parametrize("seed", range(12))
def test_an_untried_action_has_a_share_and_ample_counts_play_well(seed):
    truth, model = counted(seed, 10**7)
    tables, decision = Tables(truth), gapweight.decide(model)
    best = gapweight.decide(truth, gamma=1).optimal_value
    flows = tables.occupancy(decision.choice.action_probabilities[None])
    assert best - tables.values(flows)[0] < 1e-2
    model["counts"][..., 1, :] = 0
    p = gapweight.decide(model).choice.action_probabilities
    assert (p[:, tables.available[:, 1], 1] > 0.1).all()


def test_earlier_steps_steer_towards_what_is_unknown():
    counts = np.zeros((4, 2, 4))
    counts[0, 0, 1] = counts[0, 1, 2] = counts[1, :, 3] = counts[2, 0, 3] = 1000
    model = {"kind": "tabular_mdp", "horizon": 2, "initial": 0, "terminal": [3], "counts": counts}
    model |= {"rewards": [[0, 0], [0.5, 0.5], [0.1, 0], [0, 0]], "reward_range": [0, 1]}
    assert gapweight.decide(model).choice.action_probabilities[0, 0, 1] > 0.5
    counts[2, 1, 3] = 1000
    assert gapweight.decide(model).choice.action_probabilities[0, 0, 1] == 0


def test_an_action_is_hoped_to_lead_where_its_neighbours_do():
    def hope(neighbour_leads_to):
        counts = np.zeros((4, 3, 4))
        counts[0, 0, [1, 3]], counts[0, 1, 3], counts[1:3, :, 3] = (300, 700), 8, 1000
        counts[0, 2, [neighbour_leads_to, 3]] = 1, 999
        rewards = np.repeat([[0], [0.1], [1], [0]], 3, 1)
        model = {"kind": "tabular_mdp", "horizon": 2, "initial": 0, "terminal": [3]}
        model |= {"counts": counts, "rewards": rewards, "reward_range": [0, 1]}
        seen = load_counts(gapweight.TabularMDP(**model), 1.0)
        return stepwise.find_boxes(seen, Deadline()).means[0, 0, 1] - seen.mdp.rewards[0, 0, 1]

    assert hope(2) > 1.1 * hope(1)


def test_noise_elsewhere_keeps_hope_for_a_state_that_has_never_paid():
    def hope(variance_elsewhere):
        model = {"kind": "tabular_mdp", "horizon": 1, "initial": 0, "reward_range": [0, 1]}
        model |= {"counts": np.full((2, 1, 2), 5), "rewards": [[0], [0.5]]}
        model["variances"] = [[0], [variance_elsewhere]]
        return load_counts(gapweight.TabularMDP(**model), 1.0).mdp.rewards[0, 0, 0]

    assert hope(0.25) > 2 * hope(0) > 0


def test_few_observations_give_no_certainty():
    assert one_state([2 / 3, 0.1], [3, 1000]).min() > 0
    assert one_state([0.1, 0.104, 0.098], [500] * 3).min() > 0.1
    assert one_state([0.5, 0.4], [1e6, 5], variances=[[0, 0]])[1] > 0
    lottery = {"variances": [[0, 0]], "reward_range": [-0.1, 10]}  # It wins one time in ten.
    assert one_state([0, -0.1], [1000, 20], **lottery)[1] > 0.1


@pytest.mark.parametrize("strategy", ["stepwise", "pc_igw"])
@pytest.mark.parametrize("unit", [1e-90, -1, 1e90])
def test_the_unit_of_rewards_changes_nothing(unit, strategy):
    model = counted(3, 30)[1]
    scaled = {"rewards": unit * model["rewards"], "reward_range": sorted([-unit, 2 * unit])}
    fields = {"key": "k", "strategy": strategy}
    plain = gapweight.decide(model, **fields)
    other = gapweight.decide(model | scaled, objective="minimize" if unit < 0 else None, **fields)
    np.testing.assert_array_equal(other.choice.policy, plain.choice.policy)
    assert other.optimal_value / unit == pytest.approx(plain.optimal_value)
    assert other.expected_gap / abs(unit) == pytest.approx(plain.expected_gap)


def test_a_sparse_mdp_of_100_000_states_is_answered():
    state, action = np.divmod(np.arange(200_000), 2)
    following = (state * 7 + action) % 100_000
    columns = {"state": state, "action": action, "next": following, "count": 1000 + 0 * state}
    model = {"kind": "tabular_mdp", "horizon": 5, "initial": 0, "reward_range": [0, 1]}
    decision = gapweight.decide(model | {"counts": columns | {"reward": action}})
    assert decision.choice.policy.all()
    assert decision.optimal_value == pytest.approx(5)


def test_the_even_spread_shrinks_where_nothing_has_been_noisy():
    def loser(variance):
        model = {"kind": "tabular_mdp", "horizon": 1, "initial": 0, "reward_range": [0, 1]}
        model |= {"counts": 5 * np.eye(30)[:, None].repeat(2, 1), "rewards": [[0.9, 0.1]] * 30}
        model["variances"] = [[0, 0]] + [[variance, variance]] * 29
        return gapweight.decide(model).choice.action_probabilities[0, 0, 1]

    assert loser(0.09) == pytest.approx(5 / 200 / 2)
    assert 0 < loser(0) < loser(0.09) / 10


def test_an_action_with_few_tries_borrows_its_neighbours_variance():
    def reach(variance_of_neighbour):
        model = {"kind": "tabular_mdp", "horizon": 1, "initial": 0, "reward_range": [0, 1]}
        model |= {"counts": [[[500], [2]]], "rewards": [[0.5, 0.4]]}
        model["variances"] = [[variance_of_neighbour, 0.001]]
        seen = load_counts(gapweight.TabularMDP(**model), 1.0)
        return stepwise.find_boxes(seen, Deadline()).reach[0, 0, 1]

    assert reach(0.25) > 1.5 * reach(0.001)


def test_hope_of_a_hidden_prize_thins_over_many_actions_and_returns_with_time():
    def hope(actions, tries_of_the_first):
        counts = np.full((1, actions, 1), 10)
        counts[0, 0] = tries_of_the_first
        model = {"kind": "tabular_mdp", "horizon": 1, "initial": 0, "reward_range": [0, 1]}
        model |= {"counts": counts, "rewards": np.zeros((1, actions))}
        return load_counts(gapweight.TabularMDP(**model), 1.0).mdp.rewards[0, 0, 1]

    assert hope(2, 10) > 5 * hope(200, 10) > 0
    assert hope(200, 10**7) > 5 * hope(200, 10)


@pytest.mark.parametrize(("horizon", "side"), [(1, 1), (6, 0), (500, -1)])
def test_quiet_boxes_lean_by_the_horizon_and_still_hold_the_mean(horizon, side):
    def lean(variance):
        model = {"kind": "tabular_mdp", "horizon": horizon, "initial": 0, "reward_range": [0, 1]}
        model |= {"counts": [[[900], [40], [0]]], "rewards": [[0.5, 0.4, None]]}
        seen = load_counts(gapweight.TabularMDP(**model, variances=[[variance] * 3]), 1.0)
        centres, reach, _ = (each[-1, 0] for each in stepwise.find_boxes(seen, Deadline()))
        assert centres[2] == centres.max()
        return ((centres - seen.mdp.rewards[0, 0]) / reach)[:2]

    assert lean(0.2) == pytest.approx(0, abs=1e-9)
    assert (np.sign(lean(0).round(9)) == side).all()
    assert (abs(lean(0)) < 0.9).all()


def test_an_untried_action_is_level_with_a_leader_that_has_been_lucky():
    model = {"kind": "tabular_mdp", "horizon": 1, "initial": 0, "reward_range": [0, 1]}
    model |= {"counts": [[[2], [0]]], "rewards": [[1, None]]}
    [centres] = stepwise.find_boxes(load_counts(gapweight.TabularMDP(**model), 1.0), Deadline())[0][
        0
    ]
    assert centres[1] >= centres[0] > 1
