"""Problems whose truth is known, so that a learner's regret can be measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from gapweight.client.estimators.base import Estimator
from gapweight.client.estimators.counts import CountEstimator
from gapweight.client.estimators.ridge import RidgeEstimator
from gapweight.client.estimators.tabular import TabularEstimator
from gapweight.client.estimators.vovk import VovkEstimator
from gapweight.schemas.fields.arrays import Bools, Floats, Ints
from gapweight.schemas.fields.guardrails import EVERYTHING, Scope
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.reply import Decision

Step = tuple[int, int, float, int]
Decide = Callable[..., Decision]


class Round(NamedTuple):
    """A decision, what the learner is told of it, and the expected reward that it gave up."""

    decision: Decision
    feedback: Any
    regret: float
    uniform_regret: float
    """What choosing at random would have given up."""


class Environment(Protocol):
    def estimator(self) -> Estimator:
        """A new estimator that suits it, and knows nothing of the truth."""

    def play(self, decide: Decide, rng: Generator) -> Round:
        """One round, in which `decide` is that of a `Learner`."""


@dataclass(frozen=True)
class FixedArms:
    """Rewards with means [K]: 0 or 1, or normal given their standard `deviations` [K]."""

    means: Floats
    deviations: Floats | None = None
    ids: Sequence[Id] | None = None
    features: Floats | None = None
    """[K][d], for a learner that takes the means to be linear in them."""
    sign: float = 1.0
    """-1 where the numbers are costs."""
    scope: Scope = EVERYTHING
    """The arms that are not excluded, and so count towards regret."""

    def estimator(self) -> Estimator:
        if self.features is None:
            return CountEstimator(self.ids or len(self.means))
        return RidgeEstimator(dimension=self.features.shape[1])

    def play(self, decide: Decide, rng: Generator) -> Round:
        decision = decide() if self.features is None else decide(self.features, ids=self.ids)
        arm: int = decision.choice.index
        if self.deviations is None:
            reward = float((rng.random() < self.means[arm]) == (self.sign > 0))
        else:
            reward = self.sign * rng.normal(self.means[arm], self.deviations[arm])
        return _round(decision, reward, self.sign * self.means, self.scope)


@dataclass(frozen=True)
class Logistic:
    """Clicks whose log-odds are weights [K][d + 1] times an intercept and d normal features."""

    weights: Floats

    def estimator(self) -> Estimator:
        return RidgeEstimator(arms=len(self.weights), dimension=self.weights.shape[1] - 1)

    def play(self, decide: Decide, rng: Generator) -> Round:
        context = rng.normal(size=self.weights.shape[1] - 1)
        rates = 1 / (1 + np.exp(-self.weights @ np.append(1.0, context)))
        decision = decide(context)
        return _round(decision, float(rng.random() < rates[decision.choice.index]), rates)


@dataclass(frozen=True)
class Member:
    """One model of a finite class. `arguments` are those of `VovkEstimator`."""

    arguments: dict[str, Any]
    truth: int
    scope: Scope = EVERYTHING

    def estimator(self) -> Estimator:
        return VovkEstimator(**self.arguments)

    def play(self, decide: Decide, rng: Generator) -> Round:
        law, family = self.arguments["models"][self.truth], self.arguments["family"]
        decision = decide()
        arm = decision.choice.index
        if family == "categorical":
            means = (law * self.arguments["outcome_rewards"]).sum(1) / law.sum(1)
            return _round(decision, _pick(law[arm], rng), means, self.scope)
        if family == "bernoulli":
            return _round(decision, float(rng.random() < law[arm]), law, self.scope)
        return _round(decision, rng.normal(law, self.arguments["sigma"])[arm], law, self.scope)


@dataclass(frozen=True)
class Episodes:
    """An MDP whose tables have one layer for all steps, or one for each."""

    horizon: int
    transitions: Floats
    """[L][S][A][S]"""
    rewards: Floats
    """What each transition pays, in any shape that broadcasts to theirs."""
    initial: Floats
    """[S]"""
    available: Bools
    """[S][A]. A state with no available action is terminal."""
    coins: bool = False
    """Whether `rewards` are the chances of a reward of 1."""

    def estimator(self, *, sampling: bool = False) -> TabularEstimator:
        layers, states, actions, _ = self.transitions.shape
        low, high = min(self.rewards.min(), 0.0), max(self.rewards.max(), 0.0)
        return TabularEstimator(
            states,
            actions,
            self.horizon,
            layered=layers > 1,
            reward_range=(0.0, 1.0) if self.coins or low == high else (low, high),
            available=self.available,
            terminal=np.flatnonzero(~self.available.any(1)).tolist(),
            sampling=sampling,
        )

    def play(self, decide: Decide, rng: Generator) -> Round:
        decision = decide()
        policy = decision.choice.policy
        assert policy is not None
        return Round(decision, self.episode(policy, rng), self.regret(policy), self._uniform_regret)

    def episode(self, policy: Ints, rng: Generator) -> list[Step]:
        """Run a policy [H][S]."""
        payments = np.broadcast_to(self.rewards, self.transitions.shape)
        steps, state = [], _pick(self.initial, rng)
        for step in range(self.horizon):
            action = int(policy[step, state])
            if not self.available[state, action]:
                break
            row = step % len(payments), state, action
            following = _pick(self.transitions[row], rng)
            paid = payments[row][following]
            steps.append(
                (state, action, float(rng.random() < paid if self.coins else paid), following)
            )
            state = following
        return steps

    def regret(self, policy: Ints) -> float:
        states = np.arange(len(self.initial))
        return self.best_value - self._value(lambda step, q: q[states, policy[step]])

    @cached_property
    def best_value(self) -> float:
        return self._value(lambda _, q: np.where(self.available, q, -np.inf).max(1))

    @cached_property
    def _uniform_regret(self) -> float:
        shares = self.available / np.maximum(self.available.sum(1, keepdims=True), 1)
        return self.best_value - self._value(lambda _, q: (shares * q).sum(1))

    @cached_property
    def _mean_rewards(self) -> Floats:
        return np.asarray((self.transitions * self.rewards).sum(3))

    def _value(self, act: Callable[[int, Floats], Floats]) -> float:
        """The expected return, where `act` gives the states' values from a step's Q [S][A]."""
        values, live = np.zeros(len(self.initial)), self.available.any(1)
        for step in reversed(range(self.horizon)):
            layer = step % len(self.transitions)
            q = self._mean_rewards[layer] + self.transitions[layer] @ values
            values = np.where(live, act(step, q), 0.0)
        return float(self.initial @ values)


def _round(decision: Decision, feedback: float, means: Floats, scope: Scope = EVERYTHING) -> Round:
    gaps = scope.select(means).max() - means
    uniform = float(scope.select(gaps).mean())
    return Round(decision, feedback, float(gaps[decision.choice.index]), uniform)


def _pick(chances: Floats, rng: Generator) -> int:
    totals = chances.cumsum()
    return int(totals.searchsorted(rng.random() * totals[-1], "right"))
