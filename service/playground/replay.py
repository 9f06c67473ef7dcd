"""A drifting experiment with late conversions, split daily by each of three rules.

An arm's rate on a day is that day's base rate times the arm's own factor. A visitor who will
convert does so after a geometric delay, which is the same for every arm.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import gapweight
from gapweight import Deadline
from gapweight.schemas.fields.arrays import Floats, Ints
from gapweight.schemas.fields.strict import Count, Index, Strict
from gapweight.schemas.limits import Cost

ARMS = ("control", "green", "blue")
DAYS, RUNS = 42, 20
LATE_START = 14
"""The day, from 0, on which the last arm joins if it is late."""

_THOMPSON_DRAWS = 1000
_COST = Cost(work=5e8, memory=1e7, reply=4 * 3 * RUNS * DAYS)

Rule = Callable[[Ints, Ints, np.random.Generator], Floats]
"""The next split of K arms, from their visitors and conversions so far, each [days][K]."""


class Scenario(Strict):
    """The experiment to simulate. The last arm is the best."""

    drift: Literal["falling", "steady", "rising"]
    """The base rate goes from 8 % to 4 %, stays at 6 %, or goes from 4 % to 8 %."""
    delay: Annotated[float, Field(ge=0, le=30)]
    """The mean days from a visit to its conversion."""
    lift: Annotated[float, Field(gt=0, le=1)]
    """The best arm's, over the control. The other arm has a third of it."""
    visitors: Annotated[Count, Field(le=10**7)]
    """Each day."""
    late: bool
    """Whether the best arm joins late."""
    seed: Index

    def cost(self) -> Cost:
        return _COST

    def rates(self) -> Floats:
        """[DAYS][K]: the chance that a visitor converts in the end."""
        ends = {"falling": (0.08, 0.04), "steady": (0.06, 0.06), "rising": (0.04, 0.08)}
        return np.outer(np.linspace(*ends[self.drift], DAYS), 1 + self.lift * np.r_[0, 1 / 3, 1])

    def arms_on(self, day: int) -> int:
        return len(ARMS) - (self.late and day < LATE_START)


def answer_replay(scenario: Scenario, deadline: Deadline) -> dict[str, Any]:
    """For each rule, its splits in each run, and the conversions that it has lost by each day."""
    rates, rules = scenario.rates(), {}
    best = [rates[day, : scenario.arms_on(day)].max() for day in range(DAYS)]
    gaps = np.array(best)[:, None] - rates
    for name, rule in RULES.items():
        seeds = np.random.SeedSequence(scenario.seed).spawn(RUNS)
        splits = np.stack([run(scenario, rule, np.random.default_rng(s), deadline) for s in seeds])
        lost = scenario.visitors * (splits * gaps).sum(axis=2).cumsum(axis=1)
        rules[name] = {"splits": splits.round(4), "lost": lost.round(1), "mean": lost.mean(axis=0)}
    starts = [LATE_START * (scenario.late and arm == ARMS[-1]) for arm in ARMS]
    return {"arms": ARMS, "starts": starts, "rates": rates, "rules": rules}


def run(scenario: Scenario, rule: Rule, rng: np.random.Generator, deadline: Deadline) -> Floats:
    """[DAYS][K]: the split that `rule` gave each day."""
    deadline.check()
    rates = scenario.rates()
    splits = np.zeros(rates.shape)
    visitors, converted, waiting = np.zeros((3, *rates.shape), np.int64)
    for day in range(DAYS):
        arms = scenario.arms_on(day)
        splits[day, :arms] = rule(visitors[:day, :arms], converted[:day, :arms], rng)
        visitors[day, :arms] = rng.multinomial(scenario.visitors, splits[day, :arms])
        waiting[day] = rng.binomial(visitors[day], rates[day])
        arrived = rng.binomial(waiting, 1 / (1 + scenario.delay))
        waiting -= arrived
        converted += arrived
    return splits


def _by_periods(visitors: Ints, conversions: Ints, rng: np.random.Generator) -> Floats:
    """What `/decide` gives for the table, with no setting changed."""
    period, arm = np.indices(visitors.shape).reshape(2, -1)
    columns = {"period": period, "arm": arm, "ids": range(visitors.shape[1])}
    counts = {"visitors": visitors.ravel(), "conversions": conversions.ravel()}
    split = gapweight.decide({"kind": "experiment", **columns, **counts}).probabilities
    assert split is not None
    return split


def _pooled_thompson(visitors: Ints, conversions: Ints, rng: np.random.Generator) -> Floats:
    """Each arm's chance of being best, from its totals over all days and a uniform prior."""
    seen, won = visitors.sum(axis=0), conversions.sum(axis=0)
    draws = rng.beta(1 + won, 1 + seen - won, (_THOMPSON_DRAWS, len(seen)))
    return np.bincount(draws.argmax(axis=1), minlength=len(seen)) / _THOMPSON_DRAWS


def _even(visitors: Ints, conversions: Ints, rng: np.random.Generator) -> Floats:
    return np.full(visitors.shape[1], 1 / visitors.shape[1])


RULES: dict[str, Rule] = {"gapweight": _by_periods, "thompson": _pooled_thompson, "even": _even}
