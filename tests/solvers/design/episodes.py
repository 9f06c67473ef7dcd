"""Tiny MDPs by brute force. Each step pays 1/H or nothing, so returns lie in [0, 1]."""

import itertools
from typing import NamedTuple

import numpy as np


class World(NamedTuple):
    transitions: np.ndarray  # [S][A][S]
    chances: np.ndarray  # [S][A], of being paid
    initial: np.ndarray
    horizon: int

    def model(self, features, **fields):
        return {
            "kind": "linear_mdp",
            "horizon": self.horizon,
            "transitions": self.transitions,
            "rewards": self.chances / self.horizon,
            "initial": self.initial,
            "features": features,
            "return_range": 1,
            **fields,
        }

    def every_policy(self):
        states, actions = self.chances.shape
        tables = itertools.product(range(actions), repeat=self.horizon * states)
        return self.randomised(np.reshape(list(tables), (-1, self.horizon, states)))

    def randomised(self, tables):
        return np.eye(self.chances.shape[1])[tables]

    def visits(self, policies):
        """[n][H][S][A], for policies of that shape."""
        mass, visits = self.initial[None], np.empty(policies.shape)
        for h in range(self.horizon):
            visits[:, h] = mass[:, :, None] * policies[:, h]
            mass = np.einsum("nsa,sat->nt", visits[:, h], self.transitions)
        return visits

    def values(self, policies):
        return np.einsum("nhsa,sa->n", self.visits(policies), self.chances) / self.horizon

    def best_value(self):
        values = np.zeros(len(self.initial))
        for _ in range(self.horizon):
            values = (self.chances / self.horizon + self.transitions @ values).max(axis=1)
        return self.initial @ values


def linear_world(features, numbers, initial, horizon):
    """The MDP that is linear in features on the simplex, for any numbers [d][S + 1]."""
    measures = np.abs(numbers[:, :-1]) + 1e-12
    measures /= measures.sum(axis=1, keepdims=True)
    chances = np.clip(features @ np.clip(numbers[:, -1], 0, 1), 0, 1)
    return World(features @ measures, chances, initial, horizon)


def random_linear_world(rng, states, actions, width, horizon):
    features = rng.dirichlet(np.full(width, 0.4), (states, actions))
    numbers, initial = rng.random((width, states + 1)) ** 2, rng.dirichlet(np.ones(states))
    return features, numbers, linear_world(features, numbers, initial, horizon)


def hellinger(truth, estimate, policies):
    """[n]: the squared Hellinger distance between the laws of a whole episode."""
    a, b = truth.chances, estimate.chances
    paid = np.sqrt(a * b) + np.sqrt((1 - a) * (1 - b))
    kernel = np.sqrt(truth.transitions * estimate.transitions) * paid[:, :, None]
    affinity = estimate.initial[None]
    for h in range(truth.horizon):
        affinity = np.einsum("nsa,sat->nt", affinity[:, :, None] * policies[:, h], kernel)
    return np.maximum(2 - 2 * affinity.sum(axis=1), 0)


def payoff(truth, estimate, policies, decision):
    """Regret - γ·divergence under the decision: what its certificate bounds."""
    played = decision.probabilities > 0
    p, policies = decision.probabilities[played], policies[played]
    divergence = p @ hellinger(truth, estimate, policies)
    return truth.best_value() - p @ truth.values(policies) - decision.certificate.gamma * divergence


def assert_explores(decision, played, factors, gaps):
    """The step that the proof turns on: X_h's leverage under p is at most 2·H·G·(1 + η·gap).

    `played` [n][H][d] has the factors of the decision's policies, and `factors` those of all.
    Returns G, which is read from the certificate's scale.
    """
    horizon = factors.shape[1]
    reached = decision.certificate.gamma / (3 * horizon**3 * decision.eta)
    for h in range(horizon):
        weighted = played[:, h] * np.sqrt(decision.probabilities)[:, None]
        mixtures = factors[:, h] @ np.linalg.pinv(weighted, rcond=1e-12)
        np.testing.assert_allclose(mixtures @ weighted, factors[:, h], atol=1e-8)
        bound = 2 * horizon * reached * (1 + decision.eta * gaps)
        assert ((mixtures**2).sum(axis=1) <= bound * (1 + 1e-6)).all()
    return reached


def within_theorem(decision):
    """Whether the value is between what the estimate itself loses and Theorem 7.2's bound."""
    return decision.expected_gap <= decision.certificate.value <= min(3 / decision.eta, 1)
