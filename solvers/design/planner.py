"""A planner for an MDP with features, and how far that MDP is from linear in them.

The factor X_h of a policy is its expected feature at step h. To maximise <θ, X_h> - price·gap,
act greedily after step h, and run backward induction before it on the rewards -price·Δ, where Δ
is each action's shortfall. All the directions of one call share each matrix product.
"""

import math
from collections.abc import Hashable, Iterator
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gapweight.solvers.compiled import Floats, Ints, kernel
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.span import whiten
from gapweight.solvers.design.spanner import Found, Misfit, Search
from gapweight.solvers.mdp.matrices import layer_matrix
from gapweight.solvers.mdp.planning import MDP, Plan, occupancy, plan

Matrix = Floats | csr_array
Actions = NDArray[np.int32]

_ROUND_OFF = 1e-12
_LEAST_CHANCE = 1e-15  # A product of factors leaves this much where there should be 0.
_BLOCK_NUMBERS = 65_536


class Layer(NamedTuple):
    """One step's transitions [S·A][S]."""

    factors: tuple[Matrix, ...]
    """Their product. Linear transitions have two thin factors, which are quicker to apply."""
    misfit: float
    """The largest L1 distance of a row from its least-squares fit, or any number over ½."""


class MDPPlanner:
    """A `spanner.Planner`. Its policies are the bytes of [H][S] tables of int32 actions."""

    def __init__(self, mdp: MDP, best: Plan, features: Floats, deadline: Deadline) -> None:
        self.mdp, self.best, self.deadline = mdp, best, deadline
        used = mdp.available.reshape(-1)
        white = np.zeros((0, 0))
        if used.any():
            white = whiten(features.reshape(len(used), -1)[used], False, deadline)
        self.horizon, self.dimension = mdp.horizon, white.shape[1]
        self.features = np.zeros((len(used), self.dimension))
        self.features[used] = white
        self.fit = np.linalg.solve(white.T @ white, self.features.T)
        """[d][S·A]: takes a function of state and action to its least-squares coefficients."""
        self.layers = [self._layer(h) for h in range(min(mdp.layers, mdp.horizon - 1))]
        self.table = best.policy.astype(np.int32)
        self.arrivals = occupancy(mdp, best.policy, deadline)
        """[H][S]: where the greedy policy acts."""

    def misfit(self, return_range: float) -> Misfit:
        """ε_h bounds how far r_h + P_h·V is from linear, for any values V."""
        rewards = self.mdp.rewards.reshape(-1, len(self.features))
        errors = np.abs(rewards - rewards @ self.fit.T @ self.features.T).max(axis=1)
        errors[errors <= _ROUND_OFF * np.abs(rewards).max()] = 0.0
        moves = math.fsum(self._at(h).misfit for h in range(self.horizon - 1))
        widest_gap = self.best.value + plan(self.mdp, -self.mdp.rewards, self.deadline).value
        return Misfit(
            float(errors.mean()) * self.horizon + return_range * moves, max(widest_gap, 0.0)
        )

    def greedy(self, step: int) -> Found:
        features = self.arrivals[step] @ self.features[self._greedy_pairs(step)]
        return Found(features[None], np.zeros(1), lambda _: self.table.tobytes())

    def searches(self) -> list[Search]:
        """Leave the greedy policy at the step itself, and then at any step up to it."""
        return [partial(self._search, 1), partial(self._search, self.horizon)]

    def tables(self, policies: list[Hashable]) -> Actions:
        """[n][H][S] actions."""
        packed = b"".join(cast(list[bytes], policies))
        return np.frombuffer(packed, np.int32).reshape(len(policies), *self.table.shape)

    def measured(self, policies: list[Hashable], p: Floats) -> Iterator[tuple[Floats, Floats]]:
        """An episode shows each state and action that it visits, not only their mean feature."""
        mass = self.arrivals[0][:, None] * p
        visits, gaps = np.empty((len(self.features), len(p))), np.zeros(len(p))
        for h, actions in enumerate(self.tables(policies).transpose(1, 2, 0)):
            self.deadline.check()
            if h:
                mass = self._advance(h - 1, visits)
            _act(
                mass,
                0.0,
                self.best.shortfalls[h],
                self.best.policy[h],
                actions.copy(),
                visits,
                gaps,
            )
            yield self.features, visits.sum(axis=1)

    def most(self, bonuses: Floats) -> float:
        shortfalls = np.where(self.mdp.available, self.best.shortfalls, 0.0)
        gains = np.minimum(bonuses, 1e250).reshape(self.mdp.shape) - shortfalls
        return plan(self.mdp, gains, self.deadline).value

    def _advance(self, step: int, visits: Floats) -> Floats:
        """[S][n]: where visits [S·A][n] lead."""
        for factor in self._at(step).factors:
            visits = factor.T @ visits
        return visits

    def _search(self, depth: int, step: int, directions: Floats, prices: Floats) -> Found:
        steps = range(max(step + 1 - depth, 0), step + 1)
        size = max(_BLOCK_NUMBERS // len(self.features), 64)
        blocks = [slice(start, start + size) for start in range(0, len(prices), size)]
        routes = [self._induct(steps, directions[block], prices[block]) for block in blocks]
        features, gaps = zip(*(self._follow(steps, route) for route in routes), strict=True)

        def policy(index: int) -> bytes:
            table = self.table.copy()
            table[steps.start : steps.stop] = routes[index // size][:, :, index % size]
            return table.tobytes()

        return Found(np.concatenate(features), np.concatenate(gaps), policy)

    def _induct(self, steps: range, directions: Floats, prices: Floats) -> Actions:
        """[steps][S][n]: the best actions for each direction."""
        routes = np.empty((len(steps), len(self.mdp.initial), len(prices)), np.int32)
        ahead, values = self.features @ directions.T, np.empty(routes.shape[1:])
        ties = 1e-14 * np.abs(directions).sum(axis=1)
        for h, actions in zip(reversed(steps), routes[::-1], strict=True):
            self.deadline.check()
            shortfalls, greedy = self.best.shortfalls[h], self.best.policy[h]
            _choose(ahead, shortfalls, greedy, prices, ties, actions, values)
            ahead = values
            for factor in reversed(self._at(h - 1).factors if h > steps.start else ()):
                ahead = factor @ ahead
        return routes

    def _follow(self, steps: range, routes: Actions) -> tuple[Floats, Floats]:
        """The routes' features [n][d] at the last step, and their gaps [n].

        Where a route cannot arrive, its action becomes the greedy one.
        """
        count = routes.shape[2]
        mass, least = np.repeat(self.arrivals[steps.start][:, None], count, axis=1), 0.0
        visits, gaps = np.empty((len(self.features), count)), np.zeros(count)
        for h, actions in zip(steps, routes, strict=True):
            self.deadline.check()
            if h > steps.start:
                mass = self._advance(h - 1, visits)
                least = _LEAST_CHANCE * (len(self._at(h - 1).factors) - 1)
            _act(mass, least, self.best.shortfalls[h], self.best.policy[h], actions, visits, gaps)
        return visits.T @ self.features, gaps

    def _greedy_pairs(self, step: int) -> Ints:
        _, states, actions = self.mdp.shape
        pairs: Ints = np.arange(states) * actions + self.best.policy[step]
        return pairs

    def _at(self, step: int) -> Layer:
        return self.layers[step % len(self.layers)]

    def _layer(self, index: int) -> Layer:
        moves = _transitions(self.mdp, index)
        measures = self.fit @ moves
        misfit = self._distance(moves, measures)
        if misfit > _ROUND_OFF:
            return Layer((moves,), misfit)
        thin = self.features.size + measures.size < moves.size
        return Layer((self.features, measures) if thin else (moves,), 0.0)

    def _distance(self, moves: Matrix, measures: Floats) -> float:
        """The misfit of `moves` from features·measures."""
        if isinstance(moves, csr_array):
            entered = np.unique(moves.indices)
            moves, measures = moves[:, entered], measures[:, entered]
        worst, size = 0.0, max(_BLOCK_NUMBERS // max(moves.shape[1], 1), 1)
        for start in range(0, moves.shape[0], size):
            self.deadline.check()
            block = slice(start, start + size)
            errors = moves[block] - self.features[block] @ measures
            worst = max(worst, float(np.abs(errors).sum(axis=1).max()))
            if worst > 0.5:  # The certificate is already the trivial one.
                break
        return worst


def _transitions(mdp: MDP, layer: int) -> Matrix:
    """Dense, where that is quicker to apply."""
    rows = layer_matrix(mdp, layer)
    cells = rows.shape[0] * rows.shape[1]
    if rows.nnz == cells:
        return rows.data.reshape(rows.shape)
    return rows.toarray() if rows.nnz > cells / 6 else rows


@kernel
def _choose(
    ahead: Floats,
    shortfalls: Floats,
    greedy: Ints,
    prices: Floats,
    ties: Floats,
    actions: Actions,
    values: Floats,
) -> None:
    """Fill actions and values [S][n] with the best of ahead [S·A][n] - price·shortfall [S][A].

    The greedy action stays unless another beats it by more than round-off.
    """
    states, width = shortfalls.shape
    for s in range(states):
        first = greedy[s]
        for i in range(len(prices)):
            actions[s, i], values[s, i] = first, ahead[s * width + first, i]
        for a in range(width):
            shortfall = shortfalls[s, a]
            if a != first and shortfall < np.inf:
                for i in range(len(prices)):
                    value = ahead[s * width + a, i] - prices[i] * shortfall
                    better = value > values[s, i] + ties[i]
                    actions[s, i] = a if better else actions[s, i]
                    values[s, i] = value if better else values[s, i]


@kernel
def _act(
    mass: Floats,
    least: float,
    shortfalls: Floats,
    greedy: Ints,
    actions: Actions,
    visits: Floats,
    gaps: Floats,
) -> None:
    """Fill visits [S·A][n] from the mass [S][n] in each state, and add the shortfalls to gaps."""
    states, width = shortfalls.shape
    for s in range(states):
        first = greedy[s]
        for i in range(len(gaps)):
            actions[s, i] = actions[s, i] if mass[s, i] > least else first
        for a in range(width):
            shortfall = shortfalls[s, a] if shortfalls[s, a] < np.inf else 0.0
            for i in range(len(gaps)):
                share = mass[s, i] if (actions[s, i] == a) & (mass[s, i] > least) else 0.0
                visits[s * width + a, i] = share
                gaps[i] += share * shortfall
