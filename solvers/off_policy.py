"""What another policy would have earned, from a log whose propensities may change with its past.

A decision is a path of steps, of which a bandit's has one. Its weight is the product of
π(action)/p(action), held under a ceiling τ at each step. The part of π that the ceiling cuts off,
or that p never plays, is lost. It is known from the probabilities, whatever was drawn, and each end
of the interval gives it the worst reward. So for a constant c, and e = w·(r - c) + lost·(low - c),

    value ≥ c + the mean of E[e | the past].

Fan's inequality bounds the noise of that martingale. If no e falls more than B below its forecast,
and V sums their squared differences, then for λ in (0, 1), but for a chance of α,

    Σ(e - E[e]) ≤ B·(log(1/α) + (-log(1 - λ) - λ)·V/B²)/λ.

Each end takes the best λ and τ. That choice is outside the proof, and within its slack.
"""

import math
from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats

CEILINGS = np.append(2.0 ** np.arange(21), 1e100)
"""The values of τ. The last cuts off only what the log could never have played."""

_BETS = 1 / (1 + np.geomspace(1e-3, 1e6, 400))


class Step(NamedTuple):
    wanted: Floats
    """[A]: π. It sums to less than 1 where it wants an action that was not on offer."""
    offered: Floats
    """[A]: p, given the steps before."""
    taken: int


class Evaluation(NamedTuple):
    """A policy's mean reward over the logged contexts."""

    value: float
    """The importance-weighted mean, normalised by the weights."""
    lower: float
    upper: float
    """The ends of the interval, which allow for the worst and the best where the log is silent."""
    effective_size: float
    """How many decisions of the policy's own the log is worth: (Σw)²/Σw²."""
    unsupported: float
    """The share of the policy's choices that had no chance in the log."""


class Weights:
    """Collects the decisions of a log, with an entry for each ceiling."""

    def __init__(self) -> None:
        self.rewards = array("d")
        # Over the decisions, with d the part lost after the first step: the Gram matrix of
        # (1, w, w·r, d), where r is measured from the first reward.
        self._gram = np.zeros((len(CEILINGS), 4, 4))
        self._first_lost, self._largest = np.zeros(len(CEILINGS)), np.ones(len(CEILINGS))

    def add(self, steps: Iterable[Step], reward: float) -> None:
        weight, possible, losses = np.ones(len(CEILINGS)), 1.0, []
        for wanted, offered, taken in steps:
            kept = np.minimum(np.outer(weight, wanted), np.outer(CEILINGS, offered))
            losses.append(np.maximum(weight - kept.sum(1), 0))
            played = offered > 0
            possible = np.maximum(possible, (kept[:, played] / offered[played]).max(1))
            weight = kept[:, taken] / offered[taken]
        self.rewards.append(reward)
        later = sum(losses[1:], 0 * weight)
        row = np.column_stack([0 * weight + 1, weight, weight * (reward - self.rewards[0]), later])
        self._gram += row[:, :, None] * row[:, None]
        self._first_lost += losses[0]
        self._largest = np.maximum(self._largest, np.maximum(possible, weight + later))

    def evaluate(self, low: float, high: float, confidence: float) -> Evaluation:
        """For rewards from `low` to `high`."""
        offset, size = self.rewards[0], len(self.rewards)
        _, weights, earned, later = self._gram[:, 0].T
        usual = np.full(len(CEILINGS), np.mean(self.rewards) - offset)
        centres = np.divide(earned, weights, where=weights > 0, out=usual)
        lost, ends = self._first_lost + later, []
        for side, worst in ((-1, low - offset), (1, high - offset)):
            room = np.maximum(side * (worst - centres), 0)
            noise = np.column_stack([0 * room, -centres, 0 * room + 1, side * room])
            squares = np.maximum(np.einsum("ti,tij,tj->t", noise, self._gram, noise), 0)
            slack = _deviation(squares, room * self._largest, (1 - confidence) / 2)
            end = (side * centres + (room * lost + slack) / size).min()
            ends.append(float(np.clip(offset + side * end, low, high)))
        lower, upper = sorted(ends)
        return Evaluation(
            value=float(np.clip(offset + centres[-1], lower, upper)),
            lower=lower,
            upper=upper,
            effective_size=float(weights[-1] ** 2 / max(self._gram[-1, 1, 1], 1e-300)),
            unsupported=round(min(float(lost[-1]) / size, 1.0), 12),
        )


def _deviation(squares: Floats, bound: Floats, chance: float) -> Floats:
    """Fan's bound on a sum of martingale differences, at its best λ."""
    bound = np.maximum(bound, 1e-3 * np.sqrt(squares) + 1e-150)
    cost = np.outer(squares / bound, -np.log1p(-_BETS) - _BETS)
    least: Floats = ((cost - math.log(chance) * bound[:, None]) / _BETS).min(1)
    return least
