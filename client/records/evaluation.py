"""`evaluate`: what another policy would have earned on a log."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from gapweight.client.estimators.base import numbers
from gapweight.client.records.log import Logged, Source, choices, rewarded
from gapweight.errors import InvalidValue
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats, require, require_shape
from gapweight.solvers.off_policy import Evaluation, Step, Weights

_NO_STEPS = [Step(np.zeros(1), np.ones(1), 0)]


def evaluate(
    log: Source,
    policy: Any,
    *,
    name: str | None = None,
    missing_reward: float | None = None,
    reward_range: tuple[float, float] | None = None,
    confidence: float = 0.95,
) -> Evaluation:
    """The mean reward that `policy` would have had over the logged contexts, with an interval.

    Whatever the log cannot support widens the interval.

    Args:
        log: A log, a list of logs in the order written, or the URL of a store.
        policy: A function of the logged context, or its one answer for all of them. An answer is an
            arm's id (its index, where no id is a number), a probability for each arm in order, or a
            map from id to probability. For episodes it is a table: [H][S] actions, or [H][S][A]
            probabilities.
        name: The learner's name, in a store that holds several.
        missing_reward: Stands in for a reward that never came. By default its decision is left out.
        reward_range: The least and the most that a reward, or an episode's return, can be. By
            default the range seen.
        confidence: The chance that the interval holds the value.
    """
    if not 0 < numbers("confidence", confidence, 0) < 1:
        raise InvalidRequest.at(("confidence",), "must be between 0 and 1; 95 % is 0.95")
    weights, arms = Weights(), _Arms()
    for logged, reward in rewarded(log, name=name, missing_reward=missing_reward):
        if len(choices(logged.decision)) > 1:
            raise InvalidValue("`evaluate` takes one arm or one episode a decision, not slates")
        answer = policy(logged.context) if callable(policy) else policy
        choice = logged.decision.choice
        if choice.policy is None and choice.action_probabilities is None:
            weights.add([arms.step(logged, answer)], reward)
        else:
            weights.add(list(_episode(logged, answer)) or _NO_STEPS, reward)
    if not weights.rewards:
        raise InvalidValue("the log has no decision with a reward")
    arms.refuse_strangers()
    low, high = _range(np.array(weights.rewards), reward_range)
    result = weights.evaluate(low, high, confidence)
    # One amount, seen every time, says nothing of what else a reward could be.
    return result if low < high else result._replace(lower=-math.inf, upper=math.inf)


class _Arms:
    """Matches a policy's answers to the arms. One that a decision lacked is unsupported there."""

    def __init__(self) -> None:
        self.offered: set[Any] = set()
        self.lacked: dict[Any, None] = {}

    def step(self, logged: Logged, answer: Any) -> Step:
        ids, offered = logged.ids, logged.decision.probabilities
        self.offered.update(ids)
        if isinstance(answer, str | Real | np.bool_):
            if isinstance(answer, Integral) and all(isinstance(id, str) for id in ids):
                answer = dict(enumerate(ids)).get(int(answer), answer)
            answer = {answer: 1.0}
        if not hasattr(answer, "items"):
            wanted = _distributions(answer, 1)
            require_shape(wanted, ("policy",), "a probability for each arm", offered.shape)
            return Step(wanted, offered, logged.decision.choice.index)
        shares = dict(answer.items())
        shares = dict(zip(shares, _distributions(list(shares.values()), 1), strict=True))
        wanted = np.array([shares.pop(id, 0.0) for id in ids])
        self.lacked |= {id: None for id, share in shares.items() if share}
        return Step(wanted, offered, logged.decision.choice.index)

    def refuse_strangers(self) -> None:
        for id in self.lacked:
            if id not in self.offered:
                message = f"chose {id!r}, which is no arm of the log; ids match in case and type"
                raise InvalidRequest.at(("policy",), message)


def _episode(logged: Logged, answer: Any) -> Iterator[Step]:
    """Each step's propensity is its chance given the episode so far, over all the policies."""
    if logged.observation is None:
        if logged.reward is not None:
            raise InvalidValue(f"the episode {logged.decision.key!r} was logged without its steps")
        return
    tables, chances = _mixture(logged)
    wanted = numbers("policy", answer, 2, 3)
    shape = tables.shape[1:3]
    require_shape(
        wanted, ("policy",), "steps, states, and any actions", (*shape, *wanted.shape[2:])
    )
    if wanted.ndim == 3:
        wanted = _distributions(wanted, 3)
        actions = wanted.shape[2]
    else:
        require((wanted >= 0) & (wanted % 1 == 0), ("policy",), "must be an action's index")
        actions = int(wanted.max()) + 1
    known = tables.shape[3] if tables.ndim == 4 else int(tables.max()) + 1
    if tables.ndim == 4 and (actions > known or (wanted.ndim == 3 and actions < known)):
        raise InvalidRequest.at(("policy",), f"must be over the log's {known} actions", "shape")
    for step, (state, action) in enumerate(logged.observation[:, :2].astype(int).tolist()):
        each = _over_actions(tables[:, step, state], known)
        offered = chances @ each / chances.sum()
        if action >= known or not offered[action]:
            message = f"the episode {logged.decision.key!r} left its drawn policy at step {step}"
            raise InvalidValue(f"{message}, so the chance of its actions is unknown")
        yield Step(_over_actions(wanted[step, state][None], known)[0], offered, action)
        chances = chances * each[:, action]


def _mixture(logged: Logged) -> tuple[Floats, Floats]:
    """The policies that might have been run, as [n][H][S] or [n][H][S][A], and their chances.

    A log seldom lists PC-IGW's, so they are solved for again.
    """
    decision = logged.decision
    if decision.probabilities is None:
        return np.array([decision.choice.action_probabilities]), np.ones(1)
    if decision.policies is None:
        again = replace(logged, request=logged.request | {"include": ["policies"]}).replay()
        p, drawn = again.probabilities, decision.probabilities
        if p is None or p.shape != drawn.shape or not np.allclose(p, drawn, 1e-6, 1e-9):
            raise InvalidValue(
                f"the policies of {decision.key!r}, made by release {decision.version}, cannot be "
                'rebuilt; log them with include=["policies"], or use the strategy `stepwise`'
            )
        decision = again
    assert decision.policies is not None
    return decision.policies, logged.decision.probabilities


def _over_actions(entries: Floats, actions: int) -> Floats:
    """[n][A] probabilities, from [n] actions or from probabilities over any number of them."""
    if entries.ndim == 1:
        return np.equal.outer(entries, np.arange(actions)).astype(float)
    return np.pad(entries, ((0, 0), (0, max(actions - entries.shape[1], 0))))[:, :actions]


def _distributions(value: Any, rank: int) -> Floats:
    shares = numbers("policy", value, rank)
    require(shares >= 0, ("policy",), "must be a probability, at least 0")
    totals = shares.sum(-1)
    require(np.abs(totals - 1) < 1e-5, ("policy",), "must be probabilities that sum to 1")
    normalised: Floats = shares / totals[..., None]
    return normalised


def _range(rewards: Floats, given: Any) -> tuple[float, float]:
    least, most = float(rewards.min()), float(rewards.max())
    if given is None:
        return (0.0, 1.0) if {least, most} <= {0, 1} else (least, most)
    ends = numbers("reward_range", given, 1)
    require_shape(ends, ("reward_range",), "the least and the most", (2,))
    if not (ends[0] <= least and most <= ends[1] and ends[0] < ends[1]):
        message = f"must rise, and hold the logged rewards, which run from {least:g} to {most:g}"
        raise InvalidRequest.at(("reward_range",), message)
    return float(ends[0]), float(ends[1])
