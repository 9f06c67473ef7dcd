"""Random MDPs, and slow, plain answers to hold the solvers to."""

import itertools

import numpy as np
from scipy.optimize import linprog


def random_model(seed, horizon=3, states=3, actions=2):
    """Seeds cycle through dense, sparse and deterministic rows, ties, steps and dead ends."""
    rng = np.random.default_rng(seed)
    steps = (horizon,) if seed % 2 else ()
    weights = rng.random((*steps, states, actions, states))
    if seed % 3:
        weights *= weights >= np.sort(weights)[..., -min(seed % 3, states), None]
    rewards = rng.normal(size=(*((horizon,) if seed % 4 > 1 else ()), states, actions))
    model = {
        "kind": "tabular_mdp",
        "horizon": horizon,
        "transitions": weights / weights.sum(-1, keepdims=True),
        "rewards": np.round(rewards) if seed % 5 == 0 else rewards,
        "initial": 0 if seed % 7 < 4 else rng.dirichlet(np.ones(states)),
    }
    if rng.random() < 0.4:
        model["available"] = rng.random((states, actions)) < 0.6
        model["available"][np.arange(states), rng.integers(actions, size=states)] = True
    if rng.random() < 0.4:
        model["terminal"] = [states - 1]
    return model


def as_sparse(model, rng):
    """The same model, with its entries shuffled and each sent as two halves."""
    table = model["transitions"]
    index = rng.permutation(np.tile(np.argwhere(table), (2, 1)))
    names = ("step", "state", "action", "next")[-table.ndim :]
    columns = dict(zip(names, index.T, strict=True))
    return {**model, "transitions": {**columns, "probability": table[tuple(index.T)] / 2}}


class Tables:
    """A dense model, with every table spelt out by step."""

    def __init__(self, model):
        states, actions = np.shape(model["rewards"])[-2:]
        self.shape = shape = model["horizon"], states, actions
        self.moves = np.broadcast_to(model["transitions"], (*shape, states))
        self.rewards = np.broadcast_to(model["rewards"], shape)
        self.costs = np.broadcast_to(model.get("costs", 0.0), shape)
        self.limit = model.get("cost_limit", 0.0)
        self.available = np.array(model.get("available", np.ones(shape[1:])), bool)
        self.available[model.get("terminal", [])] = False
        start = model["initial"]
        self.initial = np.eye(states)[start] if np.ndim(start) == 0 else np.array(start)

    def occupancy(self, policies):
        """[n][H][S][A] for [n][H][S] actions or [n][H][S][A] probabilities."""
        policies = np.eye(self.shape[2])[policies] if np.ndim(policies) == 3 else policies
        flows, mass = np.zeros(policies.shape), self.initial[None]
        for h in range(self.shape[0]):
            flows[:, h] = mass[:, :, None] * policies[:, h] * self.available
            mass = np.einsum("nsa,sat->nt", flows[:, h], self.moves[h])
        return flows

    def values(self, flows):
        return (flows * self.rewards).sum((1, 2, 3))

    def every_policy(self):
        options = [np.flatnonzero(row) if row.any() else [0] for row in self.available]
        policies = list(itertools.product(*options * self.shape[0]))
        return np.reshape(policies, (-1, *self.shape[:2]))

    def brute_force(self, eta):
        """The best value, and the best ratio for each triple, over all deterministic policies."""
        flows = self.occupancy(self.every_policy())
        values = self.values(flows)
        denominators = 2 * np.prod(self.shape) + eta * (values.max() - values)
        return values.max(), (flows / denominators[:, None, None, None]).max(0)

    def best_mixtures(self, eta):
        """The same under the cost limit, by LPs over mixtures of all deterministic policies."""
        flows = self.occupancy(self.every_policy())
        values, over = self.values(flows), [(flows * self.costs).sum((1, 2, 3)) - self.limit]
        best = -linprog(-values, over, [0], [np.ones(len(values))], [1]).fun
        scale = 2 * np.prod(self.shape)
        denominators = [1 + eta * (best - values) / scale]
        ratios = [
            -linprog(-visits, over, [0], denominators, [1]).fun / scale
            for visits in flows.reshape(len(flows), -1).T
        ]
        return best, np.reshape(ratios, self.shape)


def ratios(decision):
    member, occupancy = decision.cover.member, decision.cover.occupancy
    return occupancy / (2 * member.size + decision.eta * decision.gaps[member])


def check_reply(model, decision):
    """Everything in a reply follows from its policies, run on the request's own numbers."""
    tables = Tables(model)
    flows = tables.occupancy(decision.policies)
    gaps = decision.optimal_value - tables.values(flows)
    np.testing.assert_allclose(decision.gaps, gaps, atol=1e-10)
    assert decision.gaps[0] == 0
    member = decision.cover.member
    visits = np.where(member >= 0, np.take_along_axis(flows, member[None], 0)[0], 0)
    np.testing.assert_allclose(decision.cover.occupancy, visits, rtol=1e-9)
    assert ((member >= 0) == (visits > 0)).all()
    assert set(member.flat) | {-1, 0} == set(range(-1, len(gaps)))
    assert len(np.unique(flows.reshape(len(flows), -1), axis=0)) == len(flows)
    lam = 1 / decision.probabilities[0]
    np.testing.assert_allclose(decision.probabilities, 1 / (lam + decision.eta * decision.gaps))
    np.testing.assert_allclose(decision.expected_gap, decision.probabilities @ decision.gaps)
    choice = decision.choice
    drawn = choice.action_probabilities if "cost_limit" in model else choice.policy
    np.testing.assert_array_equal(drawn, decision.policies[choice.index])
    chances = (
        decision.policies if "cost_limit" in model else np.eye(member.shape[2])[decision.policies]
    )
    acting = tables.available.any(1)
    np.testing.assert_allclose((chances * tables.available).sum(3)[:, :, acting], 1)
